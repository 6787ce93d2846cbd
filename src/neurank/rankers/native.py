"""Write fitted trees in the format of the library that grew them."""

import json
from collections.abc import Mapping, Sequence

from neurank.errors import NeurankError
from neurank.rankers.library import LibraryRanker
from neurank.rankers.ranker import Ranker


def native_files(
    rankers: Mapping[int, Ranker], columns: Sequence[str], numbered: bool = False
) -> dict[str, bytes]:
    """A file per fold in the library's own format, and `columns.json`, by file name.

    `columns.json` has the column names in the order that the models take them, and for each file
    the vocabulary of each category. A value's code is its place there; any other value has the
    next code, and so has a missing value in the categories that are listed as `seldom_missing`.

    An ensemble has a file per member, such as `fold1-member2`, and its score is their mean.
    The files name their columns too, unless those are only `numbered`, as a LETOR file's are.
    """
    files, categories, seldom_missing = {}, {}, {}
    for fold, ranker in rankers.items():
        if not isinstance(ranker, LibraryRanker):
            raise NeurankError(
                f"{type(ranker).__name__} is neurank's own, so no other library has a format for "
                "it. Use neurank score, or --ranklib for a linear ranker or RankBoost."
            )
        ranker._schema().check_exportable()
        members = ranker.ensemble_members()
        for number, member in enumerate(members, 1):
            stem = f"fold{fold}" if len(members) == 1 else f"fold{fold}-member{number}"
            name = stem + ranker.native_suffix
            files[name] = member.native_model(() if numbered else columns)
            categories[name] = ranker.vocabularies_
            seldom_missing[name] = list(ranker._schema().seldom_missing)
    legend = {"columns": list(columns), "categories": categories, "seldom_missing": seldom_missing}
    return files | {"columns.json": json.dumps(legend, indent=2).encode()}
