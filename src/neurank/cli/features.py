"""`neurank features`: write the feature matrix as a LETOR file."""

from neurank.cli.arguments import override_parser

DESCRIPTION = """\
Write the feature matrix as a LETOR file, and print each column's number and name.

  neurank features data=trec2015 features=full out=trec2015.txt"""


def main(argv: list[str]) -> None:
    arguments = override_parser("features", DESCRIPTION).parse_intermixed_args(argv)

    from neurank.data.letor import write_letor
    from neurank.io.atomic import whole_file
    from neurank.results.outputs import output_file
    from neurank.study.config.build import load_data
    from neurank.study.config.composer import compose
    from neurank.study.config.ineffective_overrides import refuse_unused
    from neurank.study.config.schema import DataConfig
    from neurank.study.job.inputs import Inputs

    config = compose(arguments.overrides, DataConfig, arguments.config_dirs)
    refuse_unused([(config, arguments.overrides)], arguments.overrides)
    out, inputs = output_file(config.as_dict(), arguments.config_dirs), Inputs(load_data(config))
    data = inputs.matrix(config, inputs.features(config))
    with whole_file(out) as draft:
        write_letor(data, draft)
    for number, name in enumerate(data.columns, 1):
        print(f"{number}\t{name}")
