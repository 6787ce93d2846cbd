"""Files, tables, dates and TREC runs. Nothing here knows about ranking."""
