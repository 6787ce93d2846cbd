"""`neurank refit`: train what a cross-validation chose on all the data."""

import shlex

from neurank.cli.arguments import override_parser
from neurank.errors import NeurankError

DESCRIPTION = """\
Train a job's configuration, or the members of a result folder's blend, on all the data, with the
rounds and settings that the folds chose. `score`, `suggest` and `export` take the folder `out`.

  neurank refit results out=final
  neurank refit results/JOB out=final
  neurank refit results data.path=with_this_week.parquet out=final

If the result folder has several data sets, add trained_on=NAME."""


def main(argv: list[str]) -> None:
    parser = override_parser("refit", DESCRIPTION, folder="a job folder, or the `out` of a run")
    arguments = parser.parse_intermixed_args(argv)
    own, overrides = {}, []
    for text in arguments.overrides:
        key, _, value = text.partition("=")
        if key in ("out", "trained_on"):
            own[key] = value
        else:
            overrides.append(text)
    if arguments.folder.startswith(("out=", "model=")):
        raise NeurankError("Give the folder first, as in: neurank refit results out=final")
    if not own.get("out"):
        raise NeurankError("out is not set. Add out=FOLDER.")

    from neurank.study.job.refit import refit

    print(refit(arguments.folder, *overrides, config_dirs=arguments.config_dirs, **own))
    out = shlex.quote(own["out"])
    print(f"To score: neurank score model={out}")
    print(f"To export: neurank export {out} --onnx model.onnx")
