"""From venue or text data to a RankingSet: a set of named features, side by side."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from neurank.component import Component, FilePath
from neurank.data.collection import Collection, VenueData
from neurank.data.precision import needed_rescaling
from neurank.data.ranking_set import RankingSet
from neurank.data.retrieved import RetrievedData
from neurank.data.text.collection import TextCollection
from neurank.data.text.text_data import TextData
from neurank.errors import FileError, NeurankError, UnsupportedError, unknown
from neurank.features._common.derived import share_review_work
from neurank.features._common.known_columns import NO_VALUE
from neurank.features.assembly import Block, Data, assemble, gathered
from neurank.features.collaborative.base import Retriever
from neurank.features.collaborative.ease import Ease
from neurank.features.collaborative.known_items import Items, known_items, with_known_items
from neurank.features.collaborative.retrieval import (
    can_retrieve,
    fits_whole,
    log_recall,
    retrieved_venues,
    with_whole_catalogue,
)
from neurank.features.embeddings.base import EmbeddingFeature
from neurank.features.embeddings.encoder import Encoder, TextEncoder
from neurank.features.embeddings.encoders.lsa import Lsa
from neurank.features.feature import Feature, NamedArrays
from neurank.features.learned.base import LearnedFeature
from neurank.features.learned.corpus import check_same_corpus, corpus_sample
from neurank.io.checksums import read_checked, write_checked
from neurank.settings import check_settings

ENCODER = "encoder"
"""The name of the shared encoder, in a cache and among a model's files."""
CANDIDATES = "candidates.json"
"""The file that holds `depth_`, `corpus_` and `items_`."""
EASE, EASE_BASELINE = "ease", "ease baseline"
"""The baseline that visits always get, and its step in a cache if no feature gives it."""

Compute = Callable[[str, Feature, Data], Block]
"""Fits a feature, given with its name, and gives its columns."""
F = TypeVar("F", bound=Feature)

_KINDS = {
    Collection: "needs people's ratings of items",
    TextCollection: "needs the text of queries and documents",
}

log = logging.getLogger(__name__)


def transform(name: str, feature: Feature, data: Data) -> Block:
    """A fitted feature's columns, checked."""
    parts = [feature.transform(collection) for collection in data.collections]
    sizes = [len(collection.candidates) for collection in data.collections]
    block = {}
    for column in parts[0]:
        values = [np.asarray(part[column], np.float64) for part in parts]
        for array, size in zip(values, sizes, strict=True):
            if array.shape != (size,) or (abs(array) > np.finfo(np.float32).max).any():
                raise NeurankError(
                    f"Column {column} of the feature {name} must hold a finite number or NaN "
                    f"for each of the {size:,} rows of collection.candidates."
                )
        whole = np.concatenate(values)
        block[column] = whole if needed_rescaling(whole) else whole.astype(np.float32)
    return block


def fit_transform(name: str, feature: Feature, data: Data) -> Block:
    """Fit a feature, on nothing that is held out, and give its columns."""
    return transform(name, fitted_on(feature, data), data)


def fitted_on(feature: F, data: Data) -> F:
    """The feature, fitted on nothing that is held out."""
    if isinstance(data, VenueData) and data.common.role:
        feature.fit_in_turn(data.collections)
    else:
        feature.fit(data.common)
    return feature


