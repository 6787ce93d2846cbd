"""Rankers that fine-tune a pretrained language model on the texts of queries and documents."""
