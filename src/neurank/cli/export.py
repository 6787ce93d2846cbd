"""`neurank export`: write a job's model in RankLib's format."""

from argparse import ArgumentParser


def main(argv: list[str]) -> None:
    parser = ArgumentParser(
        prog="neurank export",
        description="Write a job's model in the format of RankLib and of the Elasticsearch and "
        "OpenSearch LTR plugins, and print the column behind each feature number.",
    )
    parser.add_argument("job", metavar="JOB", help="a job folder")
    parser.add_argument("--ranklib", required=True, metavar="FILE", help="the file to write")
    parser.add_argument("--fold", type=int, help="one fold, from 1 (default: the mean of all)")
    parser.add_argument(
        "-cd",
        "--config-dir",
        dest="config_dirs",
        action="append",
        default=[],
        metavar="DIR",
        help="a folder with your own config options and modules",
    )
    arguments = parser.parse_args(argv)

    from neurank.io.atomic import whole_file
    from neurank.rankers.ranklib.writing import write_model
    from neurank.study.model import Model
    from neurank.study.outputs import check_output

    out = check_output(arguments.ranklib, [("the job", arguments.job)])
    model = Model.load(arguments.job, arguments.config_dirs)
    with whole_file(out) as draft:
        write_model(model.of_fold(arguments.fold), model.columns, draft, model.numbered)
    if not model.numbered:
        for number, name in enumerate(model.columns, 1):
            print(f"{number}\t{name}")
