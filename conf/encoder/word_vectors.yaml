_target_: neurank.features.embeddings.encoders.word_vectors.WordVectors
path: ???
