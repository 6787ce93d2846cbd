"""Learned features know documents by id, so an id must keep its text when new data is scored."""

import zlib

import polars as pl

from neurank.data.text.collection import Texts
from neurank.errors import UnsupportedError, listing

SAMPLE = 500
FEWEST_CHANGED = 3


def corpus_sample(texts: Texts) -> dict[str, int]:
    """A checksum of the text of some documents, by id."""
    step = -(-len(texts.documents) // SAMPLE)
    return _checksums(texts, texts.documents["document"].gather_every(step).to_list())


def check_same_corpus(texts: Texts, sample: dict[str, int]) -> None:
    """Refuse texts in which most of the sample's ids name other documents. Some may be edited."""
    found = _checksums(texts, list(sample))
    changed = [document for document, checksum in found.items() if checksum != sample[document]]
    if len(changed) >= FEWEST_CHANGED and 2 * len(changed) > len(found):
        raise UnsupportedError(
            "The model has learned the judgements of another corpus, in which ids such as "
            f"{listing(changed[:FEWEST_CHANGED])} name other texts. Give it that corpus, or train "
            "with features=embeddings for a model that carries over."
        )


def _checksums(texts: Texts, ids: list[str]) -> dict[str, int]:
    chosen = texts.documents.filter(pl.col("document").is_in(ids))
    return {
        document: zlib.crc32(" ".join(filter(None, fields)).encode())
        for document, *fields in chosen.rows()
        if any(fields)
    }
