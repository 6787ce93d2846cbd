"""Loads sentence-transformers models, and tells which weights a name stands for."""

import functools
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from neurank.component import Component
from neurank.errors import NeurankError, import_extra
from neurank.features.embeddings.encoders.cache import VectorCache
from neurank.features.embeddings.encoders.precision import (
    Device,
    Precision,
    PrecisionSetting,
    default_precision,
)
from neurank.io.checksums import folder_digest

ORGANISATIONS = {"SentenceTransformer": "sentence-transformers", "CrossEncoder": "cross-encoder"}
"""Where on the hub each of the library's classes looks for a name without a slash."""


@dataclass(frozen=True)
class Pretrained:
    """A model on the Hugging Face hub or in a folder."""

    kind: str
    """The library's class."""
    group: str
    """What messages put before the name of a setting."""
    name: str
    revision: str | None
    device: Device
    trust_remote_code: bool | None
    """None where the user cannot allow it."""
    precision: Precision | None = None
    """None leaves the model as the library loads it."""

    def identity(self, fitted: str | None) -> str:
        """A digest of a folder's content, or the commit of a model on the hub.

        The commit is read from the local hub cache. Only a model that is not there is loaded.
        """
        if Path(self.name).is_dir():
            digest = folder_digest(Path(self.name))
            if fitted not in (None, digest):
                raise NeurankError(
                    f"{self.name} has changed since the features were fitted on it. "
                    "Put the earlier files back, or train again."
                )
            return digest
        if commit := fitted or self._downloaded_commit():
            return commit
        _load(self, self.revision)
        if commit := self._downloaded_commit():
            return commit
        raise NeurankError(
            f"The hub cache does not say which commit of '{self.name}' was loaded, so a changed "
            f"model could not be told from this one. Give {self.group}.model a folder."
        )

    def load(self, identity: str, max_tokens: int) -> Any:
        """The model, set to cut texts at `max_tokens` or at its own limit if that is lower."""
        model, limits = _load(self, identity)
        for tower, limit in limits:
            tower.max_seq_length = min(max_tokens, limit)
        return model

    def _downloaded_commit(self) -> str | None:
        hub = import_extra("huggingface_hub", "embeddings")
        home = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
        for name in (self.name, f"{ORGANISATIONS[self.kind]}/{self.name}"):
            for file in ("modules.json", "config.json"):
                try:
                    found = hub.try_to_load_from_cache(name, file, home, self.revision)
                except ValueError:  # Not a name that the hub allows.
                    break
                if isinstance(found, str):
                    return Path(found).parent.name
        return None


class PretrainedComponent(Component):
    """An encoder or feature that keeps to the weights and the precision of its `fit`."""

    library_class: ClassVar[str]
    model: str | Path
    revision: str | None
    precision: PrecisionSetting
    device: Device
    trust_remote_code: bool

    def identity(self) -> str:
        """A digest of a folder's content, or the commit of a model on the hub."""
        return self._source().identity(vars(self).get("identity_"))

    def chosen_settings(self) -> dict[str, Any]:
        return {"precision": self._precision()}

    def _note_model(self) -> None:
        """Note which weights and precision these are, so that a saved model never meets others."""
        self.precision_ = self._chosen_precision()
        self.identity_ = self._source().identity(None)

    def _chosen_precision(self) -> Precision:
        return default_precision(self.device) if self.precision == "auto" else self.precision

    def _precision(self) -> Precision | None:
        """The precision to run in. Before format 3 a model ran as its library loaded it."""
        state = self.get_state()
        if not state:
            return self._chosen_precision()
        fitted: Precision | None = state.get("precision_")
        if fitted == "bfloat16" and self._chosen_precision() != fitted:
            return "float32"  # bfloat16 stood in for it, and would be emulated here.
        return fitted

    def _source(self) -> Pretrained:
        settings = self.revision, self.device, self.trust_remote_code, self._precision()
        return Pretrained(self.library_class, self.settings_group, str(self.model), *settings)


@functools.cache
def outputs(folder: str | Path | None, *recipe: object) -> VectorCache:
    """The cache of what a model gives under one recipe: its identity and settings."""
    name = hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]
    return VectorCache(None if folder is None else Path(folder, name), f"model {name[:6]}")


@functools.lru_cache(maxsize=1)
def _load(source: Pretrained, revision: str | None) -> tuple[Any, list[tuple[Any, int]]]:
    """The model, and each of its towers that has a limit of tokens, with that limit."""
    from neurank.features.embeddings.encoders.layers import convert

    library = import_extra("sentence_transformers", "embeddings")
    try:
        model = getattr(library, source.kind)(
            source.name,
            revision=revision,
            device="cpu" if source.precision == "int8" else source.device,
            trust_remote_code=bool(source.trust_remote_code),
        )
    except Exception as error:  # Each of five libraries has its own errors.
        if "trust_remote_code" not in str(error):
            remedy = f"Check the name and the network, or give {source.group}.model a folder."
        elif source.trust_remote_code is None:
            remedy = "A saved ranker holds no code, so choose a model that brings none."
        else:
            remedy = f"If you trust its code, set {source.group}.trust_remote_code=true."
        reason = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise NeurankError(f"Cannot load the model '{source.name}' ({reason}). {remedy}") from error
    if source.precision:
        convert(model, source.precision)
    first = next(model.children())
    routes = getattr(first, "sub_modules", None)  # A Router has a tower for each side.
    towers = [route[0] for route in routes.values()] if routes else [first]
    limits = [(tower, getattr(tower, "max_seq_length", None)) for tower in towers]
    return model, [(tower, limit) for tower, limit in limits if isinstance(limit, int)]
