"""The jobs of a result folder one by one: a list of them, and what differs between two."""

import difflib
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from neurank.errors import NeurankError
from neurank.report import names
from neurank.report.render import sentences, text
from neurank.report.render.cells import Cell, ReportTable, printable
from neurank.results.selection import grouped
from neurank.results.store import StoredJob

LEAST_HASH = 4
"""The fewest digits of a hash that name a job."""


def listed(
    jobs: Sequence[StoredJob], superseded: Collection[Path], damaged: Mapping[Path, str]
) -> str:
    """A table for each data set, with a line for each job."""
    parts = []
    for data, own in sorted(grouped(jobs, lambda job: job.summary.data_title).items()):
        keys = names.varying(job.summary for job in own)
        named = names.names(own, keys)
        rows = sorted(_row(job, named[job.summary.configuration], superseded) for job in own)
        facts = [sentences.counted(len(own), "job"), *names.shared([own[0].summary], keys)]
        header = ["", "Seed", "Job", "Finished", "Commit", "State"]
        cells = [[Cell(str(value)) for value in row] for row in rows]
        parts.append(text.aligned(ReportTable(f"{data}: {', '.join(facts)}", header, [cells])))
    parts += (text.wrapped(f"Damaged: {path.name} ({why})") for path, why in damaged.items())
    return "\n\n".join(parts)


def _row(job: StoredJob, name: str, superseded: Collection[Path]) -> tuple[str | int, ...]:
    summary = job.summary
    finished = datetime.fromisoformat(summary.finished).astimezone()
    commit = summary.origin.get("commit") or "-"
    state = "superseded" if job.path in superseded else "current"
    return name, summary.seed, _hash(job.path), f"{finished:%Y-%m-%d %H:%M}", commit, state


def _hash(folder: Path) -> str:
    return folder.name.rpartition("-")[2]


def found(words: str, jobs: Sequence[StoredJob], damaged: Collection[Path]) -> list[Path]:
    """The jobs with this folder, with a hash that starts so, or with this data and settings."""
    folders = [*(job.path for job in jobs), *damaged]
    place = Path(words).resolve()
    matches = [folder for folder in folders if words == folder.name or place == folder.resolve()]
    matches = matches or [job.path for job in jobs if _fits(job, words)]
    if not matches and len(words) >= LEAST_HASH:
        matches = [folder for folder in folders if _hash(folder).startswith(words)]
    if not matches:
        raise NeurankError(
            f"No job fits '{words}'. Give a hash from the list, a job's folder, or settings such "
            "as 'linear seed=1'."
        )
    return matches


def _fits(job: StoredJob, words: str) -> bool:
    settings = [word for word in words.split() if word != job.summary.data]
    return names.answers_to(job.summary, " ".join(settings)) if settings else bool(words.split())


def only(
    words: str, jobs: Sequence[StoredJob], superseded: Collection[Path], damaged: Mapping[Path, str]
) -> Path:
    """The one job that the words fit, or the one to which all others that fit add settings."""
    folders = found(words, jobs, damaged)
    if len(folders) == 1:
        return folders[0]
    fitting = [job for job in jobs if job.path in folders]
    chosen = {
        job.path: {job.summary.data_title, job.summary.seed, *names.choices(job.summary).items()}
        for job in fitting
    }
    for folder, own in chosen.items():
        if sum(own < others for others in chosen.values()) == len(folders) - 1:
            return folder
    table = listed(fitting, superseded, {p: why for p, why in damaged.items() if p in folders})
    raise NeurankError(f"'{words}' fits {len(folders)} jobs. Give one's hash.\n\n{table}")


def differences(first: StoredJob, second: StoredJob) -> str:
    """The settings, origins, inputs, versions and figures that differ, and then the modules."""
    lines = [f"--- {first.path.name}", f"+++ {second.path.name}"]
    for ours, theirs in zip(_facts(first), _facts(second), strict=True):
        for key in ours | theirs:
            # A setting that one job lacks and the other leaves unset is no difference.
            if names.spelled(ours.get(key)) != names.spelled(theirs.get(key)):
                sides = (side for side in (("-", ours), ("+", theirs)) if key in side[1])
                lines += [f"{sign} {key}: {names.spelled(facts[key])}" for sign, facts in sides]
    return "\n".join(map(printable, [*lines, *_module_changes(first, second)]))


def _facts(job: StoredJob) -> list[dict[str, object]]:
    """The settings, what the job was made from, and its figures."""
    summary = job.summary
    sources = {
        **summary.origin,
        **{f"content of {path}": content for path, content in summary.inputs.items()},
        **{f"version of {name}": version for name, version in summary.versions.items()},
        "digest of the data": summary.sources.get("data"),
        "digest of the test data": summary.sources.get("test_data"),
        "digest of neurank's code": summary.sources.get("code"),
    }
    figures = {f"test {metric}": f"{mean:.4f}" for metric, mean in summary.test.items()}
    return [dict(part) for part in (summary.settings, sources, figures)]


def _module_changes(first: StoredJob, second: StoredJob) -> Iterator[str]:
    ours, theirs = first.modules(), second.modules()
    for file in sorted(ours | theirs):
        sources = (side.get(file, b"").decode(errors="replace") for side in (ours, theirs))
        old, new = (source.expandtabs().splitlines() for source in sources)
        yield from difflib.unified_diff(old, new, file, file, lineterm="")
