import asyncio
import csv
import json
import logging
import random

import pytest
from stand_ins import article, node

from neurank.cli import collect
from neurank.data.tables.venues import read_venues
from neurank.errors import NeurankError
from neurank.suggest.config import SOURCES
from neurank.suggest.places.google import KEY_VARIABLE

KEY = "not-a-real-key"
GUIDE = """== See ==
* {{see|name=The Luna Cafe|lat=50.0005|long=8|content=Cakes by the river.}}
* {{see|name=Far Castle|lat=51|long=8}}
'''Joe's "Best" \\ Yard''' is a walled garden. '''Pickpockets''' are rare.
"""


@pytest.fixture
def run(serve, tmp_path):
    def command(routes, *overrides):
        server = serve(routes) if isinstance(routes, dict) else routes
        collect.main(
            [
                *(f"{name}.endpoint={server.url}/{name}" for name in SOURCES),
                *("latitude=50", "longitude=8", "city=Val d'Or, East", f"out={tmp_path}"),
                *("web.delay=0", "web.backoff=0", "web.retries=1", "google.delay=0", *overrides),
            ]
        )
        return server

    return command


def rows(folder, name="venues"):
    with open(folder / f"{name}.csv", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def failures(folder):
    return json.loads((folder / "collected.json").read_text())["failures"]


def test_two_sources_records_become_one_place_that_the_tables_reader_opens(run, tmp_path):
    cafe = node(1, "Luna Café", amenity="cafe", cuisine="cake;ice_cream", website="luna.test")
    run({"/overpass": {"elements": [cafe]}, "/wikivoyage": article("Town", GUIDE)})
    venues, listings = read_venues(tmp_path)
    assert venues.select("venue", "name", "url", "description", "city").rows() == [
        ("osm-node-1", "Luna Café", "http://luna.test", "Cakes by the river.", "Val d'Or, East")
    ]
    assert listings.select("source", "categories").rows() == [
        ("osm", ["cafe", "cake", "ice cream"]),
        ("wikivoyage", ["attraction"]),
    ]


def test_a_bold_name_is_looked_up_as_text_and_kept_only_if_the_map_has_it(run, tmp_path):
    def overpass(asked):
        wanted = r"""["name"="Joe's \"Best\" \\ Yard"]""" in asked.form["data"]
        return {"elements": [node(2, 'Joe\'s "Best" \\ Yard', leisure="garden")] * wanted}

    run({"/overpass": overpass, "/wikivoyage": article("Town", GUIDE)})
    assert {row["name"]: row["description"][-14:] for row in rows(tmp_path)} == {
        'Joe\'s "Best" \\ Yard': "walled garden.",
        "The Luna Cafe": " by the river.",
    }


def test_no_cell_runs_as_a_formula(run, tmp_path):
    odd = node(1, "=cmd()", amenity="@cafe", description="+1\r=2", website="=1")
    run({"/overpass": {"elements": [odd]}}, "sources=overpass")
    (row,) = rows(tmp_path)
    assert row["name"] == "'=cmd()"
    assert not any(cell.startswith(("=", "+", "@")) for cell in row.values())


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ((429, {"Retry-After": 0}, ""), "HTTP 429"),
        (504, "HTTP 504"),
        (400, "HTTP 400"),
        ("", "empty"),
        ('{"elements": [{"ty', "cut-off or malformed reply"),
        ({"elements": 3}, "reply of an unexpected shape"),
        ({"elements": [{"tags": 3}]}, "a malformed place"),
    ],
)
def test_a_failing_source_is_counted_and_the_other_is_kept(run, tmp_path, answer, reason):
    run({"/overpass": answer, "/wikivoyage": article("Town", GUIDE.partition("'''")[0])})
    assert [row["name"] for row in rows(tmp_path)] == ["The Luna Cafe"]
    assert failures(tmp_path) == {f"OpenStreetMap: {reason}": 1}


@pytest.mark.parametrize(
    ("refusal", "seconds"), [(429, 30), ((429, {"Retry-After": 7}, ""), 7), (504, 0)]
)
def test_overpass_gets_30_seconds_after_a_429_that_names_no_time(
    run, tmp_path, monkeypatch, refusal, seconds
):
    pauses, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda pause: (pauses.append(pause), sleep(0))[1])
    run({"/overpass": [refusal, {"elements": [node(1, "A")]}]}, "sources=overpass")
    assert max(pauses) == pytest.approx(seconds, abs=1)
    assert (len(rows(tmp_path)), failures(tmp_path)) == (1, {})


