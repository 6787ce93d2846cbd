# `collaborative`, and every embedding feature that the data and the encoder support.
defaults:
  - collaborative
  - _self_

emb_similarity:
  _target_: neurank.features.embeddings.history.Similarity
  encoder: ${encoder}
emb_neighbours:
  _target_: neurank.features.embeddings.history.Neighbours
  encoder: ${encoder}
emb_s_cat:
  _target_: neurank.features.embeddings.soft.SoftCategories
  encoder: ${encoder}
emb_s_key:
  _target_: neurank.features.embeddings.soft.SoftKeywords
  encoder: ${encoder}
emb_s_rev:
  _target_: neurank.features.embeddings.reviews.EmbeddedReviewScore
  encoder: ${encoder}
emb_crowd:
  _target_: neurank.features.embeddings.crowd.Crowd
  encoder: ${encoder}
emb_tags:
  _target_: neurank.features.embeddings.tags.Tags
  encoder: ${encoder}

# On text data.
emb_cosine:
  _target_: neurank.features.text.dense.Cosine
  encoder: ${encoder}
emb_feedback:
  _target_: neurank.features.text.dense.VectorFeedback
  encoder: ${encoder}
