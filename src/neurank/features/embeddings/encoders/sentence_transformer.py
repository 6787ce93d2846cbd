"""Any sentence-transformers model as an encoder."""

import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from neurank.features.embeddings.encoder import Side, TextEncoder
from neurank.features.embeddings.encoders.cache import Vectors
from neurank.features.embeddings.encoders.precision import PrecisionSetting
from neurank.features.embeddings.encoders.pretrained import PretrainedComponent, outputs
from neurank.features.embeddings.encoders.texts import AnyCollection
from neurank.settings import Count, InputFile, Unhashed, Whole

VENUE_TOKENS, DOCUMENT_TOKENS = 128, 512
PROMPT_NAMES = {"query": ["query"], "document": ["document", "passage", "corpus"]}
"""The names under which a model saves the prompt of each side."""


@dataclass(kw_only=True, eq=False)
class SentenceTransformerEncoder(PretrainedComponent, TextEncoder):
    """A pretrained model, loaded only when a text is not in the cache.

        vector(text) = unit(model(prompt + text))

    Queries and a person's own tags go through the model's `encode_query`, and all other texts
    through `encode_document`. Each side gets the prompt that was saved with the model, unless a
    setting replaces it.

    Args:
        model: A name on the Hugging Face hub, or a folder.
        revision: The branch, tag or commit of a model on the hub.
        prompt: What to put before each text, such as "query: ", in place of the saved prompts.
        query_prompt: The prompt for queries alone. An empty one turns the saved prompt off.
        document_prompt: The same for documents.
        reviews: The most reviews of a venue to encode.
        max_tokens: Texts are cut here, or at the model's own limit if that is lower. By default
            128 for venues' texts, and 512 for queries and documents.
        precision: The arithmetic. `auto` takes bfloat16 on hardware that has it, and otherwise
            float32. int8 needs the `int8` extra, and always runs on the CPU.
        trust_remote_code: Whether code that comes with the model may run.
        batch_size: The most texts in one pass through the model. A GPU does better with more.
        device: A torch device. None takes a GPU if there is one.
        cache: The folder that keeps vectors between runs. None keeps them in memory only.

    Example:
        >>> encoder = SentenceTransformerEncoder(model="intfloat/e5-small-v2", prompt="query: ")
        >>> encoder.encode(["a pub", "a tavern"]).shape  # doctest: +SKIP
        (2, 384)
    """

    model: InputFile = "sentence-transformers/all-MiniLM-L6-v2"
    revision: str | None = None
    prompt: str = ""
    query_prompt: str | None = None
    document_prompt: str | None = None
    reviews: Whole = 8
    max_tokens: Count | None = None
    precision: PrecisionSetting = "auto"
    trust_remote_code: Unhashed[bool] = False
    batch_size: Unhashed[Count] = 64
    device: Unhashed[str | int | None] = None
    cache: Unhashed[str | Path | None] = None

    library_class = "SentenceTransformer"
    _side = "document"  # No setting: `for_role` changes it in a copy.

    def fit(self, collection: AnyCollection) -> Self:
        self._note_model()
        self.by_side_ = True
        return self

    def set_state(self, state: dict[str, Any]) -> None:
        """Before format 3 a model was fitted on the vectors of `encode`, so it keeps to them."""
        super().set_state({"by_side_": False, **state} if state else state)

    def for_role(self, role: Side) -> Self:
        twin = copy.copy(self).set_params(max_tokens=self.max_tokens or DOCUMENT_TOKENS)
        twin._side = role
        return twin.set_params(prompt=twin._given_prompt() or "")

    def embed(self, texts: list[str]) -> Vectors:
        self.check_settings()
        source, identity = self._source(), self.identity()
        tokens = self.max_tokens or VENUE_TOKENS
        side = self._side if getattr(self, "by_side_", True) else None
        given = self._given_prompt() if side else self.prompt or None

        def compute(missing: list[str]) -> Vectors:
            from neurank.features.embeddings.encoders.batches import in_batches

            model = source.load(identity, tokens)
            encode = getattr(model, f"encode_{side}") if side else model.encode
            prompt = saved_prompt(model, side) if side and given is None else given
            run = partial(encode, prompt=prompt)
            return in_batches(model, source.precision, run, missing, self.batch_size, side)

        cache = outputs(self.cache, identity, tokens, side, given, source.precision)
        return cache.get(texts, compute)

    def fingerprint(self) -> str:
        return f"{super().fingerprint()} {self._precision()}"

    def _given_prompt(self) -> str | None:
        own = self.query_prompt if self._side == "query" else self.document_prompt
        return (self.prompt or None) if own is None else own


def saved_prompt(model: Any, side: str) -> str:
    """The model's prompt for a side or, if it has none for either side, its default prompt.

    The library gives every model an empty `query` and `document` prompt. If it were left to choose,
    these would hide a `passage` prompt and the default one.
    """
    prompts = {
        own: next(filter(None, map(model.prompts.get, names)), "")
        for own, names in PROMPT_NAMES.items()
    }
    default: str = model.prompts.get(model.default_prompt_name, "")
    return prompts[side] if any(prompts.values()) else default