@pytest.mark.parametrize(("contact", "times"), [([], 1), (["web.contact=me@example.org"], 0)])
def test_wikimedias_wait_is_explained_once_unless_there_is_a_contact(run, caplog, contact, times):
    limited = (429, {"Retry-After": 0}, "")
    run({"/wikivoyage": [limited, limited, article("Town", GUIDE)]}, "sources=wikivoyage", *contact)
    assert caplog.text.count("Give web.contact=") == times


def test_a_query_that_ran_out_of_time_keeps_its_places_and_is_asked_again_next_time(run, tmp_path):
    part = {"elements": [node(1, "A")], "remark": "runtime error: Query timed out"}
    whole = {"elements": [node(1, "A"), node(2, "B")]}
    server = run({"/overpass": [part, part, whole]}, "sources=overpass")
    assert (len(rows(tmp_path)), sum(failures(tmp_path).values())) == (1, 1)
    for _ in range(2):
        run(server, "sources=overpass")
    assert (len(rows(tmp_path)), failures(tmp_path), len(server.asked)) == (2, {}, 3)


def test_wikivoyage_is_followed_page_by_page(run, tmp_path):
    def wiki(asked):
        if "gsroffset" in asked.query:
            return article("B", "{{eat|name=Second}}", 2)
        if "titles" in asked.query:
            return article("Namesake", "{{eat|name=Abroad}}", 3, coordinates=[{"lat": 9, "lon": 9}])
        return article("A", "{{eat|name=First}}") | {"continue": {"gsroffset": 50}}

    run({"/wikivoyage": wiki}, "sources=wikivoyage")
    assert [row["name"] for row in rows(tmp_path)] == ["First", "Second"]


def test_finding_nothing_is_an_error_and_a_users_own_tables_are_never_replaced(run, tmp_path):
    with pytest.raises(NeurankError, match="No place was found"):
        run({"*": 500})
    (tmp_path / "venues.csv").write_text("mine")
    with pytest.raises(NeurankError, match="not written by collect"):
        run({"/overpass": {"elements": [node(1, "A")]}})
    assert (tmp_path / "venues.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("radius=321", "radius must be"),
        ("radius=0", "radius must be"),
        ("latitude=139", "latitude must be"),
        ("longitude=null", "both latitude= and longitude="),
        ("sources=[]", "sources must be"),
        ("overpass.tile=0.5", "overpass.tile must be"),
        ("overpass.tags={amenity:bar}", "overpass.tags must be"),
        ("web.retries=-1", "web.retries must be"),
        ("country=DE", "country has no effect"),
        ("google.types=[zoo]", "no effect without google in sources"),
        ("+raduis=3", "raduis"),
    ],
)
def test_a_wrong_or_idle_setting_is_refused_before_any_request(run, serve, override, message):
    server = serve({})
    with pytest.raises(NeurankError, match=message):
        run(server, override)
    assert not server.asked


def test_a_second_collection_keeps_the_users_reviews_and_edits(run, tmp_path):
    def again(*names):
        elements = [node(number, name) for number, name in enumerate(names)]
        run({"/overpass": {"elements": elements}}, "sources=overpass", "cache=null")

    again("A")
    (tmp_path / "reviews.csv").write_text("mine")
    again("A", "B")
    assert (len(rows(tmp_path)), (tmp_path / "reviews.csv").read_text()) == (2, "mine")
    edited = (tmp_path / "venues.csv").read_text().replace("cafe", "tea room")
    (tmp_path / "venues.csv").write_text(edited)
    with pytest.raises(NeurankError, match="changed since"):
        again("A", "B", "C")
    assert (tmp_path / "venues.csv").read_text() == edited


def test_a_users_own_collected_json_is_kept(run, tmp_path):
    (tmp_path / "collected.json").write_text("{}")
    with pytest.raises(NeurankError, match="not written by collect"):
        run({"/overpass": {"elements": [node(1, "A")]}}, "sources=overpass")
    assert (tmp_path / "collected.json").read_text() == "{}"


