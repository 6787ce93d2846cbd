"""`neurank features`: write the feature matrix as a LETOR file."""

from neurank.cli.arguments import override_parser

DESCRIPTION = """\
Write the feature matrix as a LETOR file, and print each column's number and name.

  neurank features data=trec2015 features=full out=trec2015.txt"""


def main(argv: list[str]) -> None:
    arguments = override_parser("features", DESCRIPTION).parse_intermixed_args(argv)

    from neurank.data.letor import write_letor
    from neurank.io.atomic import whole_file
    from neurank.study.config import compose
    from neurank.study.inputs import Inputs, load_data, output_file

    config = compose(arguments.overrides, "matrix", arguments.config_dirs)
    out, inputs = output_file(config), Inputs(load_data(config))
    data = inputs.matrix(config, inputs.features(config))
    with whole_file(out) as draft:
        write_letor(data, draft)
    for number, name in enumerate(data.columns, 1):
        print(f"{number}\t{name}")
