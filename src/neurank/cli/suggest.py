"""`neurank suggest`: suggest places, with descriptions."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurank.checks import require_counts
from neurank.cli.arguments import override_parser
from neurank.cli.suggest_settings import need_extra, read_settings
from neurank.errors import NeurankError, unknown

if TYPE_CHECKING:
    from neurank.data.collection import VenueData
    from neurank.suggest.venue import Description, Venue

DESCRIPTION = """\
Rank places with a saved model, and give each a title, a description and a URL.

  neurank suggest model=results/JOB data=trec2015 format=trec2015 out=responses.jsonl
  neurank suggest model=results/JOB data=tables data.path=santa-fe profile=me.csv top=10

format is table, trec2014 or trec2015. The first two read the places' websites and Wikipedia;
fetch=false keeps to the data's own text. docs/suggest.md has the other settings."""

FORMATS = ("table", "trec2014", "trec2015")

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    arguments = override_parser("suggest", DESCRIPTION).parse_intermixed_args(argv)

    from neurank.io.atomic import whole_file
    from neurank.study.inputs import joined, listed, output_file
    from neurank.study.model import Model
    from neurank.suggest import formats
    from neurank.suggest.suggestions import suggest

    config = read_settings("suggest", arguments)
    _check(config)
    kind, names = config["format"], (config["groupid"], config["runid"])
    out = None if config["out"] is None else output_file(config)
    model, data = (
        Model.load(config["model"], arguments.config_dirs, arguments.overrides),
        _requests(config),
    )
    answers = suggest(
        model,
        data,
        joined(model.matrix(data), config),
        fold=config["fold"],
        requests=[str(request) for request in listed(config["requests"])],
        explain=kind == "table",
    )
    if kind == "trec2015":
        text = formats.trec2015(answers, *names)
    else:
        answers = [answer.shortlist(config["top"]) for answer in answers]
        venues = {each.venue.id: each.venue for answer in answers for each in answer.suggestions}
        descriptions = _descriptions(list(venues.values()), data, config)
        if kind == "trec2014":
            text = formats.trec2014(answers, descriptions, *names)
        elif str(out).lower().endswith(".csv"):
            text = formats.table_csv(answers, descriptions)
        else:
            text = formats.table(answers, descriptions)
    if out is None:
        print(text, end="")
        return
    with whole_file(out) as draft:
        draft.write_text(text, encoding="utf-8")
    log.info("Answered %s request%s in %s", f"{len(answers):,}", "s" * (len(answers) != 1), out)


def _check(config: dict[str, Any]) -> None:
    from neurank.suggest.formats import MOST_SUGGESTIONS

    if config["format"] not in FORMATS:
        raise unknown("format", config["format"], FORMATS)
    if config["format"] != "trec2015":
        need_extra()
    require_counts(top=config["top"])
    if config["format"] == "trec2014" and config["top"] > MOST_SUGGESTIONS:
        raise NeurankError(f"TREC 2014 takes at most {MOST_SUGGESTIONS} places. Lower top.")
    for key in ("fetch", "allow_private"):
        if not isinstance(config[key], bool):
            raise NeurankError(f"{key} must be true or false, not '{config[key]}'.")
    for key in ("groupid", "runid"):
        config[key] = str(config[key] or "").strip()
        if not config[key]:
            raise NeurankError(f"{key} is empty. Give {key}=NAME.")
    if config["profile"] is None and (config["city"] or config["context"]):
        raise NeurankError("city and context belong to a profile. Add profile=FILE.")


def _requests(config: dict[str, Any]) -> "VenueData":
    """The data's own requests, judged or not, or else that of the profile."""
    from neurank.data.collection import VenueData
    from neurank.data.tables.folder import Folder
    from neurank.study.inputs import load_data
    from neurank.study.parts import build, completed
    from neurank.suggest.profile import read_places, request_for

    node, profile = completed(config["data"], "data"), config["profile"]
    folder = None
    if config["options"]["data"] == "tables":
        keys = ("files", "columns", "encoding", "decimal", "date_format")
        how = {key: build(node[key], f"data.{key}") for key in keys}
        folder = Folder(Path(node["path"]), header=node["header"] or {}, **how)
        if profile is None and not folder.paths("ratings"):
            raise NeurankError(f"{folder.path} has no ratings. Give someone's with profile=FILE.")
    if folder and profile is not None:
        places = read_places(folder, build(node["scale"], "data.scale"))
    else:
        data = load_data({"data": node | {"judged": False} if "judged" in node else node})
        if not isinstance(data, VenueData):
            raise NeurankError("This data holds features but no places. Use `neurank score`.")
        if profile is None:
            return data
        places = data.collections[0]
    where = config["city"], config["context"]
    return request_for(profile, places, *where, config["profile_encoding"])


def _descriptions(
    venues: list["Venue"], data: "VenueData", config: dict[str, Any]
) -> dict[str, "Description"]:
    import asyncio

    from neurank.study.parts import build
    from neurank.suggest.descriptions.choice import describe
    from neurank.suggest.descriptions.trees import DEFAULT, DescriptionTrees

    trees, fetched = DescriptionTrees.load(config["trees"] or DEFAULT), None
    # The simulated places exist nowhere.
    if config["fetch"] and config["options"]["data"] != "demo":
        from neurank.suggest.descriptions.fetching import fetch_texts

        fetching = fetch_texts(
            venues,
            build(config["web"], "web"),
            wikipedia=config["wikipedia"],
            cache=config["cache"] and Path(config["cache"], "web"),
            private=config["allow_private"],
        )
        fetched = asyncio.run(fetching)
    return describe(venues, data.collections, trees, fetched)
