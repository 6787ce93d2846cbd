"""Tiny transformers of random weights, in the folders that sentence-transformers reads."""

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def tiny_bert(folder, words, kind="BertModel", seed=0, **config):
    """Write a BERT of two layers that knows `words`, and return its folder's name."""
    import torch
    import transformers

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join([*SPECIAL, *words]))
    transformers.BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 32}
    counts = {"num_hidden_layers": 2, "num_attention_heads": 1, "num_labels": 1}
    settings = sizes | counts | {"vocab_size": len(SPECIAL) + len(words), "initializer_range": 0.2}
    torch.manual_seed(seed)
    getattr(transformers, kind)(transformers.BertConfig(**settings | config)).save_pretrained(
        folder
    )
    return str(folder)
