# For text data: what `embeddings` gives there, and a cross-encoder's score for the top candidates.
defaults:
  - text
  - _self_

emb_cosine:
  _target_: neurank.features.text.dense.Cosine
  encoder: ${encoder}
emb_feedback:
  _target_: neurank.features.text.dense.VectorFeedback
  encoder: ${encoder}
cross_encoder:
  _target_: neurank.features.text.cross_encoder.CrossEncoder
  cache: ${cache}/vectors
