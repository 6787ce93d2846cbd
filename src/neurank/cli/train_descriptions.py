"""`neurank train-descriptions`: train the trees that choose descriptions."""

from neurank.cli.arguments import override_parser
from neurank.suggest.extra import require_extra

DESCRIPTION = """\
Train a regression tree for each group of categories on your labelled descriptions: a table of
venue, categories, text and label (-1 unsatisfying, 0 mediocre, 1 satisfying).

  neurank train-descriptions path=labelled.csv out=trees.json
  neurank suggest model=results/JOB trees=trees.json

grammar=true adds the feature that needs link-grammar. tree.max_depth= and tree.min_leaf= shape
the trees."""


def main(argv: list[str]) -> None:
    arguments = override_parser("train-descriptions", DESCRIPTION).parse_intermixed_args(argv)
    require_extra()

    from neurank.results.outputs import output_file
    from neurank.study.config.composer import compose
    from neurank.suggest.config import TrainingConfig
    from neurank.suggest.descriptions.text_features import FEATURES
    from neurank.suggest.descriptions.training import Training, picks_table, read_labelled

    config = compose(arguments.overrides, TrainingConfig, arguments.config_dirs)
    out = output_file(config.as_dict(), arguments.config_dirs)
    features = [name for name in FEATURES if name != "grammatical" or config.grammar]
    labelled = read_labelled(config.path, config.encoding)
    training = Training(labelled=labelled, features=features, **vars(config.tree))
    trees = training.fit()
    trees.save(out)
    print(f"Trained on {len(labelled):,} texts. The trees use: {', '.join(trees.features)}.")
    if len(picks := training.cross_validate()):
        print(f"\n{picks_table(picks)}")
