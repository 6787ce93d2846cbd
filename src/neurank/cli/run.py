"""`neurank run`: cross-validate one configuration, or sweep."""

import itertools
import logging
from argparse import Namespace
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from neurank.cli.arguments import override_parser
from neurank.errors import FileError, NeurankError
from neurank.upgrade import FORMAT

if TYPE_CHECKING:
    from neurank.study.config.provenance import Origin
    from neurank.study.job.outcome import Outcome
    from neurank.study.sweeps.sweep import Sweep

DESCRIPTION = """\
Cross-validate one configuration, or sweep. Ends with the leaderboard.

  neurank run data=trec2015 ranker=listnet
  neurank run -m ranker=ranknet,lambdamart features=full,ltr_c seed=0,1,2 out=results
  neurank run data=trec2015 ranker=linear ablate=features
  neurank run experiment=neural_vs_trees data=letor data.path=MQ2008

The groups data, test_data, features, encoder, ranker, trainer, callbacks, logger and experiment
take an option's name, and an unknown name lists the options. Any setting that --cfg job shows can
be overridden."""

INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = override_parser("run", DESCRIPTION)
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over lists of values")
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument(
        "--detach", action="store_true", help="submit to Slurm and leave; run again to collect"
    )
    shown.add_argument(
        "-c", "--cfg", choices=["job", "hydra", "all"], help="print the configuration and stop"
    )
    shown.add_argument(
        "-i", "--info", nargs="?", const="all", choices=INFO, help="print what Hydra knows and stop"
    )
    parser.add_argument("--resolve", action="store_true", help="with --cfg: resolve each ${...}")
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg: print only this part")
    parser.add_argument("-cp", "--config-path", metavar="DIR", help="a job folder to rerun")
    parser.add_argument("-cn", "--config-name", metavar="NAME", help="the primary config's name")
    arguments = parser.parse_intermixed_args(argv)
    if (arguments.resolve or arguments.package) and not arguments.cfg:
        raise NeurankError("--resolve and --package have an effect only with --cfg. Add --cfg job.")
    _act(arguments, argv)


def _act(arguments: Namespace, argv: Sequence[str]) -> None:
    from neurank.cli.show_config import ask_hydra, show_job
    from neurank.results.job_files import is_job
    from neurank.study.config.composer import CONF, Composer
    from neurank.study.config.provenance import Origin, note_changes
    from neurank.study.sweeps.slurm import StillQueuedError
    from neurank.study.sweeps.sweep import Sweep

    name, home = (arguments.config_name or "config").removesuffix(".yaml"), arguments.config_path
    if arguments.config_name and not home:
        home = next((d for d in arguments.config_dirs if Path(d, f"{name}.yaml").exists()), None)
    if home and name == "config":
        _note_differences(Path(home))
    sweep = Sweep(
        arguments.overrides, Composer(name, arguments.config_dirs, home or CONF), arguments.multirun
    )
    if sweep.swept and not sweep.is_multirun:
        raise NeurankError(
            f"{sweep.swept[0]} has several values. Add -m to sweep over them, write [a,b] for a "
            f"list, or quote a value with a comma twice: \"{sweep.swept[0]}='a,b'\""
        )
    if arguments.cfg == "job":
        show_job(sweep, arguments.package, arguments.resolve)
    elif arguments.cfg:
        package = ["--package", arguments.package] if arguments.package else []
        ask_hydra(sweep, ["--cfg", arguments.cfg, *package, *["--resolve"] * arguments.resolve])
    elif arguments.info:
        ask_hydra(sweep, ["--info", arguments.info])
    else:
        origin = Origin.of([word for word in argv if word != "--detach"])
        out = Path(sweep.config(sweep.jobs[0], complete=False).out)
        note_changes(Path(home) if home and is_job(Path(home)) else out, origin)
        try:
            _run(sweep, origin, arguments.detach)
        except StillQueuedError as queued:
            print(queued)


def _note_differences(job: Path) -> None:
    """Say why a rerun may not give the stored job's figures."""
    from neurank.results.store import StoredJob

    try:
        summary = StoredJob.open(job, only=("config.yaml",)).summary
    except FileError as error:
        if error.message.startswith("config.yaml") and (job / "config.yaml").exists():
            log.info(
                "%s has changed since its job ran, so this is another job.", job / "config.yaml"
            )
        return
    if summary.format < FORMAT or summary.versions.get("neurank") != version("neurank"):
        log.info(
            "Another release of neurank stored this job. The rerun uses this release's code and "
            "defaults, so its figures may differ."
        )


def _run(sweep: "Sweep", origin: "Origin", detach: bool) -> None:
    from neurank.report.leaderboard import leaderboard
    from neurank.results.store import StoredJob

    common, ended = set(sweep.jobs[0]).intersection(*sweep.jobs), itertools.count(1)

    def label(outcome: "Outcome") -> str:
        return " ".join(text.lstrip("+") for text in outcome.overrides if text not in common)

    def show(outcome: "Outcome") -> None:
        number = next(ended)
        if len(sweep.jobs) > 1:
            log.info("[%d/%d] %s: %s", number, len(sweep.jobs), label(outcome), outcome.status)
        elif outcome.has_folder:
            verb = "Saved" if outcome.status == "done" else "Skipped, as it is finished:"
            log.info("%s %s", verb, outcome.detail)

    def listing(status: str) -> str:
        reasons: dict[str, list[str]] = {}
        for outcome in outcomes:
            if outcome.status == status:
                reasons.setdefault(outcome.detail, []).append(label(outcome))
        return "\n".join(_entry(reason, labels) for reason, labels in reasons.items())

    outcomes = sweep.run(show, origin, detach)
    folders = dict.fromkeys(outcome.detail for outcome in outcomes if outcome.has_folder)
    if not folders and len({outcome.detail for outcome in outcomes}) == 1:
        raise NeurankError(outcomes[0].detail)
    if text := listing("not applicable"):
        print(f"Not applicable:\n{text}\n")
    if folders:
        print(leaderboard([StoredJob.open(folder) for folder in folders]))
    if text := listing("failed"):
        failures = sum(outcome.status == "failed" for outcome in outcomes)
        raise NeurankError(f"{failures} of {len(outcomes)} jobs failed:\n{text}")
    if not folders:
        raise NeurankError("No job of this sweep applies to the data.")


def _entry(reason: str, labels: Sequence[str], most: int = 8) -> str:
    more = [f"and {len(labels) - most} more"] if len(labels) > most else []
    return "".join(f"  {label}\n" for label in (*labels[:most], *more)) + f"    {reason}"
