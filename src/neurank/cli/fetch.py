"""Download and prepare a real collection."""

import argparse
import shlex

TERMS = (
    "The judgements are by TREC's assessors (NIST), the venue attributes by student teams at "
    "Siena College.\nNo licence is stated: use them for research only."
)


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="neurank fetch", description=__doc__, epilog=TERMS)
    parser.add_argument("collection", choices=["trec2015"], help="the collection to fetch")
    parser.add_argument(
        "--to", metavar="DIR", help="a new or empty folder (default: where data=trec2015 looks)"
    )
    parser.add_argument("--mirror", metavar="URL", help="a served copy of a fetched folder")
    args = parser.parse_args(argv)

    from neurank.data.trec import TREC2015
    from neurank.data.trec.fetch import fetch_trec2015

    folder = fetch_trec2015(args.to or TREC2015, args.mirror)
    override = " " + shlex.quote(f"data.path={folder}") if args.to else ""
    print(f"TREC 2015 is in {folder}.\n{TERMS}\nNext: neurank run data=trec2015{override}")
