"""Features that compare a query's text with documents, and the first stage that finds those."""
