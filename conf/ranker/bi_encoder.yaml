# For text data: a pretrained bi-encoder, whose query side is fine-tuned in each fold.
defaults:
  - space/fine_tuning
  - _self_

_target_: neurank.rankers.text.bi_encoder.BiEncoderRanker
cache: ${cache}/vectors
