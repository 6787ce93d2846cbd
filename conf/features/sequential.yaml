# `collaborative`, and a small transformer that predicts the next item. It needs dates or an order.
defaults:
  - collaborative
  - _self_

transformer:
  _target_: neurank.features.sequential.Transformer
