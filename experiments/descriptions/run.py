"""How well the description trees choose, on model-labelled texts and against people's ratings."""

import argparse
import shutil
from pathlib import Path

import polars as pl
from scipy import stats

from neurank.data.trec.profiles2014 import read_trec2014
from neurank.suggest.descriptions.grammar import PROGRAM
from neurank.suggest.descriptions.groups import group_of
from neurank.suggest.descriptions.text_features import FEATURES, PAPER
from neurank.suggest.descriptions.training import Training, read_labelled
from neurank.suggest.descriptions.trees import DescriptionTrees
from neurank.suggest.venue import look_up

LABELLED = Path(__file__).with_name("labelled.csv")


def cross_validation(repeats: int) -> None:
    labelled = read_labelled(LABELLED)
    default, paper = ([f for f in names if f != "grammatical"] for names in (FEATURES, PAPER))
    first_batch = labelled.filter(pl.read_csv(LABELLED)["batch"] == 1)
    setups = {"default features": (labelled, default), "paper's, less grammar": (labelled, paper)}
    if shutil.which(PROGRAM):
        setups["paper's features"] = labelled, PAPER
    setups["default, first batch only"] = first_batch, default
    print("Share of venues for which a best text is picked (mean label of the pick)")
    for name, (texts, features) in setups.items():
        training = Training(labelled=texts, features=features)
        picks = pl.concat(training.cross_validate(seed) for seed in range(repeats))
        means = picks.drop("venue").group_by("method", maintain_order=True).mean()
        cells = (f"{method} {hit:.3f} ({label:+.2f})" for method, hit, label in means.rows())
        print(f"{name:<27}{len(texts):>4} texts  " + "  ".join(cells))


def correlation(folder: Path) -> None:
    ratings = pl.concat(pl.read_csv(path) for path in sorted(folder.glob("profiles*.csv")))
    gaps = (
        ratings.filter(pl.min_horizontal("description", "website") >= 0)
        .group_by(pl.col("attraction_id").cast(pl.String))
        .agg(gap=(pl.col("description") - pl.col("website")).mean())
        .sort("attraction_id")
    )
    known = look_up(read_trec2014(folder).collections[0], gaps["attraction_id"])
    venues = [known[venue] for venue in gaps["attraction_id"]]
    texts, names = [venue.description for venue in venues], [venue.name for venue in venues]
    groups = [group_of(venue.categories, venue.name) for venue in venues]
    scores = DescriptionTrees.load().score(texts, names, groups)
    print(f"\nAgainst the mean description-minus-website rating of {len(venues)} venues")
    for name, values in {"default trees": scores, "length": list(map(len, texts))}.items():
        rank, linear = stats.spearmanr(values, gaps["gap"]), stats.pearsonr(values, gaps["gap"])
        low, high = linear.confidence_interval()
        print(
            f"{name:<15}Spearman {rank.statistic:+.2f} (p {rank.pvalue:.3f})  "
            f"Pearson {linear.statistic:+.2f} (95% {low:+.2f} to {high:+.2f})"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trec2014", type=Path, help="the folder of TREC 2014's profiles")
    parser.add_argument("--repeats", type=int, default=10, help="seeds of the cross-validation")
    arguments = parser.parse_args()
    cross_validation(arguments.repeats)
    if arguments.trec2014:
        correlation(arguments.trec2014)
