# `full`, and scores from other people's ratings.
defaults:
  - full
  - _self_

item_neighbours:
  _target_: neurank.features.collaborative.neighbours.ItemNeighbours
user_neighbours:
  _target_: neurank.features.collaborative.neighbours.UserNeighbours
ease:
  _target_: neurank.features.collaborative.ease.Ease
implicit_als:
  _target_: neurank.features.collaborative.factors.ImplicitAls
biased_factors:
  _target_: neurank.features.collaborative.factors.BiasedFactors
recent_popularity:
  _target_: neurank.features.collaborative.recency.RecentPopularity
latest_items:
  _target_: neurank.features.collaborative.recency.LatestItems
latest_short:
  _target_: neurank.features.collaborative.recency.LatestItemsShort
latest_long:
  _target_: neurank.features.collaborative.recency.LatestItemsLong
habits:
  _target_: neurank.features.collaborative.habits.Habits
