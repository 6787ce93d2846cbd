"""`neurank export`: write a model as ONNX, in RankLib's format, or in its library's own."""

import logging
from argparse import ArgumentParser
from pathlib import Path

from neurank.cli.arguments import add_config_dirs
from neurank.errors import UnsupportedError

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    parser = ArgumentParser(
        prog="neurank export",
        description="Write a job's model, a refit or a blend as one ONNX file. Or write a single "
        "ranker in the format of RankLib and of the Elasticsearch and OpenSearch LTR plugins, and "
        "print the column behind each feature number; or its trees in the format of LightGBM, "
        "XGBoost or CatBoost.",
    )
    parser.add_argument("job", metavar="FOLDER", help="a job folder, a refit or a result folder")
    form = parser.add_mutually_exclusive_group(required=True)
    form.add_argument("--onnx", metavar="FILE", help="the ONNX model to write")
    form.add_argument("--ranklib", metavar="FILE", help="the RankLib model to write")
    form.add_argument(
        "--native", metavar="DIR", help="a folder for the library's own file per fold"
    )
    parser.add_argument("--fold", type=int, help="one fold, from 1 (default: the mean of all)")
    parser.add_argument("--trained-on", metavar="NAME", help="one of a result folder's data sets")
    add_config_dirs(parser)
    arguments = parser.parse_args(argv)

    from neurank.io.atomic import whole_file
    from neurank.rankers.ranklib.writing import write_model
    from neurank.results.outputs import check_output
    from neurank.study.model import Model

    inputs = [("model", arguments.job)]
    model = Model.load(arguments.job, arguments.config_dirs, trained_on=arguments.trained_on)
    if arguments.onnx:
        from neurank.study.model.onnx_file import onnx_file

        with whole_file(check_output(arguments.onnx, inputs)) as draft:
            draft.write_bytes(onnx_file(model, arguments.fold))
        log.info("Wrote %s, whose input has %d columns.", arguments.onnx, len(model.columns))
        if model.computes_features:
            log.info("The file computes no features. In Python, model.matrix(data) gives them.")
        return
    if not isinstance(model, Model):
        raise UnsupportedError(
            "A blend is no single ranker. Give one of its job folders, or use --onnx."
        )
    if model.learned:
        raise UnsupportedError(
            "The model reads learned features, which no exported format computes. "
            "Use neurank score, or train again without them."
        )
    if arguments.native:
        from neurank.rankers.native import native_files

        folds = dict(enumerate(model.of_fold(arguments.fold), arguments.fold or 1))
        files = native_files(folds, model.columns, model.numbered)
        for out in [check_output(Path(arguments.native, name), inputs) for name in files]:
            with whole_file(out) as draft:
                draft.write_bytes(files[out.name])
            print(out)
        return
    out = check_output(arguments.ranklib, inputs)
    with whole_file(out) as draft:
        rankers, sample = model.of_fold(arguments.fold), model.training_sample(arguments.fold)
        shift = write_model(rankers, model.columns, draft, model.numbered, sample)
    if shift is None:
        log.info(
            "A linear model can give negative scores, which Elasticsearch and OpenSearch do not "
            "allow. For them, raise the intercept (the number after '0:') until no score is "
            "below 0, or export trees."
        )
    elif shift:
        log.info("Every score is raised by %.6g, so that none is negative.", shift)
    if not model.numbered:
        for number, name in enumerate(model.columns, 1):
            print(f"{number}\t{name}")