@dataclass(eq=False)
class FeatureSet(Component):
    """Named features, whose columns side by side are the matrix that a ranker sees.

    Args:
        features: The features by name. `set_params(NAME__SETTING=...)` reaches into one. A set may
            hold features for venue data and for text, and uses those of the data's kind. A set
            with a `LearnedFeature` goes to `cross_validate`, which fits that in each fold.
        optional: Leave out the features that the data cannot support, instead of refusing it.
        encoder: Gives vectors to every embedding feature that has no encoder of its own. It is
            fitted and saved once.

    Attributes:
        names_: The features that were fitted.
        columns_: The columns that each of them gave in `fit`.
        left_out_: Why each other feature was not fitted, and why a fitted one lacks a column.
        retrievers_: The features that proposed the candidates of a catalogue.
        items_: That catalogue's rated items, with their counts and mean ratings.
        depth_: The `depth` of the text data of `fit`, which new data gets unless it has its own.
        corpus_: With learned features, checksums of some documents, which new data must match.

    Example:
        >>> from neurank.data.demo import simulate
        >>> from neurank.features.embeddings.history import Similarity
        >>> from neurank.features.standing import Standing
        >>> features = FeatureSet({"venue": Standing(), "similarity": Similarity()})
        >>> features = features.set_params(encoder__dimensions=8)
        >>> data = features.fit_transform(simulate(people=4, venues=80, history=12, candidates=5))
        >>> data.find("@similarity")
        ['emb_liked', 'emb_disliked', 'emb_contrast']
    """

    features: Mapping[str, Feature]
    optional: bool = False
    encoder: Encoder = field(default_factory=Lsa)

    settings_group = "features"

    def fit(self, data: Data) -> Self:
        """As `fit_transform`, for when only new data is to be transformed."""
        self.fit_transform(data)
        return self

    def fit_transform(self, data: Data, compute: Compute = fit_transform) -> RankingSet:
        """Fit every feature, on nothing that is held out, and build the matrix.

        Args:
            data: What a reader of venue or text data returned.
            compute: Fits one feature and gives its columns, so that a cache can step in. The
                encoder goes through it first, as a feature named "encoder" without columns.

        Returns:
            One row per candidate, with the labels of `data`.
        """
        self._check_input(data)
        if learned := [name for name in self._of_kind(data) if self._learns(name)]:
            raise NeurankError(
                f"{learned[0]} learns from judgements, so each fold has its own columns. "
                "Give the set to cross_validate as features=, with the data as it was read."
            )
        return self.fit_without_labels(data, compute)

    def fit_without_labels(
        self, data: Data | RankingSet, compute: Compute | None = None
    ) -> RankingSet:
        """As `fit_transform`, but the `learned` features are only checked. Each fold fits those.

        A table of features is returned as it is.
        """
        self.check_settings()
        self._lend_encoder()
        self.names_: list[str] = []
        self.columns_: dict[str, list[str]] = {}
        self.left_out_: dict[str, str] = {}
        self.retrievers_: list[str] = []
        self.items_: Items = {}
        self.ranks_all_ = False
        self.depth_ = data.depth if isinstance(data, TextData) else None
        tried = self._of_kind(data)
        if not tried:
            name, feature = next(iter(self.features.items()))
            self._leave_out({name: _KINDS[feature.reads]}, among=[name])
        learned = [name for name in tried if self._learns(name)]
        others = [name for name in tried if name not in learned]
        if isinstance(data, RankingSet):
            rows = data
        else:
            rows = self._fit(data, others, learned, compute or fit_transform)
        reasons = {name: _learned_objection(self.features[name], rows) for name in learned}
        self.names_ += self._leave_out(reasons, among=learned)
        texts = rows.collection.texts if rows.collection and learned else None
        self.corpus_ = corpus_sample(texts) if texts else {}
        return rows

    def _fit(
        self, data: Data, tried: list[str], learned: list[str], compute: Compute
    ) -> RankingSet:
        self._share_work([data.common, *data.collections])
        reasons = _unsupported({name: self.features[name] for name in tried}, data)
        self.names_ = self._leave_out(reasons, among=tried)
        if isinstance(data, VenueData) and data.catalogue:
            data = self._fit_first_stage(data, compute)
        if self._uses_encoder([*self.names_, *learned]):
            compute(ENCODER, _EncoderStep(encoder=self.encoder), data)
        for feature in (self.features[name] for name in learned):
            if isinstance(feature, EmbeddingFeature) and not feature.borrows:
                feature.encoder.fit(data.common)
        data = self.with_candidates(data, [*self.names_, *learned])
        steps = {name: self.features[name] for name in self.names_}
        steps |= {name: _Fitted.of(steps[name]) for name in self.retrievers_}
        blocks = gathered((name, compute(name, step, data)) for name, step in steps.items())
        for name in self.names_:
            omissions = self.features[name].omissions()
            for reason in dict.fromkeys(omissions.values()):
                alike = (column for column in omissions if omissions[column] == reason)
                level = logging.DEBUG if reason == NO_VALUE else logging.INFO
                log.log(level, "Left out: %s (%s).", ", ".join(alike), reason)
            self.left_out_ |= {f"{name}.{column}": why for column, why in omissions.items()}
        self.columns_ = {name: list(block) for name, block in blocks.items()}
        return assemble(self.features, blocks, data, self._model_baselines(blocks, data, compute))

    def _fit_first_stage(self, data: VenueData, compute: Compute) -> VenueData:
        """Fit the retrievers, and give the requests their candidates."""
        if not can_retrieve(data):
            return with_whole_catalogue(data)
        own = self._retrievers()
        for name, retriever in own.items():
            compute(name, retriever, data)  # There are no candidates yet, so this only fits.
        self.retrievers_ = [name for name in own if own[name].gives_columns]
        retrievers = [own[name] for name in self.retrievers_]
        self.items_ = known_items(data.collections[-1]) if retrievers else {}
        rivals = list(retrievers)
        if not any(EASE in one.baselines for one in rivals):
            rivals.append(Ease())
            compute(EASE_BASELINE, rivals[-1], data)
        found = retrieved_venues(data, retrievers or rivals, rivals)
        log_recall(found)
        return found

    def _with_venues(self, data: VenueData) -> VenueData:
        """The candidates of new requests. A set without retrievers has EASE learn from the data."""
        if not can_retrieve(data) or (self.ranks_all_ and fits_whole(data)):
            return with_whole_catalogue(data)
        retrievers = [one for one in self._retrievers().values() if one.gives_columns]
        if retrievers and self.items_:
            data = with_known_items(data, self.items_)
        return retrieved_venues(data, retrievers or [fitted_on(Ease(), data)])

    def _retrievers(self) -> dict[str, Retriever]:
        features = {name: self.features[name] for name in self.names_}
        return {name: one for name, one in features.items() if isinstance(one, Retriever)}

    def _model_baselines(self, blocks: Mapping[str, Block], data: Data, compute: Compute) -> Block:
        """Among sampled negatives, the retrievers' baselines are some of their columns."""
        if not isinstance(data, VenueData) or not data.visits or data.catalogue:
            return {}
        models = [(one, blocks[name]) for name, one in self._retrievers().items()]
        if not any(EASE in one.baselines for one, _ in models):
            models.append((Ease(), compute(EASE_BASELINE, Ease(), data)))
        # Without an order, a column that weights by recency is left out, as it equals the first.
        return {
            name: block.get(column, next(iter(block.values())))
            for one, block in models
            for name, column in one.baselines.items()
            if block
        }

    def _leave_out(self, reasons: Mapping[str, str], among: list[str]) -> list[str]:
        """Those `among` that have no reason against them: all, or if `optional` at least one."""
        left_out = {name: reason for name, reason in reasons.items() if reason}
        if left_out and (not self.optional or len(left_out) == len(among)):
            sentences = [f"{name} {reason}." for name, reason in left_out.items()]
            remedy = "" if self.optional else " Use features=full, which takes what the data has."
            raise UnsupportedError(" ".join(sentences) + remedy)
        if left_out:
            log.info("Left out: %s.", _by_reason(left_out))
        self.left_out_ |= left_out
        return [name for name in among if name not in left_out]

    @property
    def learned(self) -> dict[str, LearnedFeature]:
        """The learned features that the data of the last fit supports, unfitted."""
        features = {name: self.features[name] for name in self.names_}
        return {name: f for name, f in features.items() if isinstance(f, LearnedFeature)}

    def retrieves(self, data: Data | RankingSet) -> bool:
        """Whether the candidates are the set's to find, so that learned features may add some."""
        return isinstance(data, TextData) and data.rows is None

    def transform(self, data: Data, proposed: pl.DataFrame | None = None) -> RankingSet:
        """The matrix of new data, with columns that mean what they meant when fitted.

        It lacks those of the learned features, but has rows for the pairs that they `proposed`.
        """
        fitted = {name: self.features[name] for name in self.names_ if not self._learns(name)}
        self._check_input(data)
        self._lend_encoder()
        self._share_work(data.collections)
        if lacking := _unsupported(fitted, data):
            if self._reads_text(fitted):
                raise UnsupportedError("The model was trained on text. Give it text to score.")
            raise UnsupportedError(
                "The model needs features that this data cannot support: "
                + "; ".join(f"{name} {reason}" for name, reason in lacking.items())
                + ". Train with features=portable for a model that carries over."
            )
        for feature, collection in product(fitted.values(), data.collections):
            feature.check_new(collection)
        if isinstance(data, TextData) and self.corpus_:
            check_same_corpus(data.common.texts, self.corpus_)
        data = self.with_candidates(data, proposed=proposed)
        blocks = gathered((name, transform(name, one, data)) for name, one in fitted.items())
        return assemble(fitted, blocks, data)

    def with_candidates(
        self, data: Data, names: Iterable[str] | None = None, proposed: pl.DataFrame | None = None
    ) -> Data:
        """Retrieve the candidates that the data lacks. Text uses the encoder if `names` do."""
        if not isinstance(data, TextData):
            is_open = data.catalogue and not isinstance(data, RetrievedData)
            return self._with_venues(data) if is_open else data
        from neurank.features.text.retrieval import retrieved

        self._lend_encoder()
        encoder = self.encoder if self._uses_encoder(names or self.names_) else None
        data = data.by_default_at(self.depth_)
        return retrieved(data, encoder if isinstance(encoder, TextEncoder) else None, proposed)

    def fingerprint(self) -> dict[str, str]:
        """Each feature's `fingerprint`, if it has one. It changes with an encoder's weights."""
        self._lend_encoder()
        return {name: found for name, f in self.features.items() if (found := f.fingerprint())}

    def names_for(self, columns: Iterable[str]) -> list[str]:
        """The fitted features that give any of `columns`, or else the first, to give the rows.

        Learned features and retrievers always stay. On text data one that uses the encoder does
        too, as the encoder also finds candidates.
        """
        wanted = set(columns)
        given = {name: own for name, own in self.columns_.items() if name not in self.retrievers_}
        needed = [n for n in self.names_ if n not in given or wanted.intersection(given[n])]
        dense = [
            n
            for n in self.names_
            if self.features[n].reads is TextCollection and self._uses_encoder([n])
        ]
        needed += [] if self._uses_encoder(needed) else dense[:1]
        return needed or self.names_[:1]

    def save(self, path: FilePath, names: Sequence[str] | None = None) -> None:
        """Write the fitted features, or those in `names`, and their encoder to a folder."""
        names = self.names_ if names is None else names
        self._lend_encoder()
        Path(path).mkdir(parents=True, exist_ok=True)
        for name in names:
            self.features[name].save(Path(path, f"{name}.npz"))
        if self._uses_encoder(names):
            self.encoder.save(Path(path, f"{ENCODER}.npz"))
        if not self.ranks_all_:
            stored = {"depth": self.depth_, "corpus": self.corpus_, "items": self.items_}
            write_checked(Path(path, CANDIDATES), stored)

    def restore(self, path: FilePath, names: Sequence[str] | None = None) -> Self:
        """Take what `save` wrote: the features in `names`, or else all that the folder has."""
        if names is None:
            names = [name for name in self.features if Path(path, f"{name}.npz").exists()]
        if not names:
            raise FileError(path, "It holds none of these features. Give a folder that save wrote.")
        self._lend_encoder()
        for name in names:
            self.features[name].restore(Path(path, f"{name}.npz"))
        if self._uses_encoder(names):
            self.encoder.restore(Path(path, f"{ENCODER}.npz"))
        # Before the file was written for ratings too, a model ranked all of a catalogue.
        self.ranks_all_ = not (self._reads_text(names) or Path(path, CANDIDATES).exists())
        stored = {} if self.ranks_all_ else read_checked(Path(path, CANDIDATES))
        self.depth_, self.corpus_ = stored.get("depth"), stored.get("corpus", {})
        self.names_, self.columns_, self.left_out_ = list(names), {}, {}
        self.retrievers_, self.items_ = [], stored.get("items", {})
        return self

    @classmethod
    def load(cls, path: FilePath, **code: Any) -> Self:
        """Rebuild a saved set. `code` gives its `features` and `encoder`, unfitted."""
        return cls(**code).restore(path)

    def check_settings(self) -> None:
        """Raise a `NeurankError` for a bad setting of the set, a feature or the encoder."""
        super().check_settings()
        if ENCODER in self.features:
            raise NeurankError(f"A feature cannot be called {ENCODER}. Give it another name.")
        for name, feature in self.features.items():
            check_settings(type(feature), feature.get_params(deep=False), f"features.{name}")
            feature.check_settings()
        self.encoder.check_settings()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings and, if `deep`, each feature as `NAME` and its own as `NAME__SETTING`."""
        settings: dict[str, Any] = super().get_params(deep)
        for name, feature in self.features.items() if deep else ():
            settings |= {f"{name}__{key}": value for key, value in feature.get_params().items()}
            settings.setdefault(name, feature)
        return settings

    def set_params(self, **settings: Any) -> Self:
        """Change settings in place, as in `s_rev__classifier="knn"` or `encoder__words=500`."""
        own = self.get_params(deep=False)
        super().set_params(**{k: v for k, v in settings.items() if k.partition("__")[0] in own})
        for key in sorted(settings):  # A feature is replaced before its settings are changed.
            name, _, setting = key.partition("__")
            if name in own:
                continue
            if name not in self.features:
                raise unknown("feature or setting", name, [*self.features, *own])
            if setting:
                self.features[name].set_params(**{setting: settings[key]})
            else:
                self.features = {**self.features, name: settings[key]}
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or copy leaves out the reviews that were kept for the next call."""
        return {k: v for k, v in super().__getstate__().items() if k != "_review_work"}

    def _check_input(self, data: object) -> None:
        if not isinstance(data, Data):
            raise NeurankError(
                "A FeatureSet takes the VenueData that simulate, read_trec, read_yelp or "
                f"read_tables returns, or the TextData of read_text, not a {type(data).__name__}."
            )

    def _of_kind(self, data: Data | RankingSet) -> list[str]:
        """The features that are for this kind of data."""
        read = data if isinstance(data, RankingSet) else data.common
        return [name for name, feature in self.features.items() if isinstance(read, feature.reads)]

    def _learns(self, name: str) -> bool:
        return isinstance(self.features[name], LearnedFeature)

    def _lend_encoder(self) -> None:
        for feature in self.features.values():
            if isinstance(feature, EmbeddingFeature):
                feature.borrow(self.encoder)

    def _reads_text(self, names: Iterable[str]) -> bool:
        return any(self.features[name].reads is TextCollection for name in names)

    def _uses_encoder(self, names: Iterable[str]) -> bool:
        features = (self.features[name] for name in names)
        return any(isinstance(f, EmbeddingFeature) and f.borrows for f in features)

    def _share_work(self, collections: Iterable[object]) -> None:
        """Keep the work on these reviews for the next call, such as one more request."""
        earlier = vars(self).get("_review_work", [])
        venues = (one for one in collections if isinstance(one, Collection))
        self._review_work = share_review_work(venues, earlier)


