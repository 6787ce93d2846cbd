"""The arguments of the commands that take Hydra overrides."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter


def override_parser(command: str, description: str, folder: str = "") -> ArgumentParser:
    """A parser of `overrides` and `config_dirs`. Use its `parse_intermixed_args`.

    `folder` describes a first argument, if the command takes one.
    """
    parser = ArgumentParser(
        prog=f"neurank {command}",
        description=description,
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    if folder:
        parser.add_argument("folder", metavar="FOLDER", help=folder)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    add_config_dirs(parser)
    return parser


def add_config_dirs(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-cd",
        "--config-dir",
        dest="config_dirs",
        action="append",
        default=[],
        metavar="DIR",
        help="a folder with your own config options and modules",
    )
