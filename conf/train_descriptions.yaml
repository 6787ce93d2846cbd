# `neurank train-descriptions` needs `path` and `out`.

# A table of venue, categories, text and label (-1, 0 or 1).
path: ???
# The table's encoding.
encoding: utf-8
# Whether to use the share of grammatical sentences, which needs link-grammar wherever the trees run.
grammar: false
tree:
  # The greatest depth of a tree.
  max_depth: 4
  # The fewest texts in a leaf.
  min_leaf: 5

# The JSON file to write.
out: ???
