"""`neurank collect`: gather a city's places as a tables folder."""

from neurank.cli.arguments import override_parser
from neurank.suggest.extra import require_extra

DESCRIPTION = """\
Gather the places around a city or a point from OpenStreetMap and Wikivoyage, merge duplicates,
and write a tables folder for `neurank suggest`.

  neurank collect city="Santa Fe" state=NM radius=15 web.contact=you@example.org out=santa-fe
  neurank collect latitude=35.66 longitude=139.73 radius=2 out=roppongi

sources=[overpass,wikivoyage,google] adds Google Places, with the key in GOOGLE_MAPS_API_KEY.
Each source's address is a setting, such as overpass.endpoint=URL.
docs/reference/commands.md has the other settings."""


def main(argv: list[str]) -> None:
    arguments = override_parser("collect", DESCRIPTION).parse_intermixed_args(argv)
    require_extra()

    from neurank.study.config.composer import compose
    from neurank.suggest.config import CollectConfig, refuse_unused
    from neurank.suggest.places.pipeline import collect_folder
    from neurank.suggest.web.client import tally

    config = compose(arguments.overrides, CollectConfig, arguments.config_dirs)
    refuse_unused(config, arguments.overrides)
    summary = collect_folder(config)
    print(f"Wrote {summary.places:,} places to {config.out}, listed by {tally(summary.sources)}.")
