_target_: neurank.features.embeddings.encoders.sentence_transformer.SentenceTransformerEncoder
cache: ${cache}/vectors