@dataclass(kw_only=True, eq=False)
class _EncoderStep(EmbeddingFeature):
    """Fits the shared encoder, in the form that a cache of features takes."""

    def transform(self, collection: Collection) -> NamedArrays:
        return {}


class _Fitted(Feature):
    """Gives the columns of a feature that is fitted already, which a cache then saves only once."""

    _feature: Feature

    @classmethod
    def of(cls, feature: Feature) -> Self:
        step = cls()
        step._feature = feature
        return step

    def transform(self, collection: Collection) -> NamedArrays:
        return self._feature.transform(collection)

    def fingerprint(self) -> str:
        return self._feature.fingerprint()


def _learned_objection(feature: Feature, rows: RankingSet) -> str:
    if rows.depth:
        return "learns from judged candidates, and under negatives=all only the answers are judged"
    return _objection(feature, rows)


def _objection(feature: Feature, data: object) -> str:
    """Why the feature's `check` refuses the data, or nothing."""
    try:
        feature.check(data)
    except UnsupportedError as error:
        return str(error).rstrip(".")
    return ""


def _by_reason(left_out: Mapping[str, str]) -> str:
    """Such as `s_cat, appeal (needs categories); s_rev (needs reviews)`."""
    names: dict[str, list[str]] = {}
    for name, reason in left_out.items():
        names.setdefault(reason.removesuffix(", and this collection has none"), []).append(name)
    return "; ".join(f"{', '.join(alike)} ({reason})" for reason, alike in names.items())


def _unsupported(features: Mapping[str, Feature], data: Data) -> dict[str, str]:
    """The features that none of the collections supports, each with the reason."""

    def objection(feature: Feature, collection: object) -> str:
        if not isinstance(collection, feature.reads):
            return _KINDS[feature.reads]
        return _objection(feature, collection)

    found = {name: [objection(f, c) for c in data.collections] for name, f in features.items()}
    return {name: reasons[0] for name, reasons in found.items() if all(reasons)}
