"""Time neurank beside a peer or a floor, and print a row of the table per case."""

import argparse
import fnmatch
import importlib
import inspect
import logging
import os
import tempfile
import warnings
from pathlib import Path

from bench import HERE, THREAD_VARIABLES, Bench, MissingInputError


def cases_of(groups: str) -> dict:
    """The `CASES` and public functions of these modules under `cases/`, as `module.name`."""
    cases = {}
    for group in sorted(file.stem for file in HERE.glob(f"cases/{groups}.py")):
        module = importlib.import_module(f"cases.{group}")
        own = {
            name: case
            for name, case in vars(module).items()
            if inspect.isfunction(case) and case.__module__ == module.__name__ and name[0] != "_"
        }
        cases |= {f"{group}.{name}": c for name, c in (own | getattr(module, "CASES", {})).items()}
    return cases


def row(case, bench: Bench) -> str:
    try:
        ours, theirs, against, target, small = case(bench)
    except MissingInputError as error:
        return f"| | needs {error} | | | |"
    verdict = f"{target:.2g}{' (missed)' * (ours / theirs > target)}" if target else ""
    little = f"{small.ours:.2g} | {small.ours / small.theirs:.3g}" if small else "|"
    return f"{ours:.3g} | {theirs:.3g} | {against} | {ours / theirs:.3g} | {verdict} | {little}"


def main() -> None:
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["*"], help="names or globs; by default all")
    parser.add_argument("--data", type=Path, help="a folder that holds the data sets")
    parser.add_argument("--scale", type=int, default=1, help="a factor on the larger inputs")
    parser.add_argument("--list", action="store_true", help="describe the cases, and run none")
    options, chosen = parser.parse_args(), {}
    for pattern in options.cases:
        cases = cases_of(pattern.partition(".")[0])
        chosen |= {name: cases[name] for name in fnmatch.filter(cases, pattern)}
    if not chosen:
        parser.error("No case has that name. --list shows them.")
    if options.list:
        print("\n".join(f"{name:<36}{case.__doc__ or ''}" for name, case in chosen.items()))
        return
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")  # The peers stop before they converge.
    print("| Case | Seconds | Other | Against | Ratio | Target | Small: seconds | Ratio |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.data, options.scale)
        for name, case in chosen.items():
            print(f"| `{name}` | {row(case, bench)} |", flush=True)


if __name__ == "__main__":
    main()
