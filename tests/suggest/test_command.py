import csv
import errno
import json
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from stand_ins import article, node, page

from neurank.cli import collect, run, suggest
from neurank.cli import eval as evaluate
from neurank.cli.main import main
from neurank.errors import NeurankError
from neurank.study.model import Model
from neurank.suggest.descriptions.trees import DEFAULT

ABOUT = (
    "The Mill Museum is a historic watermill of 1760, with a working wheel and a fine collection "
    "of old tools. Its beautiful galleries tell the story of the valley from 1500 to 1900."
)
QUICK = ("web.delay=0", "web.backoff=0")


def train(folder, *overrides):
    run.main(["ranker=linear", "features=portable", f"out={folder}", *overrides])
    return f"model={next(folder.glob('*linear*'))}"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return train(tmp_path_factory.mktemp("results"))


def read_csv(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def town(folder, *venues):
    """A tables folder of these rows, and a profile that likes museums and dislikes bars."""
    with open(folder / "venues.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("venue", "name", "categories", "url", "description"), *venues])
    return profile(folder)


def profile(folder):
    (folder / "ana.csv").write_text("name,categories,rating\nLouvre,museum,5\nDive,bar,1\n")
    return "data=tables", f"data.path={folder}", f"profile={folder}/ana.csv", f"cache={folder}/.c"


def requests(folder, candidates):
    """A trec folder without qrels. The venue `lost` has no record."""
    person = {"id": 3, "preferences": [{"documentId": "v0", "rating": 4}]}
    request = {"id": 7, "candidates": candidates, "body": {"person": person}}
    (folder / "requests.jsonl").write_text(json.dumps(request))
    source = {"web": {"categories": ["bar"]}}
    venues = [{"id": f"v{n}", "url": "http://inn.test", "sources": source} for n in range(61)]
    (folder / "venues.jsonl").write_text("\n".join(map(json.dumps, venues)))
    return "data=trec", f"data.path={folder}", "format=trec2015"


def test_from_a_city_to_an_evaluated_submission(model, serve, tmp_path, capsys):
    home = page("Please accept our cookies and privacy policy.", links={"About": "/about"})
    museum, broken = serve({"/": home, "/about": page(ABOUT)}), serve({"*": 500})
    places = [
        node(1, "Night Owl", amenity="bar", website=broken.url),
        node(2, "Mill Museum", tourism="museum", website=museum.url),
    ]
    guide = "{{drink|name=Night Owl|lat=50|long=8|content=A late bar with cheap beer.}}"
    services = serve({"/osm": {"elements": places}, "/guide": article("T", guide), "/wiki": {}})
    endpoints = f"overpass.endpoint={services.url}/osm", f"wikivoyage.endpoint={services.url}/guide"
    collect.main(["latitude=50", "longitude=8", f"out={tmp_path}", *endpoints, *QUICK])

    out, wikipedia = tmp_path / "run.csv", f"wikipedia={services.url}/wiki"
    asked = model, *profile(tmp_path), "format=trec2014", "context=101", wikipedia, *QUICK
    suggest.main([*asked, "allow_private=true", f"out={out}"])
    assert [list(row.values())[2:] for row in read_csv(out)] == [
        ["ana", "101", "1", "Mill Museum", ABOUT, museum.url, ""],
        ["ana", "101", "2", "Night Owl", "A late bar with cheap beer.", broken.url, ""],
    ]

    interest = f"neurank ana 101 {museum.url} 4 3 1 1\nneurank ana 101 {broken.url} 1 -2 1 1\n"
    (tmp_path / "desc-doc.qrels").write_text(interest)
    (tmp_path / "geo-nist.qrels").write_text(f"101 {museum.url} 2\n101 {broken.url} 2\n")
    capsys.readouterr()
    evaluate.main([str(tmp_path), str(out), "--json"])
    assert json.loads(capsys.readouterr().out) == {"run.csv": {"p@5": 0.2, "mrr": 1, "tbg": 1}}


def test_by_default_a_places_url_is_not_followed_to_this_machine(model, serve, tmp_path, capsys):
    site = serve({"/": page(ABOUT)})
    asked = town(tmp_path, ("1", "Mill", "museum", site.url, "An old mill."))
    suggest.main([model, *asked, "wikipedia=null", *QUICK])
    assert not site.asked
    table = capsys.readouterr().out
    assert all(part in table for part in ("For ana", "Mill", "An old mill.", site.url))


def test_a_trec2014_submission_keeps_the_tracks_limits(model, tmp_path):
    venues = [(f"v{n}", f"Bar {n}", "bar", f"bar{n // 2}.test", "") for n in range(120)]
    venues += [("long", "Museum of " * 20, "museum", "", 'A "line"\r\nbreak. ' * 90)]
    venues += [("-odd", "=cmd()", "museum", "javascript:1", "@x"), ("bare", "", "museum", "", "")]
    out = tmp_path / "run.csv"
    suggest.main([model, *town(tmp_path, *venues), "format=trec2014", "fetch=false", f"out={out}"])
    rows = read_csv(out)
    assert len(out.read_text(encoding="utf-8").splitlines()) == 51
    assert [row["rank"] for row in rows] == [str(rank) for rank in range(1, 51)]
    assert len({row["url"] or row["docId"] for row in rows}) == 50
    assert {row["docId"] for row in rows[:3]} == {"long", "-odd", "bare"}
    assert all(0 < len(row["title"]) <= 64 and 0 < len(row["description"]) <= 512 for row in rows)
    assert not any(row[cell][0] in "=+-@" for row in rows for cell in ("title", "description"))


def test_the_spreadsheet_gives_reasons_and_runs_no_formula(model, tmp_path):
    venues = [("=1", "+Mill", "museum", "", "-x"), *((n, n, "bar", "", "") for n in "ab")]
    suggest.main([model, *town(tmp_path, *venues), "fetch=false", f"out={tmp_path}/list.csv"])
    best = read_csv(tmp_path / "list.csv")[0]
    assert [best[cell] for cell in ("venue", "name", "description")] == ["'=1", "'+Mill", "'-x"]
    assert best["reasons"] == "you like museum"


def test_trec2015_lists_every_candidate_and_ties_follow_neither_id_nor_order(
    model, tmp_path, capsys
):
    ids, lists = sorted(f"v{n}" for n in range(1, 61)), []
    for candidates in (["lost", *ids], [*ids[::-1], "lost"]):
        suggest.main([model, *requests(tmp_path, candidates), "groupid=lab"])
        response = json.loads(capsys.readouterr().out)
        lists.append(response.pop("body")["suggestions"])
    assert response == {"id": 7, "groupid": "lab", "runid": "neurank"}
    assert lists[0] == lists[1]
    assert sorted(lists[0]) == ["lost", *ids]
    assert [venue for venue in lists[0] if venue != "lost"] not in (ids, ids[::-1])


def test_a_submission_of_the_jobs_own_requests_is_its_test_run(model, capsys, caplog):
    job = Path(model.partition("=")[2])
    expected = defaultdict(list)
    for query, _, venue, *_ in map(str.split, (job / "run.txt").read_text().splitlines()):
        expected[query].append(venue)
    capsys.readouterr()
    suggest.main([model, "format=trec2015"])
    answers = map(json.loads, capsys.readouterr().out.splitlines())
    assert {answer["id"]: answer["body"]["suggestions"] for answer in answers} == expected
    assert "do not evaluate" not in caplog.text
    suggest.main([model, "format=trec2015", "fold=1"])
    assert "do not evaluate" in caplog.text


def test_without_the_extra_trec2015_works_and_a_table_gives_the_install_line(model, tmp_path):
    script = (
        "import sys; from neurank.cli.main import main;"
        "from neurank.suggest.extra import LIBRARIES;"
        "sys.modules.update(dict.fromkeys(LIBRARIES));"
        "main(sys.argv[1:]); main([*sys.argv[1:], 'format=table', 'fetch=false'])"
    )
    command = [sys.executable, "-c", script, "suggest", model, *requests(tmp_path, ["v1"])]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(ended.stdout)["body"] == {"suggestions": ["v1"]}
    assert "pip install '.[suggest]'" in ended.stderr


def test_a_model_names_the_features_that_the_places_cannot_support(tmp_path):
    reviewed = train(tmp_path / "results", "features=ltr_all")
    with pytest.raises(NeurankError, match=r"s_rev needs.*features=portable"):
        suggest.main([reviewed, *town(tmp_path, ("1", "A", "bar", "", "")), "fetch=false"])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("format=trec", "Did you mean trec201"),
        ("top=0", "whole number"),
        ("fetch=no", "true or false"),
        ("city=Taos", "profile=FILE"),
        ("profile_encoding=cp1252", "profile=FILE"),
        ("top=5", "top has no effect with format=trec2015"),
        ("convention=trec_eval", "convention has no effect"),
        ("+tpo=5", "tpo"),
        ("web.timeuot=5", "web.timeuot"),
        ("requests=[nobody]", "no request 'nobody'"),
    ],
)
def test_a_wrong_setting_is_refused(model, tmp_path, override, message):
    with pytest.raises(NeurankError, match=message):
        suggest.main([model, *requests(tmp_path, ["v1"]), override])


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("runid=mine", "runid has no effect"),
        ("data.holdout.kind=city", "no effect with a profile"),
        ("data.columns.categories=kinds", "column 'kinds'"),
    ],
)
def test_a_setting_without_effect_on_a_profile_is_refused(model, tmp_path, override, message):
    with pytest.raises(NeurankError, match=message):
        suggest.main([model, *town(tmp_path, ("1", "A", "bar", "", "")), "fetch=false", override])


