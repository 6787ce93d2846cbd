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
from neurank.rankers.trees import load_booster
from neurank.report.job_list import listed
from neurank.results.store import read_jobs
from neurank.study.model.onnx_file import onnx_file
from neurank.suggest.suggestions import suggest

CLICK_LOG = ("data=frame", "data.query=session", "data.group=search", "data.label=clicked")
CLICK_LOG += ("data.position=position",)
LEAVE_ONE_OUT = ("data=tables", "data.holdout.kind=leave_one_out", "ranker=linear")
ONE_EPOCH = ("features.transformer.epochs=1", "features.transformer.members=1")


class _Task(NamedTuple):
    """One piece of work three times: as a command, in Python, and by a function of `peers`."""

    command: tuple
    twin: Callable[[], object]
    peer: tuple
    against: str


def _job(bench: Bench, settings: tuple[str, ...], peer: tuple, against: str) -> _Task:
    twin = lambda: neurank.run(*settings, f"out={bench.folder()}")  # noqa: E731
    return _Task(("run", *settings, f"out={bench.folder()}"), twin, peer, against)


def _run(bench: Bench, n: int) -> _Task:
    settings = (*inputs.letor_data(bench, n), *inputs.lambdamart())
    peer = "cross_validate", inputs.letor(bench, n), inputs.TREES
    return _job(bench, settings, peer, "scikit-learn and LightGBM")


def _transfer(bench: Bench, n: int) -> _Task:
    other = inputs.letor(bench, n, seed=1)
    data = (*inputs.letor_data(bench, n), "test_data=letor", f"test_data.path={other}")
    peer = "cross_validate", inputs.letor(bench, n), inputs.TREES, other
    return _job(bench, (*data, *inputs.lambdamart()), peer, "scikit-learn and LightGBM")


def _clicks(bench: Bench, n: int) -> _Task:
    log = inputs.clicks(bench, n)
    settings = (*CLICK_LOG, f"data.path={log}", *inputs.lambdamart())
    return _job(bench, settings, ("clicks", log, inputs.TREES), "LightGBM with positions")


def _leave_one_out(bench: Bench, n: int) -> _Task:
    ratings = inputs.ratings(bench, n)
    settings = (*LEAVE_ONE_OUT, f"data.path={ratings}", "features=collaborative")
    return _job(bench, settings, ("recommend", ratings), "implicit's ALS alone")


def _sequential(bench: Bench, n: int) -> _Task:
    ratings = inputs.ratings(bench, n)
    settings = (*LEAVE_ONE_OUT, f"data.path={ratings}", "features=sequential", *ONE_EPOCH)
    return _job(bench, settings, ("next_items", ratings), "PyTorch's transformer alone")


def _learned(bench: Bench, n: int) -> _Task:
    corpus = inputs.corpus(bench, n)
    settings = ("data=text", f"data.path={corpus}", "features=learned", "ranker=linear")
    peer = "retrieve_and_embed", corpus, neurank.FeatureSet({}).encoder.dimensions
    return _job(bench, settings, peer, "bm25s and LSA alone")


def _refit(bench: Bench, n: int) -> _Task:
    job = _trees(bench, n)
    rankers = neurank.Model.load(job).rankers
    trees = sum(load_booster(ranker.model_).num_trees() for ranker in rankers) // len(rankers)
    return _Task(
        ("refit", job, f"out={bench.folder()}/final"),
        lambda: neurank.refit(job, out=bench.folder() / "final"),
        ("refit", inputs.letor(bench, n), trees),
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


def _view(option: str, argument: str, values: list[str], bench: Bench, n: int) -> _Task:
    """A report with an `option` of the command, which is an `argument` of `render`."""
    report, folder = _report(bench, n), inputs.results(bench, n)
    return report._replace(
        command=(*report.command, option, *values),
        twin=lambda: neurank.compare(folder).render("text", **{argument: values}),
    )


def _jobs(bench: Bench, n: int) -> _Task:
    folder = inputs.results(bench, n)
    twin = lambda: listed(read_jobs(folder)[0], (), {})  # noqa: E731
    return _Task(("jobs", folder), twin, ("read_summaries", folder), "reading the summaries")


def _export(bench: Bench, n: int) -> _Task:
    job, out = _many_trees(bench, n), bench.folder() / "model.txt"

    def twin() -> None:
        model = neurank.Model.load(job)
        write_model(model.of_fold(None), model.columns, out, model.numbered)

    peer = "dump", _native(bench, job)
    return _Task(("export", job, "--ranklib", out), twin, peer, "LightGBM's JSON")


def _onnx(bench: Bench, job: Path, peer: tuple, against: str) -> _Task:
    twin = lambda: onnx_file(neurank.Model.load(job))  # noqa: E731
    return _Task(("export", job, "--onnx", bench.folder() / "model.onnx"), twin, peer, against)


def _onnx_trees(bench: Bench, n: int) -> _Task:
    job = _many_trees(bench, n)
    return _onnx(bench, job, ("dump", _native(bench, job)), "LightGBM's JSON")


def _onnx_network(bench: Bench, n: int) -> _Task:
    width = 32 * n
    network = "ranker=ranknet", "ranker.epochs=1", f"ranker.width={width}"
    job, final = inputs.job(bench, *inputs.letor_data(bench, 1), *network), bench.folder() / "final"
    neurank.refit(job, out=final)
    return _onnx(bench, final, ("export_perceptron", width), "torch.onnx")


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


def _many_trees(bench: Bench, n: int) -> Path:
    return inputs.job(bench, *inputs.letor_data(bench, 1), *inputs.lambdamart(inputs.TREES * n))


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
    "refit": _refit,
    "onnx_trees": _onnx_trees,
    "onnx_network": _onnx_network,
    "jobs": _jobs,
    "report_slice": partial(_view, "--slice", "slices", ["history_length"]),
    "report_losses": partial(_view, "--losses", "losses", ["listnet size=1", "lambdamart size=1"]),
    "transfer": _transfer,
    "clicks": _clicks,
    "leave_one_out": _leave_one_out,
    "sequential": _sequential,
    "learned": _learned,
}
_REPORTS = {
    "report_html": partial(_report, form="html"),
    "report_convention": partial(_report, convention="trec_eval"),
}
CASES = {
    **{name: sized(partial(_as_command, t), warm=False) for name, t in (_TASKS | _REPORTS).items()},
    **{f"{name}_in_python": sized(partial(_in_python, task)) for name, task in _TASKS.items()},
}
