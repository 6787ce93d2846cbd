"""How a report is shown: text, Markdown, LaTeX, CSV, JSON and HTML."""
