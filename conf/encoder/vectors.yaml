_target_: neurank.features.embeddings.encoders.vectors.VenueVectors
path: ???
