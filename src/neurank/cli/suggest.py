"""`neurank suggest`: suggest places, with descriptions."""

import logging

from neurank.cli.arguments import override_parser

DESCRIPTION = """\
Rank places with a saved model, and give each a title, a description and a URL.

  neurank suggest model=results/JOB data=trec2015 format=trec2015 out=responses.jsonl
  neurank suggest model=results data=tables data.path=santa-fe profile=me.csv top=10

format is table, trec2014 or trec2015. The first two read the places' websites and Wikipedia;
fetch=false keeps to the data's own text. docs/reference/commands.md has the other settings."""

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    arguments = override_parser("suggest", DESCRIPTION).parse_intermixed_args(argv)

    from neurank.io.atomic import whole_file
    from neurank.results.outputs import output_file
    from neurank.study.config.composer import compose
    from neurank.study.model import Model
    from neurank.suggest.config import SuggestConfig, refuse_unused
    from neurank.suggest.extra import require_extra
    from neurank.suggest.pipeline import answer_requests

    config = compose(arguments.overrides, SuggestConfig, arguments.config_dirs)
    refuse_unused(config, arguments.overrides)
    if config.format != "trec2015":
        require_extra()
    out = None if config.out is None else output_file(config.as_dict(), arguments.config_dirs)
    model = Model.load(
        config.model, arguments.config_dirs, arguments.overrides, config.trained_on, config.baseline
    )
    answers, text = answer_requests(model, config)
    if out is None:
        print(text, end="")
        return
    with whole_file(out) as draft:
        draft.write_text(text, encoding="utf-8")
    log.info("Answered %s request%s in %s", f"{len(answers):,}", "s" * (len(answers) != 1), out)
