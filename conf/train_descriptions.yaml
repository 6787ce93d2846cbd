# `neurank train-descriptions`

# A table of venue, categories, text and label (-1, 0 or 1).
path: ???
encoding: utf-8
# Whether to use the share of grammatical sentences, which needs link-grammar wherever the trees run.
grammar: false
tree:
  max_depth: 4
  # The fewest texts in a leaf.
  min_leaf: 5

out: ???
