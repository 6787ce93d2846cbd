# `neurank suggest`
defaults:
  - score
  - _self_

# table, trec2014 or trec2015. Without `out`, it is printed.
format: table
out: null
# Places per request, in a table or in trec2014.
top: 50
# The ids of the requests to answer. Unset: all.
requests: null
groupid: neurank
runid: neurank

# One person's rated places, in place of the data's requests. `city` narrows the candidates, and
# `context` names the request.
profile: null
profile_encoding: utf-8
city: null
context: null

# Description trees from `neurank train-descriptions`. Unset: the built-in ones.
trees: null
# Whether to read the places' websites and Wikipedia.
fetch: true
# Unset it to read websites only.
wikipedia: https://en.wikipedia.org/w/api.php
# Whether a place's URL may lead to this machine or a private network.
allow_private: false
web:
  _target_: neurank.suggest.web.limits.Limits
