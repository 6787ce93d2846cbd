import csv
import io
import json
import os
import re
import shutil
import subprocess
import threading
from base64 import b64decode
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from xml.etree import ElementTree

import polars as pl
import pytest
from job_folders import Sweep
from markdown_it import MarkdownIt

from neurank.report.comparison import compare
from neurank.report.render.cells import Cell, ReportTable
from neurank.report.render.formats import FORMATS
from neurank.report.render.latex import latex
from neurank.report.render.text import aligned

SCRIPT = "<script>document.title='ran'</script><img src=/fetched>"
CONTROL = "bell\x07\x00\ufffe"
NAMES = [SCRIPT, "50%_a&b", "=1+1", r"[x]|*\input{y}$^$#~--`", "東京 café"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Two data sets, with awkward names wherever a user can put one."""
    folder = tmp_path_factory.mktemp("results")
    Sweep(folder, SCRIPT, size=20).job(simulated=True, features=NAMES[1])
    sweep = Sweep(folder, NAMES[2], size=20)
    for number, name in enumerate(NAMES):
        settings = {"ranker.depth": number}
        sweep.job(name, number, settings=settings, importance=dict.fromkeys([*NAMES, CONTROL], 0.1))
    for seed in (0, 1):
        sweep.job("listnet", seed=seed)
        sweep.job("mart", seed=seed)
    sweep.job(CONTROL, 9)
    (sweep.job("damaged").path / "queries.parquet").unlink()
    return compare(folder, by="ranker")


@pytest.fixture(scope="module")
def page(report):
    return report.render("html")


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_names_its_convention_and_calls_simulated_data_so(report, page, format):
    output = page if format == "html" else report.render(format)
    assert re.search("convention.*default", output, re.DOTALL)
    assert "simulated" in output


def cells_of(format, output):
    """The first table of a report as `{row name: {heading: figure}}`."""
    if format == "json":
        titles = {"ndcg@5": "nDCG@5", "p@5": "P@5", "mrr": "MRR"}
        return {
            row["name"]: {titles[m]: value for m, value in row["test"].items()}
            | {"Valid.": row["validation"].get("ndcg@5")}
            for row in json.loads(output)["rows"]
        }
    if format == "csv":
        titles = {"ndcg@5": "nDCG@5", "p@5": "P@5", "mrr": "MRR", "validation ndcg@5": "Valid."}
        lines = csv.DictReader(io.StringIO(output))
        lines = (line for line in lines if line["kind"] == "configuration")
        return {line["name"]: {t: float(line[m]) for m, t in titles.items()} for line in lines}
    if format in ("md", "html"):
        html = MarkdownIt("commonmark").enable("table").render(output) if format == "md" else output
        table = ElementTree.fromstring(re.search("<table>.*?</table>", html, re.DOTALL)[0])
        rows = [["".join(cell.itertext()) for cell in row] for row in table.iter("tr")]
    elif format == "latex":
        lines = output.partition(r"\bottomrule")[0].splitlines()
        rows = [line.replace(r"\textbf{", "").split(" & ") for line in lines if " & " in line]
    else:  # A figure ends where its heading ends.
        header, *lines = output.split("\n\n")[1].partition("Test means")[0].splitlines()
        heads = list(re.finditer(r"\S+", header))[:4]
        rows = [["", *(head[0] for head in heads)]] + [
            [line.split()[0], *(line[head.end() - 6 : head.end()] for head in heads)]
            for line in lines
            if line[0] != "-"
        ]
    return {
        row[0]: {head: float(cell[:6]) for head, cell in zip(rows[0][1:5], row[1:5], strict=True)}
        for row in rows[1:]
        if row[0] in ("linear", "mart", "listnet")
    }


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_has_the_right_figure_in_the_right_cell(tmp_path, format):
    sweep, expected = Sweep(tmp_path, size=20), {}
    for name, skill in {"linear": 0.0, "mart": 0.4, "listnet": 1.0}.items():
        queries = pl.concat(sweep.job(name, skill, seed).queries for seed in (0, 1))
        test, validation = (queries.filter(part=part) for part in ("test", "validation"))
        expected[name] = {title: test[title.lower()].mean() for title in ("nDCG@5", "P@5", "MRR")}
        expected[name]["Valid."] = validation["ndcg@5"].mean()
    cells = cells_of(format, compare(tmp_path).render(format))
    for name, figures in expected.items():
        assert cells[name] == pytest.approx(figures, abs=5.1e-5)


def test_text_lines_up_wide_characters_and_reads_no_markup():
    names = {"東京": "0.5", "[bold]a:smile:": "10.25"}
    rows = [[Cell(name), Cell(figure), Cell("1")] for name, figure in names.items()]
    assert aligned(ReportTable("T", ["", "[i]x", "大"], [rows])).splitlines()[2:-1] == [
        "                 [i]x  大",
        "-------------------------",
        "東京              0.5   1",
        "[bold]a:smile:  10.25   1",
    ]


def test_csv_holds_no_formula_and_keeps_numbers_as_numbers(report):
    lines = list(csv.DictReader(io.StringIO(report.render("csv"))))
    assert {"'=1+1 depth=2", "50%_a&b depth=1"} <= {line["name"] for line in lines}
    assert not any(cell.startswith("=") for line in lines for cell in line.values())
    assert min(float(line["difference"] or 0) for line in lines) < 0
    assert float(lines[0]["ndcg@5"]) == report.boards[0].blend.test["ndcg@5"]


def test_markdown_shows_names_as_they_are(report):
    html = MarkdownIt("commonmark").enable("table").render(report.render("md"))
    cells = {cell.text for cell in ElementTree.fromstring(f"<a>{html}</a>").iter("td")}
    assert {f"{name} depth={number}" for number, name in enumerate(NAMES)} <= cells


def test_the_page_has_every_figure_with_names_as_text(page):
    pictures = dict(re.findall(r'<img alt="([^"]*)" src="data:image/svg\+xml;base64,(.*?)"', page))
    for title in (
        "Intervals",
        "CPU",
        "during training",
        "Per-query",
        "ranker.depth",
        "context: season",
    ):
        assert any(title in name for name in pictures)
    (importance,) = (svg for name, svg in pictures.items() if "importance" in name)
    assert set(NAMES[1:]) <= set(ElementTree.fromstring(b64decode(importance)).itertext())
    assert all(
        ElementTree.fromstring(b64decode(svg)).tag.endswith("svg") for svg in pictures.values()
    )
    assert "<script" not in page
    assert "queries.parquet is missing" in page


@needs("chromium")
def test_the_page_opens_in_a_browser_which_asks_for_nothing_else(page, tmp_path):
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    # Without its policy, which would hide a request by blocking it.
    bare = re.sub("<meta http-equiv.*", "", page)
    count = "[...document.images].filter(image => image.naturalWidth).length"
    asked = "performance.getEntriesByType('resource').length"
    probe = f"<script>onload = () => document.body.dataset.seen = [{count}, {asked}]</script>"
    (tmp_path / "report.html").write_text(bare + probe, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/report.html"
        command = [
            "chromium",
            *flags.split(),
            offline,
            f"--user-data-dir={tmp_path}/profile",
            address,
        ]
        shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
        server.shutdown()
    assert requests == ["/report.html"]
    assert f'data-seen="{page.count("<img ")},0"' in shown
    assert "<title>neurank: &lt;script&gt;" in shown


@needs("pdflatex")
@needs("pdftotext")
def test_latex_compiles_with_booktabs_alone_and_loses_no_row(report, tmp_path):
    long = ReportTable("Long", ["", "n"], [[[Cell(f"row{n}"), Cell("1")] for n in range(800)]])
    own = report.render("latex", label="tab:a_b", caption=NAMES[3], names={"blend": NAMES[3]})
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=2000pt\begin{document}"
        + f"\n{report.render('latex')}\n{own}See Table \\ref{{tab:a_b}}.\n{latex(long)}\n"
        + r"\end{document}",
        encoding="utf-8",
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert log.returncode == 0, log.stdout
    assert "Float too large" not in log.stdout
    labels = re.findall(r"newlabel\{(.*?)\}", (tmp_path / "paper.aux").read_text())
    assert "tab:a_b" in labels
    assert len(set(labels)) == len(labels) == report.render("latex").count("begin{table}") + 3
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, text=True)
    for expected in ("<script>", "50%", "a&b", "=1+1", r"\input{y}$", "U+6771", "row799"):
        assert expected in text