@pytest.mark.parametrize("name", ["ana.csv", "venues.csv", "trees.json"])
def test_no_input_is_overwritten(model, tmp_path, name):
    asked = *town(tmp_path, ("1", "A", "bar", "", "")), f"trees={tmp_path}/trees.json"
    shutil.copy(DEFAULT, tmp_path / "trees.json")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(NeurankError, match="destroy an input"):
        suggest.main([model, *asked, "fetch=false", f"out={tmp_path / name}"])
    assert (tmp_path / name).read_bytes() == before


def test_places_without_ratings_follow_the_profile_even_if_the_model_does_not(
    model, tmp_path, monkeypatch, caplog
):
    kinds = ("bar", "museum", "zoo")
    asked = *town(tmp_path, *((k, k, k, "", "") for k in kinds)), f"out={tmp_path}/list.csv"
    predict = Model.predict
    for sign in (1, -1):
        monkeypatch.setattr(Model, "predict", lambda *a, sign=sign, **k: sign * predict(*a, **k))
        suggest.main([model, *asked, "fetch=false"])
        assert [row["venue"] for row in read_csv(tmp_path / "list.csv")] == ["museum", "zoo", "bar"]
        (tmp_path / "list.csv").unlink()
        assert ("the profile alone ranks" in caplog.text) == (sign == -1)


