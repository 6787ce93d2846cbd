"""`neurank suggest`, from its settings to the text that it prints or writes."""

import asyncio
from pathlib import Path

from neurank.data.collection import VenueData
from neurank.settings import listed
from neurank.study.config.nodes import build
from neurank.study.job.inputs import joined
from neurank.study.model.predictor import Predictor
from neurank.suggest import formats
from neurank.suggest.config import SuggestConfig
from neurank.suggest.requests import load_requests
from neurank.suggest.suggestions import Answer, suggest
from neurank.suggest.venue import Description, Venue
from neurank.suggest.web.limits import Limits


def answer_requests(model: Predictor, config: SuggestConfig) -> tuple[list[Answer], str]:
    """Rank and describe the places. Returns the answers, and their text in `config.format`."""
    limits, data = build(config.web, "web"), load_requests(config)
    answers = suggest(
        model,
        data,
        joined(model.matrix(data), config),
        fold=config.fold,
        requests=listed(config.requests),
        explain=config.format == "table",
        held_out=config.format != "table",
    )
    names = config.groupid.strip(), config.runid.strip()
    if config.format == "trec2015":
        return answers, formats.trec2015(answers, *names)
    answers = [answer.shortlist(config.top) for answer in answers]
    venues = {each.venue.id: each.venue for answer in answers for each in answer.suggestions}
    descriptions = _descriptions(list(venues.values()), data, config, limits)
    if config.format == "trec2014":
        return answers, formats.trec2014(answers, descriptions, *names)
    table = formats.table_csv if str(config.out).lower().endswith(".csv") else formats.table
    return answers, table(answers, descriptions)


def _descriptions(
    venues: list[Venue], data: VenueData, config: SuggestConfig, limits: Limits
) -> dict[str, Description]:
    """The imports are here because format=trec2015 works without the `suggest` extra."""
    from neurank.suggest.descriptions.choice import describe
    from neurank.suggest.descriptions.trees import DEFAULT, DescriptionTrees

    trees, fetched = DescriptionTrees.load(config.trees or DEFAULT), None
    if config.fetches:
        from neurank.suggest.descriptions.fetching import fetch_texts

        fetching = fetch_texts(
            venues,
            limits,
            wikipedia=config.wikipedia,
            cache=Path(config.cache, "web") if config.cache else None,
            private=config.allow_private,
        )
        fetched = asyncio.run(fetching)
    return describe(venues, data.collections, trees, fetched)
