"""Each command as a whole process, and its Python twin once libraries are loaded."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import inputs
import peers
from bench import HERE, Bench, Result, cpu_seconds, sized

import neurank
from neurank.data.letor import write_letor
from neurank.evaluation.run_files import evaluate_files
from neurank.rankers.native import native_files
from neurank.rankers.ranklib.writing import write_model
from neurank.suggest.suggestions import suggest


class _Task(NamedTuple):
    """One piece of work three times: as a command, in Python, and by a function of `peers`."""

    command: tuple
    twin: Callable[[], object]
    peer: tuple
    against: str


def _run(bench: Bench, n: int) -> _Task:
    settings = (*inputs.letor_data(bench, n), *inputs.lambdamart())
    return _Task(
        ("run", *settings, f"out={bench.folder()}"),
        lambda: neurank.run(*settings, f"out={bench.folder()}"),
        ("cross_validate", inputs.letor(bench, n), inputs.TREES),
        "scikit-learn and LightGBM",
    )


def _features(bench: Bench, n: int) -> _Task:
    tables, out = inputs.tables(bench, n), bench.folder() / "features.txt"
    features = neurank.feature_set("full")
    return _Task(
        ("features", *inputs.tables_data(bench, n), f"out={out}"),
        lambda: write_letor(features.fit_transform(neurank.read_tables(tables)), out),
        ("tf_idf", tables),
        "reading and TF-IDF",
    )


def _score(bench: Bench, n: int) -> _Task:
    job, letor = _trees(bench, 1), inputs.letor(bench, n)
    return _Task(
        ("score", f"model={job}", *inputs.letor_data(bench, n), f"out={bench.folder()}/run.txt"),
        lambda: neurank.Model.load(job).predict(neurank.read_letor(letor)),
        ("score", letor, _native(bench, job)),
        "scikit-learn and LightGBM",
    )


def _eval(bench: Bench, n: int) -> _Task:
    qrels, run = (_trees(bench, n) / name for name in ("qrels.txt", "run.txt"))
    twin = partial(evaluate_files, qrels, [run])
    return _Task(("eval", qrels, run), twin, ("evaluate", qrels, run), "pytrec_eval")


def _report(bench: Bench, n: int, form: str = "text", convention: str | None = None) -> _Task:
    folder = inputs.results(bench, n)
    return _Task(
        ("report", folder, "--format", form, *["--convention", convention] * bool(convention)),
        lambda: neurank.compare(folder, convention=convention).render(form),
        ("read_results", folder),
        "reading and t-tests",
    )


def _export(bench: Bench, n: int) -> _Task:
    trees = inputs.lambdamart(inputs.TREES * n)
    job = inputs.job(bench, *inputs.letor_data(bench, 1), *trees)
    out = bench.folder() / "model.txt"

    def twin() -> None:
        model = neurank.Model.load(job)
        write_model(model.of_fold(None), model.columns, out, model.numbered)

    peer = "dump", _native(bench, job)
    return _Task(("export", job, "--ranklib", out), twin, peer, "LightGBM's JSON")


def _suggest(bench: Bench, n: int) -> _Task:
    job = inputs.job(bench, *inputs.tables_data(bench, 1), *inputs.FULL)
    tables, out = inputs.tables(bench, n), f"out={bench.folder()}/places.csv"
    return _Task(
        ("suggest", f"model={job}", *inputs.tables_data(bench, n), "fetch=false", out),
        lambda: suggest(neurank.Model.load(job), neurank.read_tables(tables), explain=True),
        ("tf_idf", tables),
        "reading and TF-IDF",
    )


def _trees(bench: Bench, n: int) -> Path:
    return inputs.job(bench, *inputs.letor_data(bench, n), *inputs.lambdamart())


@cache
def _native(bench: Bench, job: Path) -> Path:
    model, folder = neurank.Model.load(job), bench.folder()
    for name, content in native_files(dict(enumerate(model.rankers, 1)), model.columns).items():
        (folder / name).write_bytes(content)
    return folder


def _as_command(make: Callable[[Bench, int], _Task], bench: Bench, n: int) -> Result:
    task = make(bench, n)
    ours, theirs = bench.neurank(*task.command), bench.python(HERE / "peers.py", *task.peer)
    return Result(ours.cpu, theirs.cpu, task.against)


def _in_python(make: Callable[[Bench, int], _Task], bench: Bench, n: int) -> Result:
    task = make(bench, n)
    peer = partial(getattr(peers, task.peer[0]), *task.peer[1:])
    return Result(cpu_seconds(task.twin), cpu_seconds(peer), task.against)


_TASKS = {
    "run": _run,
    "features": _features,
    "score": _score,
    "eval": _eval,
    "report": _report,
    "export": _export,
    "suggest": _suggest,
}
_REPORTS = {
    "report_html": partial(_report, form="html"),
    "report_convention": partial(_report, convention="trec_eval"),
}
CASES = {
    **{name: sized(partial(_as_command, t), warm=False) for name, t in (_TASKS | _REPORTS).items()},
    **{f"{name}_in_python": sized(partial(_in_python, task)) for name, task in _TASKS.items()},
}
