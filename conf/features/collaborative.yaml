# `full`, and scores that are learned about items from other people's ratings.
defaults:
  - full
  - _self_

ease:
  _target_: neurank.features.collaborative.ease.Ease
transitions:
  _target_: neurank.features.collaborative.transitions.Transitions
transition_factors:
  _target_: neurank.features.collaborative.transitions.TransitionFactors
audiences:
  _target_: neurank.features.collaborative.audiences.Audiences
trends:
  _target_: neurank.features.collaborative.trends.Trends
habits:
  _target_: neurank.features.collaborative.habits.Habits
