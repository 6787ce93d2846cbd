# CAPRI's Yelp visits. Ten of a person's venues are ranked among 90 that they never visited.
defaults:
  - tables
  - _self_

files:
  ratings: [train.txt, tune.txt, test.txt]
  venues: poiCoos.txt
  friends: socialRelations.txt
  categories: poiCategories.txt
header:
  ratings: [person, venue, rating]
  venues: [venue, latitude, longitude]
  friends: [person, friend]
  categories: [venue, category]
counts: true
split: false
holdout:
  negatives: 90
