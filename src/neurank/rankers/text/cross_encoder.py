"""A cross-encoder that is fine-tuned in each fold."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import nn

from neurank.errors import UnsupportedError
from neurank.rankers.text.networks import PairScorer
from neurank.rankers.text.ranker import TextRanker
from neurank.settings import InputFile


@dataclass(kw_only=True, eq=False)
class CrossEncoderRanker(TextRanker):
    """Fine-tunes a model that reads the query and the document together.

        score = logit of model(query, document)

    Args:
        model: A reranker, or any text encoder, which then gets a new scoring layer. A name on the
            Hugging Face hub, or a folder.

    Example:
        >>> rows = feature_set("text").fit_transform(read_text("wikiqa"))  # doctest: +SKIP
        >>> cross_validate(CrossEncoderRanker(metric="ndcg@10"), rows).test  # doctest: +SKIP
    """

    library_class: ClassVar[str] = "CrossEncoder"
    default_epochs: ClassVar[int] = 1
    default_frozen_share: ClassVar[float] = 0.5

    model: InputFile = "cross-encoder/ms-marco-MiniLM-L6-v2"

    def _scorer(self, model: Any) -> nn.Module:
        if model.num_labels != 1:
            raise UnsupportedError(
                f"'{self.model}' gives several scores for a pair. Choose a reranking model."
            )
        return PairScorer(model)
