"""Features that are fitted inside a fold, on the judgements of its training queries."""
