# `embeddings`, and what the judgements of each fold's training queries say. Its figure is in-domain.
defaults:
  - embeddings
  - _self_

# On any data with document ids.
record:
  _target_: neurank.features.learned.record.DocumentRecord

# On text data.
similar_words:
  _target_: neurank.features.learned.similar.SimilarWords
similar_vectors:
  _target_: neurank.features.learned.similar.SimilarVectors
  encoder: ${encoder}
spread_bm25:
  _target_: neurank.features.learned.similar.Spread
  column: lex_bm25
spread_cosine:
  _target_: neurank.features.learned.similar.Spread
  column: emb_cosine
