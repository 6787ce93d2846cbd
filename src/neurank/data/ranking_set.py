"""The RankingSet: a feature matrix whose rows are grouped into queries."""

import fnmatch
import logging
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from neurank.data.columns import ColumnInfo, narrowed
from neurank.data.formats.splits import SPLITS
from neurank.errors import NeurankError, UnsupportedError, listing, unknown
from neurank.io.mapped import row_blocks, stacked, take_rows
from neurank.io.spill import mapping_of

if TYPE_CHECKING:
    from neurank.data.text.collection import TextCollection

JUDGEMENTS = pl.Schema({"query": pl.String, "document": pl.String, "label": pl.Float64})
_NUMBER = ColumnInfo()

log = logging.getLogger(__name__)


class Role(IntEnum):
    """What a query does in one fold."""

    UNUSED = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3


SPLIT_WORDS = {word: Role[split.upper()] for split, words in SPLITS.items() for word in words}


@dataclass(frozen=True)
class LabelScale:
    """Labels run from 0 to `max_label`, and are relevant from `relevant_from` up."""

    relevant_from: float = 1
    max_label: float = 1


@dataclass(frozen=True, eq=False, repr=False)
class RankingSet:
    """Candidates with named columns. Query `i` owns the rows `offsets[i]:offsets[i + 1]`.

    Build one with `from_rows`, which sorts queries by id and a query's rows by a hash of their
    ids, so that the given order tells a ranker nothing.

    Example:
        >>> data = RankingSet.from_rows(
        ...     [[0.5], [0.1], [0.9]], ["bm25"], ["q2", "q1", "q2"], ["a", "b", "c"], [0, 1, 2]
        ... )
        >>> data
        RankingSet(2 queries, 3 rows, 1 columns)
        >>> data.in_input_order(data.labels)
        array([0., 1., 2.])
    """

    matrix: NDArray[np.float32]
    """Rows by columns; NaN is a value that could not be computed."""
    columns: tuple[str, ...]
    offsets: NDArray[np.int64]
    queries: pl.Series
    people: pl.Series
    """Whose each query is."""
    documents: pl.Series
    labels: NDArray[np.float64]
    """Never negative. All 0 when the data is not `judged`."""
    positions: NDArray[np.int64]
    """Where each row stood in the input."""
    scale: LabelScale = LabelScale()
    judged: bool = True
    roles: NDArray[np.int8] | None = None
    """Queries by folds, each a `Role`, when the data brings its own splits."""
    unranked: pl.DataFrame = field(default_factory=JUDGEMENTS.to_frame)
    """Judged documents that are not candidates. They count in the ideal ranking."""
    context: pl.DataFrame | None = None
    """One row per query: text columns, such as city and season, that reports group by."""
    baselines: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """Scores without personalisation, one value per row, that reports show beside the models."""
    sparse: bool = False
    """Whether a numbered column that the data never mentions is 0, as in a LETOR file."""
    info: Mapping[str, ColumnInfo] = field(default_factory=dict)
    """The kind, origin and tags of columns, by name. `about` also covers those that are absent."""
    weights: NDArray[np.float64] | None = None
    """How much each query counts in training. Evaluation counts all queries alike."""
    id_columns: Mapping[str, str | None] = field(default_factory=dict)
    """The input's names for `query`, `document`, `person` and `group`. None is a document that is
    named by its position, or a group that the user declined."""
    raw_labels: NDArray[np.float64] | None = None
    """The labels as given, if they differ from `labels`: NaN is unjudged, and negatives stay."""
    times: NDArray[np.float64] | None = None
    """When each query was asked, as any number that grows with time. Dates are Unix seconds."""
    pooled: bool = False
    """Whether the judgements stand apart from the candidates, as qrels do from a retrieved list.
    Results on other candidates are then comparable."""
    depth: int | None = None
    """If the candidates were retrieved from a catalogue, the rank at which all rankings end."""
    baseline_tops: pl.DataFrame | None = None
    """With a `depth`: each `query`, and a column per baseline with its top of the catalogue."""
    role_columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Columns that guide training and evaluation, by their role, such as `position` or `teacher`.
    Each has one value per row. They are never a model's input, and a job scores without them."""
    least_propensity: float | None = None
    """In a click log, where propensities are clipped. None leaves it to the log's size."""
    examination: NDArray[np.float64] | None = None
    """Each position's chance to be examined, if that is an estimate which a ranker may refine."""
    simulated: bool = False
    """Whether the labels are simulated, which reports then say."""
    grouping: pl.Series | None = None
    """Each query's group, where that is not simply its person. Read it through `groups`."""
    group_question: str | None = None
    """What the user must decide before folds can be drawn, as no grouping serves every need."""
    collection: "TextCollection | None" = None
    """The texts that the rows were made from, without labels. Its candidates are the rows in their
    order, so `collection.query_texts()` and `collection.document_texts()` give one text per row."""

    def __post_init__(self) -> None:
        if not self.judged:  # A copy without labels must not keep them here.
            object.__setattr__(self, "raw_labels", None)

    @classmethod
    def from_rows(
        cls,
        matrix: ArrayLike,
        columns: Sequence[str],
        queries: Sequence[str] | pl.Series,
        documents: Sequence[str] | pl.Series,
        labels: ArrayLike | None = None,
        *,
        people: Sequence[str] | pl.Series | None = None,
        scale: LabelScale | None = None,
        overwrite: bool = False,
    ) -> Self:
        """Group rows that come in any order. Every argument but `columns` has one entry per row.

        A negative or NaN label becomes 0. Without `people`, each query is its own person. With
        `overwrite`, the rows of `matrix` are reordered in place, which saves a copy.
        """
        rows = pl.DataFrame(
            {
                "query": queries,
                "document": documents,
                "person": queries if people is None else people,
            }
        ).cast(pl.String)
        rows = (
            rows.with_row_index("position")
            .with_columns(key=shuffle_keys(rows["query"], rows["document"]))
            .sort("query", "key", "document")
        )
        _refuse_repeats(rows)
        positions = rows["position"].to_numpy().astype(np.int64)
        sizes = rows["query"].rle().struct.field("len").to_numpy()
        offsets = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
        grades = np.zeros(len(rows)) if labels is None else np.asarray(labels, np.float64)
        cleaned = np.where(grades > 0, grades, 0.0)
        given = np.asarray(matrix).reshape(len(rows), len(columns))
        values, info = narrowed(given, dict.fromkeys(columns, _NUMBER))
        return cls(
            matrix=_reorder(values, positions) if overwrite else take_rows(values, positions),
            columns=tuple(columns),
            offsets=offsets,
            queries=rows["query"].gather(offsets[:-1]),
            people=rows["person"].gather(offsets[:-1]),
            documents=rows["document"],
            labels=cleaned[positions],
            raw_labels=None if (grades >= 0).all() else grades[positions],
            positions=positions,
            scale=scale or LabelScale(max_label=float(cleaned.max(initial=1))),
            judged=labels is not None,
            info={name: about for name, about in info.items() if about.rescaling},
        )

    def __len__(self) -> int:
        return len(self.queries)

    def __repr__(self) -> str:
        rows, columns = self.matrix.shape
        return f"RankingSet({len(self):,} queries, {rows:,} rows, {columns} columns)"

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of rows of each query."""
        return np.diff(self.offsets)

    @property
    def query_index(self) -> NDArray[np.int64]:
        """For each row, the index of its query."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def has_people(self) -> bool:
        """Whether the data says whose its queries are. If not, each query is its own person."""
        return "person" in self.id_columns or not self.people.equals(self.queries)

    @property
    def groups(self) -> pl.Series:
        """Each query's group, which folds and significance tests keep together.

        It is the query's person, unless a repeated query or `data.group` joins other lists.
        """
        return self.people if self.grouping is None else self.grouping

    @property
    def group_unit(self) -> str:
        """What the groups are, for messages."""
        if self.grouping is not None:
            return "groups"
        return "people" if self.has_people else "queries"

    @property
    def categories(self) -> list[str]:
        """The columns that hold the codes of a category."""
        return [name for name in self.columns if self.about(name).kind == "category"]

    @property
    def row_weights(self) -> NDArray[np.float64] | None:
        """For each row, the weight of its query."""
        return None if self.weights is None else self.weights.repeat(self.sizes)

    def about(self, column: str) -> ColumnInfo:
        """A column's kind, origin and tags."""
        return self.info.get(column, _NUMBER)

    def given_values(self, column: str) -> NDArray[np.float64]:
        """A column of numbers on the scale that it was given on, if it is stored on another."""
        values = self.matrix[:, self.columns.index(column)].astype(np.float64)
        rescaling = self.about(column).rescaling
        return values if rescaling is None else rescaling.invert(values)

    def ids(self) -> pl.DataFrame:
        """Each row's `query` and `document`."""
        return pl.DataFrame(
            {"query": self.queries.gather(self.query_index), "document": self.documents}
        )

    def judgements(self) -> pl.DataFrame:
        """Every `query`, `document` and `label`: the rows in input order, then the unranked."""
        ranked = self.ids().with_columns(label=self.labels)[np.argsort(self.positions)]
        return pl.concat([ranked, self.unranked])

    def in_input_order(self, values: ArrayLike) -> NDArray[np.float64]:
        """One value per row, such as a score, in the order of the input's rows."""
        return np.asarray(values, np.float64)[np.argsort(self.positions)]

    def take(self, queries: ArrayLike) -> Self:
        """The queries with the given indices, or those that a boolean mask marks."""
        chosen = np.arange(len(self))[np.asarray(queries)]
        sizes = self.sizes[chosen]
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        rows = np.repeat(self.offsets[chosen] - offsets[:-1], sizes) + np.arange(offsets[-1])
        return self.rearranged(chosen, rows, offsets)

    def rearranged(
        self, chosen: NDArray[np.int64], rows: NDArray[np.int64], offsets: NDArray[np.int64]
    ) -> Self:
        """New lists of any `rows`, cut at `offsets`. Each is described by one `chosen` query."""
        names = self.queries.gather(chosen)
        return replace(
            self,
            matrix=take_rows(self.matrix, rows),
            offsets=offsets,
            queries=names,
            people=self.people.gather(chosen),
            grouping=None if self.grouping is None else self.grouping.gather(chosen),
            documents=self.documents.gather(rows),
            labels=self.labels[rows],
            raw_labels=None if self.raw_labels is None else self.raw_labels[rows],
            positions=self.positions[rows],
            role_columns={role: values[rows] for role, values in self.role_columns.items()},
            roles=None if self.roles is None else self.roles[chosen],
            weights=None if self.weights is None else self.weights[chosen],
            times=None if self.times is None else self.times[chosen],
            unranked=self.unranked.filter(pl.col("query").is_in(names.implode())),
            context=None if self.context is None else self.context[chosen],
            baselines={name: scores[rows] for name, scores in self.baselines.items()},
            collection=self.collection and self.collection.take(rows),
        )

    def with_columns(self, matrix: ArrayLike, info: Mapping[str, ColumnInfo]) -> Self:
        """The data with more columns after its own. `info` names and describes them, in order."""
        values, info = narrowed(matrix, info)
        return replace(
            self,
            matrix=np.hstack([self.matrix, values]) if self.columns else values,
            columns=(*self.columns, *info),
            info={**self.info, **info},
        )

    def centred(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each value less the mean of its query. The last axis has one value per row."""
        means = np.add.reduceat(values, self.offsets[:-1], axis=-1) / self.sizes
        return np.asarray(values - means.repeat(self.sizes, axis=-1))

    def with_role_columns(self, **columns: ArrayLike) -> Self:
        """The data with these `role_columns` too, each in the order of its rows."""
        added = {role: np.asarray(values) for role, values in columns.items()}
        return replace(self, role_columns={**self.role_columns, **added})

    def without_surplus(self) -> Self:
        """The data as it is learned from: an answer that is owed to a k-core filter has label 0."""
        if "surplus" not in self.role_columns:
            return self
        return replace(self, labels=np.where(self.role_columns["surplus"], 0.0, self.labels))

    def without_labels(self) -> Self:
        """The data as it is scored: no label, and nothing that may give one away, as order can."""
        rows = len(self.labels)
        return replace(
            self,
            labels=np.zeros(rows),
            judged=False,
            unranked=JUDGEMENTS.to_frame(),
            baselines={},
            positions=np.arange(rows),
            role_columns={},
        )

    def find(self, pattern: str | int) -> list[str]:
        """The columns that a name, a glob, `@NAME`, a LETOR number or a range `26-40` means.

        `@NAME` is a tag, or all columns of a feature or of a vector. A LETOR file's columns are
        named by their numbers. Other data's count from 1, as `neurank features` writes them.
        """
        text = str(pattern)
        if text in self.columns:
            return [text]
        if text.startswith("@"):
            groups = {name: self.about(name).groups for name in self.columns}
            if found := [name for name in self.columns if text[1:] in groups[name]]:
                return found
            known = sorted({f"@{group}" for own in groups.values() for group in own})
            raise UnsupportedError(str(unknown("tag or feature", text, known or ["none"])))
        if span := re.fullmatch(r"(\d+)-(\d+)", text):
            first, last = sorted(map(int, span.groups()))
            self.find(last)  # Refuses a range that runs past the columns before it is listed.
            return [name for number in range(first, last + 1) for name in self.find(number)]
        if text.isdecimal() and not self.sparse and 1 <= int(text) <= len(self.columns):
            return [self.columns[int(text) - 1]]
        if found := [name for name in self.columns if fnmatch.fnmatchcase(name, text)]:
            return found
        raise UnsupportedError(str(unknown("column", text, self.columns)))

    def ablate(self, keep: Sequence[str | int] = (), drop: Sequence[str | int] = ()) -> Self:
        """Keep only the columns that `keep` finds (all, if it is empty), less those of `drop`."""
        kept = {name for pattern in keep for name in self.find(pattern)} or set(self.columns)
        kept -= {name for pattern in drop for name in self.find(pattern)}
        if not kept:
            raise UnsupportedError("No column is left. Widen columns.keep or narrow columns.drop.")
        return self.select([name for name in self.columns if name in kept])

    def select(self, columns: Sequence[str]) -> Self:
        """Exactly these columns in this order, as a fitted model needs them."""
        if tuple(columns) == self.columns:
            return self
        index = {name: i for i, name in enumerate(self.columns)}
        absent = [name for name in columns if name not in index]
        if lacking := [name for name in absent if not (self.sparse and name.isdecimal())]:
            remedy = "Score data of the kind it was trained on."
            if self.collection and lacking == ["first_stage"]:
                remedy = "It was trained on a run's scores, so give such a run as data.run=FILE."
            raise UnsupportedError(
                f"The model needs columns that this data lacks: {listing(lacking, 20)}. {remedy}"
            )
        if absent:
            log.warning("The data never mentions features %s, which count as 0.", ", ".join(absent))
        places = [index.get(name, 0) for name in columns]
        blocks = (block.take(places, axis=1) for block in row_blocks(self.matrix))
        matrix = stacked(blocks, (len(self.matrix), len(places)))
        matrix[:, [name not in index for name in columns]] = 0
        info = {name: self.info[name] for name in columns if name in self.info}
        return replace(self, matrix=matrix, columns=tuple(columns), info=info)


def shuffle_keys(*ids: pl.Series, seed: int = 0) -> NDArray[np.uint64]:
    """A pseudo-random sort key for each row of ids, the same on every machine and version."""
    keys = np.full(len(ids[0]), seed % 2**64, np.uint64)
    for column in ids if len(keys) else ():
        distinct = column.unique()
        encoded = distinct.cast(pl.String).cast(pl.Binary).to_list()
        checksums = pl.Series(np.fromiter(map(zlib.crc32, encoded), np.uint64, len(encoded)))
        keys += column.replace_strict(distinct, checksums).to_numpy()
        # SplitMix64's finaliser: CRC-32 alone is linear, so similar ids would stay in a pattern.
        keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        keys ^= keys >> np.uint64(31)
    return keys


def _reorder(matrix: NDArray[np.float32], rows: NDArray[np.int64]) -> NDArray[np.float32]:
    """`matrix[rows]` in place, which takes only an eighth more memory. A file is copied."""
    if mapping_of(matrix) is not None:
        return take_rows(matrix, rows)
    for columns in np.array_split(matrix, 8, axis=1):
        columns[:] = columns[rows]
    return matrix


def _refuse_repeats(rows: pl.DataFrame) -> None:
    """`rows` is sorted, so a repeated pair stands next to its twin."""
    same = [pl.col(name) == pl.col(name).shift() for name in ("query", "document")]
    if len(twice := rows.filter(*same)):
        query, document = twice.select("query", "document").row(0)
        raise NeurankError(
            f"Document '{document}' appears twice in query '{query}'. Keep one of the two rows."
        )
