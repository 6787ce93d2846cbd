"""TREC 2014 Contextual Suggestion: P@5, MRR and time-biased gain from three-part judgements."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import polars as pl

from neurank.errors import FileError
from neurank.io.delimited import read_plain_csv
from neurank.io.files import blocks, numbered
from neurank.io.ids import ROUNDED, ROUNDED_REMEDY, parse_id

COLUMNS = ("groupid", "runid", "profile", "context", "rank", "title", "description", "url", "docId")
METRICS = ("p@5", "mrr", "tbg")
DEPTH = 5
HALF_LIFE, DESCRIPTION_SECONDS, WEBSITE_SECONDS = 224, 7.45, 8.49

Topic = tuple[str, str]
"""A profile and a context."""

log = logging.getLogger(__name__)


class Grades(NamedTuple):
    """One suggestion's judgements: 0 to 2 for where it is, 0 to 4 for each kind of interest."""

    geographic: int
    description: int
    website: int

    @property
    def relevant(self) -> bool:
        return self.geographic >= 1 and self.description >= 3 and self.website >= 3


def time_biased_gain(suggestions: Sequence[Grades]) -> float:
    """The gain of a reader who tires with time, and may leave at each suggestion they dislike."""
    gain, staying, seconds = 0.0, 1.0, 0.0
    for geographic, description, website in suggestions[:DEPTH]:
        if geographic >= 1 and description >= 2 and website >= 3:
            gain += staying * 2 ** (-seconds / HALF_LIFE)
        if geographic < 1 or description < 2 or website < 2:
            staying /= 2
        seconds += DESCRIPTION_SECONDS + WEBSITE_SECONDS * (description >= 2)
    return gain


def measure(suggestions: Sequence[Grades]) -> tuple[float, float, float]:
    """The values of `METRICS` for one ranked list."""
    hits = [rank for rank, grades in enumerate(suggestions[:DEPTH], 1) if grades.relevant]
    return len(hits) / DEPTH, 1 / hits[0] if hits else 0.0, time_biased_gain(suggestions)


@dataclass(frozen=True)
class Submission:
    """A run's name, and each topic's documents (URLs or ids) in rank order."""

    run: str
    lists: dict[Topic, list[str]]

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        """Read the track's CSV, with or without its header."""
        runs: set[str] = set()
        ranks: dict[Topic, dict[int, str]] = {}
        for line, fields in _records(path):
            if [field.lower() for field in fields] == [name.lower() for name in COLUMNS]:
                continue
            if len(fields) != len(COLUMNS):
                message = f"has {len(fields)} fields. A submission has {','.join(COLUMNS)}."
                raise FileError(path, message, line)
            _, run, profile, context, rank, _, _, url, document = fields
            profile, context, document = _ids(path, line, profile, context, document)
            listed = ranks.setdefault((profile, context), {})
            if not rank.isdecimal() or int(rank) in listed:
                message = f"the rank '{rank}' is repeated or no number. Count each list from 1."
                raise FileError(path, message, line)
            if (url or document) in (*listed.values(), ""):
                raise FileError(path, "each suggestion needs a url or docId of its own.", line)
            listed[int(rank)] = url or document
            runs.add(run)
        if len(runs) != 1:
            raise FileError(path, f"holds {len(runs)} run ids. A submission holds one.")
        for (profile, context), listed in ranks.items():
            if sorted(listed) != list(range(1, len(listed) + 1)):
                message = f"profile {profile}, context {context} skips a rank. Count from 1."
                raise FileError(path, message)
        lists = {topic: [docs[rank] for rank in sorted(docs)] for topic, docs in ranks.items()}
        return cls(runs.pop(), lists)


