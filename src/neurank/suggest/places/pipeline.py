"""`neurank collect`, from its settings to the folder that it writes."""

import asyncio
import logging
from pathlib import Path

from neurank.errors import NeurankError, unknown
from neurank.results.outputs import check_output
from neurank.settings import listed
from neurank.study.config.nodes import build
from neurank.suggest.config import SOURCES, CollectConfig
from neurank.suggest.places.area import Area
from neurank.suggest.places.collect import collect
from neurank.suggest.places.folder import FILES, CollectSummary, check_folder, write_folder
from neurank.suggest.places.wikitext import LANGUAGES
from neurank.suggest.web.cache import Cache
from neurank.suggest.web.client import tally

log = logging.getLogger(__name__)


def collect_folder(config: CollectConfig) -> CollectSummary:
    """Gather the places that `config` asks for, and write them to `config.out`."""
    out, names = Path(config.out), listed(config.sources)
    if "wikivoyage" in names and config.language not in LANGUAGES:
        raise unknown("readable edition of Wikivoyage", config.language, LANGUAGES)
    for name in FILES:
        check_output(out / name)
    # Google's replies are billed and not cached, so a refusal must come before them.
    check_folder(out, FILES if "google" in names else ())
    every = {name: build(getattr(config, name), name) for name in SOURCES}
    sources = {name: every[name] for name in names}
    limits, cache = build(config.web, "web"), Cache(Path(config.cache)) if config.cache else None
    collected = asyncio.run(
        collect(_area(config), limits, **sources, language=config.language, cache=cache)
    )
    if collected.failures:
        log.warning("Lost: %s. Run the command again to retry those.", tally(collected.failures))
    if not collected.places:
        remedy = "Check the network and the endpoints" if collected.failures else "Widen radius"
        raise NeurankError(f"No place was found, so no table was written. {remedy}.")
    return write_folder(collected, out)


def _area(config: CollectConfig) -> Area:
    if config.latitude is None or config.longitude is None:
        return Area.around(config.city or "", config.radius, config.state, config.country)
    return Area((config.latitude, config.longitude), config.radius, config.city, config.state)
