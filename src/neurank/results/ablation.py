"""Leaving groups of columns out: which groups there are, and which jobs did so."""

from collections.abc import Iterable

from neurank.data.columns import ITEM_NAMES
from neurank.data.ranking_set import RankingSet
from neurank.results.summary import NOT_A_DIFFERENCE, Summary

DROP = "columns.drop"


def column_groups(data: RankingSet) -> list[str]:
    """A pattern for each feature, and for each vector or other column that came with the data."""
    owners = {name: data.about(name).feature or data.about(name).block for name in data.columns}
    context = [] if data.context is None else data.context.columns
    if not {"city", "latitude"}.intersection(context):
        aliases = {
            name: alias for name, alias in ITEM_NAMES.items() if alias not in owners.values()
        }
        owners = {name: owner and aliases.get(owner, owner) for name, owner in owners.items()}
    return list(dict.fromkeys(f"@{owner}" if owner else name for name, owner in owners.items()))


def ablations(summaries: Iterable[Summary]) -> dict[str, tuple[str, str]]:
    """The configurations that are another with one more entry at the end of `columns.drop`.

    Returns:
        For each one's digest, that of the full model and the group that was left out.
    """
    found = {}
    for summary in summaries:
        same = (DROP, *NOT_A_DIFFERENCE, *summary.seeds)
        rest = sorted((key, repr(v)) for key, v in summary.settings.items() if key not in same)
        found[tuple(rest), tuple(map(str, summary.settings.get(DROP) or ()))] = summary
    return {
        summary.configuration: (found[rest, dropped[:-1]].configuration, dropped[-1])
        for (rest, dropped), summary in found.items()
        if dropped and (rest, dropped[:-1]) in found
    }
