"""Time neurank beside a peer, a floor or release 0.1.0, and print a row of the table per case."""

import argparse
import fnmatch
import importlib
import inspect
import os
import tempfile
from pathlib import Path

from bench import HERE, THREAD_VARIABLES, Bench, MissingInputError


def all_cases() -> dict:
    """Every public function of the modules under `cases/`, as `module.function`."""
    names = sorted(file.stem for file in HERE.glob("cases/*.py"))
    modules = {name: importlib.import_module(f"cases.{name}") for name in names}
    return {
        f"{group}.{name}": case
        for group, module in modules.items()
        for name, case in vars(module).items()
        if inspect.isfunction(case) and case.__module__ == module.__name__ and name[0] != "_"
    }


def row(case, bench: Bench) -> str:
    try:
        ours, theirs, against, target = case(bench)
    except MissingInputError as error:
        return f"| | needs {error} | |"
    verdict = f"{target:.2g}{' (missed)' * (ours / theirs > target)}" if target else ""
    return f"{ours:.3g} | {theirs:.3g} | {against} | {ours / theirs:.3g} | {verdict}"


def main() -> None:
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    cases = all_cases()
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"  {name:<32}{case.__doc__}" for name, case in cases.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="*", default=["*"], help="names or globs; by default all")
    parser.add_argument("--data", type=Path, help="a folder that holds mq2008 and yelp_il")
    parser.add_argument("--release", type=Path, help="a checkout of release 0.1.0")
    options = parser.parse_args()
    chosen = [name for pattern in options.cases for name in fnmatch.filter(cases, pattern)]
    if not chosen:
        parser.error("No case has that name. --help lists them.")
    print("| Case | Seconds | Other | Against | Ratio | Target |\n|---|--:|--:|---|--:|--:|")
    for name in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(Path(scratch), options.data, options.release)
            print(f"| `{name}` | {row(cases[name], bench)} |", flush=True)


if __name__ == "__main__":
    main()
