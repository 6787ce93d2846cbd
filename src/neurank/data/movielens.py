"""Any release of MovieLens as it is downloaded, and data sets that copy its layout."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from neurank.data.collection import RatingScale, VenueData
from neurank.data.holdout import Holdout
from neurank.data.tables import read_folder
from neurank.data.tables.folder import FileNames, Folder, SplitName
from neurank.data.tables.sheet import Sheet
from neurank.errors import FileError, listing, unknown
from neurank.settings import Amount, Count, InputFile, checked

GENRES = (
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime"),
    *("Documentary", "Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery"),
    *("Romance", "Sci-Fi", "Thriller", "War", "Western"),
)
"""The columns of flags in the 100K release."""
NO_GENRE = ("unknown", "(no genres listed)")
STARS, HALF_STARS, TENS = RatingScale(1, 5), RatingScale(0.5, 5), RatingScale(0, 10)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Release:
    """The files of a release, and how they are written."""

    name: str
    files: Mapping[str, str]
    scale: RatingScale
    encoding: str = "utf-8"
    header: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ScaleEnds:
    """The ends of the rating scale, where they are not the release's.

    Args:
        low: The lowest possible rating.
        high: The highest possible rating.
    """

    low: float | None = None
    high: float | None = None

    def of(self, release: Release) -> RatingScale:
        return replace(release.scale, **{k: v for k, v in vars(self).items() if v is not None})


_DAT = {"ratings": "ratings.dat", "venues": "movies.dat"}
RELEASES = (
    Release(
        "MovieLens 100K",
        {"ratings": "u.data", "venues": "u.item", "people": "u.user"},
        STARS,
        "latin-1",
        {
            "ratings": ("person", "item", "rating", "date"),
            "venues": ("item", "name", "released", "on_video", "imdb", *GENRES),
            "people": ("person", "age", "gender", "occupation", "zip"),
        },
    ),
    Release(
        "MovieLens 1M",
        {**_DAT, "people": "users.dat"},
        STARS,
        "latin-1",
        {"people": ("person", "gender", "age_group", "occupation", "zip")},
    ),
    Release("MovieLens 10M", _DAT, HALF_STARS),
    Release("MovieTweetings", _DAT, TENS),
    Release(
        "MovieLens 20M or later", {"ratings": "ratings.csv", "venues": "movies.csv"}, HALF_STARS
    ),
)


@checked("data")
def read_movielens(
    path: InputFile,
    holdout: Holdout | None = None,
    scale: ScaleEnds = ScaleEnds(),
    relevant_from: Amount | None = None,
    sample: Count | None = None,
    strict: bool = True,
    encoding: str | None = None,
    split: SplitName = None,
) -> VenueData:
    """Read a MovieLens folder, and hold out some of each person's ratings.

    Tags and the tag genome are not read, as the raters made them, of held-out films too.

    Args:
        path: The unpacked folder of any release, or of MovieTweetings.
        holdout: Which ratings become candidates. By default, each person's latest.
        scale: The range of the ratings, if it is not the release's.
        relevant_from: The lowest relevant rating. By default it is any above the middle of the
            scale or, among negatives, any at all.
        sample: How many people get a request. By default all do.
        strict: If false, a row that cannot be used is reported and left out.
        encoding: The encoding of the files, if it is no longer the release's.
        split: One of the release's own splits, such as `u1` for `u1.base` and `u1.test`, or a
            column of `train`, `validation` and `test`. `false` ignores such a column.

    Returns:
        The requests and their labels. Films are the venues, and genres their categories.

    Example:
        >>> data = read_movielens("ml-1m", Holdout(negatives="all"))  # doctest: +SKIP
    """
    _check_folder(Path(path))
    folder = Folder(Path(path), strict=strict, split=split)
    release = _release(folder)
    ends = scale.of(release)
    log.info("%s is read as %s, rated %g to %g.", path, release.name, ends.low, ends.high)
    folder.files = FileNames(**_present(folder.path, release))
    _choose_split(folder)
    folder.header, folder.encoding = release.header, encoding or release.encoding
    folder.opened["venues"] = [_with_genres(table) for table in folder.tables("venues")]
    return read_folder(folder, ends, holdout or Holdout(), relevant_from, sample)


def _check_folder(path: Path) -> None:
    if path.is_file():
        split = f" data.split={path.stem}" if path.stem in _splits(path.parent) else ""
        raise FileError(path, f"This is not a folder. Give data.path={path.parent}{split}.")


def _splits(folder: Path) -> dict[str, tuple[str, str]]:
    """The training and test file of each of a release's splits, such as 100K's `u1`."""
    training = sorted([*folder.glob("*.base"), *folder.glob("*.train")])
    pairs = ((train, train.with_suffix(".test")) for train in training)
    return {train.stem: (train.name, test.name) for train, test in pairs if test.is_file()}


def _choose_split(folder: Folder) -> None:
    """Read the files of the split that `data.split` names in place of the release's ratings."""
    splits = _splits(folder.path)
    if not splits or folder.split is False:
        return
    if folder.split is None:
        log.info(
            "The release's own splits (%s) are not used. For one, give data.split=%s.",
            *(listing(splits), next(iter(splits))),
        )
        folder.split = False
        return
    if str(folder.split) not in splits:
        raise unknown("split", folder.split, splits)
    train, test = splits[str(folder.split)]
    folder.files, folder.split = replace(folder.files, ratings=train, test=test), None
    del folder.opened["ratings"]


def _present(folder: Path, release: Release) -> dict[str, str]:
    return {kind: name for kind, name in release.files.items() if (folder / name).is_file()}


def _release(folder: Folder) -> Release:
    """Told by the files' names and, among those that share them, by the ratings in use."""
    fitting = [release for release in RELEASES if "ratings" in _present(folder.path, release)]
    if not fitting:
        raise FileError(
            folder.path,
            "There is no u.data, ratings.dat or ratings.csv here. Name the unpacked folder of a "
            "release, such as ml-1m, or use data=tables.",
        )
    folder.files, folder.header = FileNames(ratings=fitting[0].files["ratings"]), fitting[0].header
    (table,) = folder.tables("ratings")
    ratings = table.numbers(folder.need(table, "rating")).drop_nulls()
    # A few stray values are faults, and must not change the scale.
    tens, halves = (100 * odd.sum() > len(ratings) for odd in (ratings > 5, ratings % 1 == 0.5))
    scale = TENS if tens else HALF_STARS if halves else STARS
    same = [release for release in fitting if release.files["ratings"] == folder.files.ratings]
    return next((release for release in same if release.scale == scale), same[0])


def _with_genres(table: Sheet) -> Sheet:
    """The films with their genres as a list, without the words that stand for none."""
    if column := table.find("categories", "genres"):
        genres = pl.lit(table.texts(column)).str.split("|")
    elif table.find(GENRES[-1]):
        column = "genres"
        genres = pl.concat_list(pl.when(table.numbers(g) == 1).then(pl.lit(g)) for g in GENRES)
    else:
        return table
    named = genres.list.filter(~pl.element().is_in(NO_GENRE))
    return replace(table, rows=table.rows.with_columns(named.alias(column)))
