# `neurank suggest` takes these settings, and those of `neurank score`.
defaults:
  - score
  - _self_

# table, trec2014 or trec2015.
format: table
# The file to write. Unset: the suggestions are printed.
out: null
# Places per request, in a table or in trec2014.
top: 50
# The ids of the requests to answer. Unset: all.
requests: null
# The group's name in a TREC submission.
groupid: neurank
# The run's name in a TREC submission.
runid: neurank

# A table of one person's rated places, to answer in place of the data's requests.
profile: null
# The encoding of that table.
profile_encoding: utf-8
# With a profile: the city to take candidates from. Unset: all places.
city: null
# With a profile: the request's id. Unset: the city's name.
context: null

# Description trees from `neurank train-descriptions`. Unset: the built-in ones.
trees: null
# Whether to read the places' websites and Wikipedia.
fetch: true
# The address of Wikipedia's API. With null, only websites are read.
wikipedia: https://en.wikipedia.org/w/api.php
# Whether a place's URL may lead to this machine or a private network.
allow_private: false
web:
  _target_: neurank.suggest.web.limits.Limits