def test_a_rerun_repairs_a_damaged_summary(run, tmp_path):
    server = run({"/overpass": {"elements": [node(1, "A")]}}, "sources=overpass")
    summary, chance = tmp_path / "collected.json", random.Random(0)
    for _ in range(5):
        content = bytearray(summary.read_bytes())
        content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
        summary.write_bytes(content)
        run(server, "sources=overpass")
        assert json.loads(summary.read_bytes())["sources"] == {"osm": 1}


def test_a_place_far_from_the_centre_is_not_said_to_be_in_the_city(run, tmp_path):
    elements = [node(1, "Here"), node(2, "Yonder", latitude=50.3)]
    run({"/overpass": {"elements": elements}}, "sources=overpass", "radius=40")
    assert [row["city"] for row in rows(tmp_path)] == ["Val d'Or, East", ""]


def test_a_recorded_overpass_reply_gives_its_named_places(run, tmp_path, shared):
    reply = (shared / "data/descriptions/api/overpass_fast_food_skopje.json").read_bytes()
    run({"/overpass": reply}, "sources=overpass", "latitude=42", "longitude=21.43", "radius=20")
    assert len(rows(tmp_path)) == 56  # 51 have a name, and 5 only an English one.
    assert sum(bool(row["url"]) for row in rows(tmp_path)) == 9


def google(asked):
    def found(name, **more):
        spot = {"latitude": 50, "longitude": 8}
        kinds = ["art_gallery", "establishment"]
        return {"id": name, "displayName": {"text": name}, "location": spot, "types": kinds, **more}

    if asked.headers.get("X-Goog-Api-Key") != KEY or not asked.headers.get("X-Goog-FieldMask"):
        return 400
    if asked.path.endswith(":searchNearby"):
        circle = asked.json["locationRestriction"]["circle"]
        allowed = circle["radius"] <= 50_000 and asked.json["maxResultCount"] <= 20
        places = [found("Near"), found("Gone", businessStatus="CLOSED_PERMANENTLY")]
        return {"places": places} if allowed else 400
    if asked.path.endswith(":searchText"):
        return {"places": [found("Later")]} if "pageToken" in asked.json else {"nextPageToken": "2"}
    review = {
        "rating": 5,
        "text": {"text": "Lovely."},
        "publishTime": "2024-05-01T10:00:00.123456789Z",
        "authorAttribution": {"displayName": "Real Name", "uri": "https://maps.test/contrib/1"},
    }
    details = {"rating": 4.5, "userRatingCount": 7, "photos": [{}], "reviews": [review]}
    return details if asked.path.endswith("/Near") else (403, {}, f"The key {KEY} is over quota.")


def test_google_is_searched_within_its_limits_and_its_key_is_kept_nowhere(
    run, tmp_path, monkeypatch, caplog, capsys
):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    caplog.set_level(logging.DEBUG)
    run({"*": google}, "sources=google", "radius=60", "google.types=[museum]")
    assert [(r["name"], r["categories"], r["rating"]) for r in rows(tmp_path)] == [
        ("Later", "art gallery", ""),
        ("Near", "art gallery", "4.5"),
    ]
    assert [(r["venue"], r["date"]) for r in rows(tmp_path, "reviews")] == [
        ("google-Near", "2024-05-01 10:00:00")
    ]
    assert failures(tmp_path) == {"Google: HTTP 403": 1}
    written = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert KEY not in written + caplog.text + "".join(capsys.readouterr())
    assert "Real Name" not in written
    assert not (tmp_path / ".cache").exists()


@pytest.mark.parametrize(("key", "message"), [("", KEY_VARIABLE), (KEY, "billed searches")])
def test_google_without_a_key_or_over_budget_is_refused_before_any_call(
    run, serve, monkeypatch, key, message
):
    monkeypatch.setenv(KEY_VARIABLE, key)
    server = serve({})
    with pytest.raises(NeurankError, match=message):
        run(server, "sources=[overpass,google]", "radius=320")
    assert not server.asked


def test_a_retry_that_fails_keeps_what_was_gathered(run, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    overrides = "radius=60", "google.types=[museum]"
    run({"*": google}, "sources=google", *overrides)
    before = rows(tmp_path), rows(tmp_path, "reviews")
    only_the_map = {"/overpass": {"elements": [node(1, "Luna", amenity="cafe")]}}
    with pytest.raises(NeurankError, match="more places from google"):
        run(only_the_map, "sources=[overpass,google]", *overrides)
    assert (rows(tmp_path), rows(tmp_path, "reviews")) == before
