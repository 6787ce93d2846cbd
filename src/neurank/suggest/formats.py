"""Suggestions as a table for people, and as the submissions of TREC 2014 and 2015."""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence

from rich.table import Column, Table

from neurank.evaluation.trec2014 import COLUMNS
from neurank.report.render.spreadsheet import csv_text, inert
from neurank.results.means_table import table_lines
from neurank.suggest.suggestions import Answer
from neurank.suggest.text import DESCRIPTION_LENGTH, cut, one_line
from neurank.suggest.venue import Description, Venue

TITLE_LENGTH, MAX_SUGGESTIONS = 64, 50
WIDTH, INDENT = 100, " " * 6
CREDITS = {"wikipedia": " (Wikipedia)", "website": " (its website)", "review": " (a review)"}
_NUMBER = re.compile(r"0|[1-9][0-9]{0,14}")

Descriptions = Mapping[str, Description]


def table(answers: Sequence[Answer], descriptions: Descriptions) -> str:
    """One table per request, with each place's description, categories and URL under its row."""
    lines = []
    for answer in answers:
        ranking = Table(
            *(Column("Rank", justify="right"), "Title"),
            *(Column("Score", justify="right", min_width=7), "Main reasons"),
            box=None,
            pad_edge=False,
        )
        for rank, each in enumerate(answer.suggestions, 1):
            reasons = one_line("; ".join(each.reasons)) or "none stands out"
            ranking.add_row(str(rank), _title(each.venue), f"{each.score:.3f}", reasons)
        header, *rows = table_lines(ranking)
        where = f" in {answer.city}" if answer.city else ""
        named = answer.request.replace("_", " ") == answer.city or answer.request == answer.person
        which = "" if named else f", request {answer.request}"
        lines += [one_line(f"For {answer.person}{where}{which}"), "", header]
        for row, each in zip(rows, answer.suggestions, strict=True):
            text, source = descriptions[each.venue.id]
            lines.append(row)
            wrapped = textwrap.wrap(text + CREDITS.get(source, ""), WIDTH - len(INDENT))
            facts = filter(None, [", ".join(each.venue.categories[:4]), each.venue.url])
            lines += [INDENT + line for line in (*wrapped, " · ".join(facts)) if line]
        lines.append("")
    return "\n".join(lines)


def table_csv(answers: Sequence[Answer], descriptions: Descriptions) -> str:
    """The table's content, for a spreadsheet."""
    return csv_text(
        [
            {
                "request": one_line(answer.request),
                "person": one_line(answer.person),
                "rank": rank,
                "venue": one_line(each.venue.id),
                "name": each.venue.name,
                "score": each.score,
                "reasons": "; ".join(each.reasons),
                "description": descriptions[each.venue.id].text,
                "source": descriptions[each.venue.id].source,
                "url": each.venue.url,
            }
            for answer in answers
            for rank, each in enumerate(answer.suggestions, 1)
        ]
    )


def trec2014(answers: Sequence[Answer], descriptions: Descriptions, group: str, run: str) -> str:
    """The track's CSV. A place is named by its URL, or by its id as `docId` if it has none."""
    rows = []
    for answer in answers:
        for rank, each in enumerate(answer.shortlist(MAX_SUGGESTIONS).suggestions, 1):
            venue, topic = each.venue, (answer.person, answer.request)
            title = cut(inert(_title(venue)), TITLE_LENGTH)
            text = cut(inert(descriptions[venue.id].text), DESCRIPTION_LENGTH)
            document = "" if venue.url else venue.id
            cells = (group, run, *topic, str(rank), title, text, venue.url, document)
            rows.append(dict(zip(COLUMNS, map(one_line, cells), strict=True)))
    return csv_text(rows, verbatim=("profile", "context", "docId"))


def trec2015(answers: Sequence[Answer], group: str, run: str) -> str:
    """The track's JSON Lines. An id that is a number is written as one, as in its requests."""
    responses = (
        {
            "id": int(answer.request) if _NUMBER.fullmatch(answer.request) else answer.request,
            "groupid": group,
            "runid": run,
            "body": {"suggestions": [each.venue.id for each in answer.suggestions]},
        }
        for answer in answers
    )
    return "".join(json.dumps(response) + "\n" for response in responses)


def _title(venue: Venue) -> str:
    return cut(venue.name or one_line(venue.id) or "Unnamed", TITLE_LENGTH)