def test_a_full_disk_under_the_cache_is_a_short_error(model, serve, tmp_path, monkeypatch, capsys):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    asked = town(tmp_path, ("1", "Mill", "museum", serve({"/": page(ABOUT)}).url, ""))
    monkeypatch.setattr(Path, "write_bytes", full)
    assert main(["suggest", model, *asked, "wikipedia=null", "allow_private=true", *QUICK]) == 1
    printed = capsys.readouterr().err
    assert "No space left on device" in printed.splitlines()[-1]
    assert "Traceback" not in printed


def test_a_model_of_trec2015_answers_all_its_requests_without_qrels(shared, tmp_path, capsys):
    real = shared / "data/trec2015"
    trained = train(tmp_path / "results", "data=trec2015", f"data.path={real}")
    for name in ("requests.jsonl", "venues.jsonl"):
        shutil.copy(real / name, tmp_path)
    capsys.readouterr()
    suggest.main([trained, "data=trec", f"data.path={tmp_path}", "format=trec2015"])
    answers = map(json.loads, capsys.readouterr().out.splitlines())
    asked = map(json.loads, (real / "requests.jsonl").read_text().splitlines())
    expected = {request["id"]: sorted(request["candidates"]) for request in asked}
    assert {answer["id"]: sorted(answer["body"]["suggestions"]) for answer in answers} == expected
    assert len(expected) == 211
