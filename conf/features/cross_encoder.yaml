# `embeddings`, and a cross-encoder's score for the top candidates of text data.
defaults:
  - embeddings
  - _self_

cross_encoder:
  _target_: neurank.features.text.cross_encoder.CrossEncoder
  cache: ${cache}/vectors
