"""The work on review text that S_key and S_rev share."""
