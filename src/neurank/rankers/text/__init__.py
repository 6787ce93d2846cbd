"""Rankers that fine-tune a pretrained language model on the texts of queries and documents.

`networks` goes from a batch's texts and columns to scores, and `ranker` has the settings and `fit`.
A step is cheaper than in a plain training loop: the word embeddings stay fixed, texts of similar
length go through the model together, equal texts are read once, and most of the last layer of a
BERT-like cross-encoder is computed only for the token that gives the score.
"""
