_target_: neurank.features.embeddings.encoders.lsa.Lsa
