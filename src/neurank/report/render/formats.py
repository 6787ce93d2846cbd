"""The formats of a report, each with the ending of its files."""

FORMATS = {
    "text": ".txt",
    "json": ".json",
    "md": ".md",
    "latex": ".tex",
    "csv": ".csv",
    "html": ".html",
}

STUDIES = {
    "ablation": "jobs of ablate=features",
    "curve": "a sweep of split.train_share",
    "transfer": "jobs with test_data, and the same jobs trained on that data",
}
"""The tables that can be asked for by name, and what each needs."""
