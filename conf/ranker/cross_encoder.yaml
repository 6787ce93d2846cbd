# For text data: a pretrained cross-encoder, fine-tuned in each fold.
defaults:
  - space/fine_tuning
  - _self_

_target_: neurank.rankers.text.cross_encoder.CrossEncoderRanker
