# Lexical scores of a query's text and a document's.
bm25:
  _target_: neurank.features.text.lexical.Bm25
coverage:
  _target_: neurank.features.text.lexical.Coverage
trigrams:
  _target_: neurank.features.text.lexical.Trigrams
lengths:
  _target_: neurank.features.text.lexical.Lengths
feedback:
  _target_: neurank.features.text.lexical.TermFeedback