@dataclass(frozen=True)
class Judgements:
    """The track's judgements. Interest is judged per run, as each wrote its own descriptions."""

    topics: list[Topic]
    interest: dict[tuple[str, ...], list[int]]
    """Description and website grades, by run, profile, context and document."""
    geography: dict[tuple[str, ...], list[int]]
    """The geographic grade, by context and document."""

    @staticmethod
    def are_at(path: str | PathLike[str]) -> bool:
        """Whether `path` is a `desc-doc.qrels` file, or a folder that holds one."""
        return Path(path).name.startswith("desc-doc") or bool(_find(Path(path), "desc-doc.qrels"))

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        """Read NIST's files from a folder, or from beside its `desc-doc.qrels`."""
        path = Path(path)
        folder = path if path.is_dir() else path.parent
        liking = _find(folder, "desc-doc.qrels") if path.is_dir() else [path]
        placing = _find(folder, "geo-user.qrels") + _find(folder, "geo-nist.qrels")
        if not liking or not placing:
            raise FileError(folder, "needs desc-doc.qrels, and geo-nist.qrels or geo-user.qrels.")
        interest = _grades(liking[0], "run profile context document", "description website", 4)
        geography: dict[tuple[str, ...], list[int]] = {}
        for file in placing:  # NIST's judgement comes last, and replaces a user's.
            geography |= _grades(file, "context document", "geographic", 2)
        topics = {(profile, context) for _, profile, context, _ in interest}
        if listed := _find(folder, "topics.csv"):
            topics = set(_topics(listed[0]))
        if not topics:
            raise FileError((listed or liking)[0], "names no profile and context to evaluate.")
        return cls(sorted(topics), interest, geography)

    def evaluate(self, path: str | PathLike[str]) -> pl.DataFrame:
        """A row per judged topic: `query`, `profile`, `context` and `METRICS` of a submission.

        A topic that it lacks scores 0, and a judgement that is missing is the lowest grade.
        """
        submission = Submission.read(path)
        if not any(key[0] == submission.run for key in self.interest):
            raise FileError(
                path,
                f"nobody judged the run '{submission.run}'. These judgements hold only for the "
                "runs that they name, whose descriptions the assessors read.",
            )
        rows, unjudged, total = [], 0, 0
        for profile, context in self.topics:
            grades = []
            for document in submission.lists.get((profile, context), [])[:DEPTH]:
                place = self.geography.get((context, document))
                interest = self.interest.get((submission.run, profile, context, document))
                unjudged += not (place and interest)
                grades.append(Grades(*(place or [0]), *(interest or [0, 0])))
            total += len(grades)
            rows.append((f"{profile}-{context}", profile, context, *measure(grades)))
        if unjudged == total:
            message = "None of its suggestions is judged. Check its profiles, contexts and urls."
            raise FileError(path, message)
        if missing := len(set(self.topics) - submission.lists.keys()):
            message = "%s lacks %d of the %d judged topics; they count 0."
            log.warning(message, path, missing, len(self.topics))
        if unjudged:
            log.warning("%s: %d suggestions lack a judgement and gain nothing.", path, unjudged)
        return pl.DataFrame(rows, ["query", "profile", "context", *METRICS], orient="row")


def _find(folder: Path, name: str) -> list[Path]:
    """NIST's site adds `.txt` to each name."""
    return [path for path in (folder / name, folder / f"{name}.txt") if path.is_file()][:1]


def _records(path: str | PathLike[str]) -> Iterator[tuple[int, list[str]]]:
    for line, fields in read_plain_csv(Path(path)):
        yield line, [field.strip() for field in fields]


def _ids(path: str | PathLike[str], line: int, *fields: str) -> list[str]:
    ids = [plain for field in fields if (plain := parse_id(field)) is not None]
    if len(ids) < len(fields):
        raise FileError(path, f"An id {ROUNDED}. {ROUNDED_REMEDY}", line)
    return ids


def _topics(path: Path) -> Iterator[Topic]:
    for line, fields in _records(path):
        if len(fields) != 2:
            raise FileError(path, "expected a profile and a context, with a comma between.", line)
        if not fields[0].lower().startswith("profile"):
            profile, context = _ids(path, line, *fields)
            yield profile, context


def _grades(path: Path, keys: str, grades: str, top: int) -> dict[tuple[str, ...], list[int]]:
    """The grades of each line by its keys; of repeats, the highest. Timings are not used."""
    start, count = len(keys.split()), len(grades.split())
    allowed = {str(grade) for grade in range(-2, top + 1)}
    table: dict[tuple[str, ...], list[int]] = {}
    for first, block in blocks(path):
        for line, text in numbered(block, first).iter_rows():
            fields = text.split()
            values = fields[start : start + count]
            if len(values) < count or not allowed.issuperset(values):
                raise FileError(path, f"expected '{keys} {grades}', graded -2 to {top}.", line)
            key, given = tuple(_ids(path, line, *fields[:start])), list(map(int, values))
            table[key] = list(map(max, given, table.get(key, given)))
    return table
