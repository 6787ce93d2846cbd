"""The formats of a report, each with the ending of its files."""

FORMATS = {
    "text": ".txt",
    "json": ".json",
    "md": ".md",
    "latex": ".tex",
    "csv": ".csv",
    "html": ".html",
}
