# `collaborative`, and the classical models that add little to it. With `user_neighbours`,
# `recent_popularity` or a `latest_` feature, a saved model holds the training ratings.
defaults:
  - collaborative
  - _self_

item_neighbours:
  _target_: neurank.features.collaborative.neighbours.ItemNeighbours
user_neighbours:
  _target_: neurank.features.collaborative.neighbours.UserNeighbours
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
