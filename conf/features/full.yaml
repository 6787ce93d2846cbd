# Every hand-engineered score that the data supports. On text data, those are `text`.
defaults:
  - text
  - _self_

optional: true
s_cat:
  _target_: neurank.features.s_cat.CategoryScore
s_key:
  _target_: neurank.features.s_key.KeywordScore
s_rev:
  _target_: neurank.features.s_rev.ReviewScore
venue:
  _target_: neurank.features.venue.VenueFeatures
reputation:
  _target_: neurank.features.reputation.Reputation
appeal:
  _target_: neurank.features.appeal.CategoryAppeal
moments:
  _target_: neurank.features.moments.RatingMoments
context:
  _target_: neurank.features.context.ContextFeatures
