"""`neurank jobs`: list the jobs of a result folder, compare two, or remove some."""

import logging
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path

from neurank.errors import FileError, NeurankError, listing

DESCRIPTION = """\
List the jobs of a result folder, show what differs between two, or remove some.

  neurank jobs results
  neurank jobs results --diff 3f9a 'linear seed=1'
  neurank jobs results --remove 3f9a lambdamart
  neurank jobs results --remove-superseded

A JOB is the start of its hash, its folder, or words that fit its data and settings."""

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = ArgumentParser(
        prog="neurank jobs",
        description=DESCRIPTION,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("folder", metavar="DIR", type=Path, help="the `out` of one or more runs")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--diff", metavar="JOB", nargs=2, help="show what differs between two jobs")
    add("--remove", metavar="JOB", nargs="+", help="remove all jobs that fit, after asking")
    add("--remove-superseded", action="store_true", help="remove those, after asking")
    parser.add_argument("--yes", action="store_true", help="remove without asking")
    arguments = parser.parse_args(argv)

    from neurank.report.job_list import differences, found, listed, only
    from neurank.results.store import StoredJob, read_jobs
    from neurank.results.superseded import up_to_date, with_distinct_names

    stored, damaged = read_jobs(arguments.folder)
    if not stored and not damaged:
        raise FileError(arguments.folder, "holds no job. Give the `out` of a `neurank run`.")
    jobs = with_distinct_names(stored)
    superseded = up_to_date(jobs)[1]

    if arguments.diff:
        first, second = (only(words, jobs, superseded, damaged) for words in arguments.diff)
        print(differences(StoredJob.open(first), StoredJob.open(second)))
    elif arguments.remove or arguments.remove_superseded:
        named = {path for words in arguments.remove or () for path in found(words, jobs, damaged)}
        chosen = named or set(superseded)
        if not chosen:
            log.info("No job is superseded.")
            return
        print(
            listed(
                [job for job in jobs if job.path in chosen],
                superseded,
                {path: why for path, why in damaged.items() if path in chosen},
            )
        )
        current = up_to_date([job for job in jobs if job.path not in chosen])[0]
        if revived := [job.path.name for job in current if job.path in superseded]:
            print(f"These superseded jobs will count again: {listing(revived, 6)}.")
        _remove(sorted(chosen), arguments.yes)
    else:
        print(listed(jobs, superseded, damaged))


def _remove(folders: Sequence[Path], agreed: bool) -> None:
    from neurank.report.render.sentences import counted
    from neurank.results.removal import remove_job

    count = counted(len(folders), "job")
    try:
        agreed = agreed or input(f"Remove {count}? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        raise NeurankError("There was no answer, so nothing was removed. Add --yes.") from None
    if not agreed:
        log.info("Nothing was removed.")
        return
    for folder in folders:
        remove_job(folder)
        if folder.exists():
            log.info("%s stays, as it holds files of your own.", folder)
    log.info("Removed %s.", count)
