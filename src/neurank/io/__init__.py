"""Files, checksums, arrays, tables, ids and dates. Nothing here knows about ranking."""
