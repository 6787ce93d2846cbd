"""Any sentence-transformers model as an encoder."""

import functools
import hashlib
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from neurank.data.collection import Collection
from neurank.errors import NeurankError, import_extra
from neurank.features.embeddings.encoder import TextEncoder
from neurank.features.embeddings.encoders.cache import VectorCache, Vectors
from neurank.io.checksums import folder_digest
from neurank.settings import Count, InputFile, Unhashed, Whole


@dataclass(kw_only=True, eq=False)
class SentenceTransformerEncoder(TextEncoder):
    """A pretrained model, loaded only when a text is not in the cache.

        vector(text) = unit(model(prompt + text))

    Args:
        model: A name on the Hugging Face hub, or a folder.
        revision: The branch, tag or commit of a model on the hub.
        prompt: What the model expects before each text, such as "query: ".
        reviews: The most reviews of a venue to encode.
        max_tokens: Texts are cut here, or at the model's own limit if that is lower.
        trust_remote_code: Whether code that comes with the model may run.
        batch_size: Texts in one pass through the model. A GPU does better with more.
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
    reviews: Whole = 8
    max_tokens: Count = 128
    trust_remote_code: Unhashed[bool] = False
    batch_size: Unhashed[Count] = 16
    device: Unhashed[str | int | None] = None
    cache: Unhashed[str | Path | None] = None

    def fit(self, collection: Collection) -> Self:
        """Note which weights these are, so that a saved model never meets others."""
        self.__dict__.pop("identity_", None)
        self.identity_ = self.identity()
        return self

    def embed(self, texts: list[str]) -> Vectors:
        self.check_settings()
        identity = self.identity()

        def compute(batch: list[str]) -> Vectors:
            vectors = self._load(identity).encode(
                batch,
                prompt=self.prompt or None,
                batch_size=self.batch_size,
                show_progress_bar=False,
            )
            return np.asarray(vectors, np.float32)

        recipe = repr((identity, self.max_tokens, self.prompt)).encode()
        return _cache(self.cache, hashlib.sha256(recipe).hexdigest()[:16]).get(texts, compute)

    def identity(self) -> str:
        """A digest of a folder's content, or the commit of a model on the hub.

        The commit is read from the local hub cache. Only a model that is not there is loaded.
        """
        fitted = getattr(self, "identity_", None)
        if Path(self.model).is_dir():
            digest = folder_digest(Path(self.model))
            if fitted not in (None, digest):
                raise NeurankError(
                    f"{self.model} has changed since the features were fitted on it. "
                    "Put the earlier files back, or train again."
                )
            return digest
        if commit := fitted or self._downloaded_commit():
            return commit
        self._load(None)
        if commit := self._downloaded_commit():
            return commit
        raise NeurankError(
            f"The hub cache does not say which commit of '{self.model}' was loaded, so a changed "
            "model could not be told from this one. Give encoder.model a folder."
        )

    def _downloaded_commit(self) -> str | None:
        hub = import_extra("huggingface_hub", "embeddings")
        home = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
        for name in (str(self.model), f"sentence-transformers/{self.model}"):
            for file in ("modules.json", "config.json"):
                try:
                    found = hub.try_to_load_from_cache(name, file, home, self.revision)
                except ValueError:  # Not a name that the hub allows.
                    break
                if isinstance(found, str):
                    return Path(found).parent.name
        return None

    def _load(self, identity: str | None) -> Any:
        revision = identity or self.revision
        return _load(
            str(self.model), revision, self.max_tokens, self.device, self.trust_remote_code
        )


@functools.cache
def _cache(folder: str | Path | None, name: str) -> VectorCache:
    return VectorCache(None if folder is None else Path(folder, name))


@functools.lru_cache(maxsize=1)
def _load(
    name: str, revision: str | None, max_tokens: int, device: str | int | None, trust: bool
) -> Any:
    library = import_extra("sentence_transformers", "embeddings")
    try:
        model = library.SentenceTransformer(
            name, revision=revision, device=device, trust_remote_code=trust
        )
    except Exception as error:  # Each of five libraries has its own errors.
        remedy = (
            "If you trust its code, set encoder.trust_remote_code=true."
            if "trust_remote_code" in str(error)
            else "Check the name and the network, give encoder.model a folder, or use encoder=lsa."
        )
        reason = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise NeurankError(f"Cannot load the model '{name}' ({reason}). {remedy}") from error
    if max_tokens < (model.max_seq_length or math.inf) < math.inf:
        model.max_seq_length = max_tokens
    return model
