"""`neurank score`: rank new data with a saved model."""

import logging
import re
from pathlib import Path

from neurank.cli.arguments import override_parser
from neurank.errors import NeurankError

DESCRIPTION = """\
Rank data, labelled or not, with a result folder's blend, a job folder or a RankLib model file.
Writes a TREC run.

  neurank score model=results data=trec data.path=new_requests out=run.txt
  neurank score model=results/JOB data=trec data.path=new_requests out=run.txt
  neurank score model=results data=text data.path=nfcorpus data.queries=new.tsv out=run.txt
  neurank score model=lambdamart.model data=letor data.path=test.txt out=run.txt

Scores are the mean over the folds; fold=N picks one, from 1."""

log = logging.getLogger(__name__)


def main(argv: list[str]) -> None:
    arguments = override_parser("score", DESCRIPTION).parse_intermixed_args(argv)

    import numpy as np
    import polars as pl

    from neurank.data.collection import VenueData
    from neurank.data.formats.trec_files import TRAINED_TAG, write_run
    from neurank.data.missing_queries import NO_CANDIDATE
    from neurank.evaluation.runs import ranked
    from neurank.io.atomic import whole_file
    from neurank.results.outputs import output_file
    from neurank.study.config.build import load_data
    from neurank.study.config.composer import compose
    from neurank.study.config.schema import ScoreConfig
    from neurank.study.job.inputs import Inputs, joined
    from neurank.study.model import Model
    from neurank.study.model.training_rows import sampled_queries

    config = compose(arguments.overrides, ScoreConfig, arguments.config_dirs)
    out = output_file(config.as_dict(), arguments.config_dirs)
    if Path(config.model).is_file():
        from neurank.rankers.ranklib.reading import read_model

        if config.fold is not None:
            raise NeurankError("A RankLib model has no folds. Leave out fold=.")
        if config.trained_on is not None:
            raise NeurankError("trained_on chooses among a result folder's jobs. Leave it out.")
        if config.baseline is not None:
            raise NeurankError("A RankLib model has no baselines. Leave out baseline=.")
        keys = (re.split("[.=]", text.lstrip("+~"))[0] for text in arguments.overrides)
        if idle := [key for key in keys if key in config.checked_by_model]:
            raise NeurankError(f"{idle[0]} cannot change a trained model. Leave it out.")
        ranklib, inputs = read_model(config.model), Inputs(load_data(config, ()))
        loaded, features, sample = inputs.data, inputs.features(config), ranklib.trained
        data = inputs.matrix(config, features)
        scores = ranklib.predict(data)
        trained = sampled_queries(sample, data) if sample else data.queries.clear()
    else:
        model = Model.load(
            config.model,
            arguments.config_dirs,
            arguments.overrides,
            config.trained_on,
            config.baseline,
        )
        kinds = model.column_kinds
        loaded = load_data(config, kinds)
        data = joined(model.matrix(loaded, config.fold), config, kinds)
        scores = model.predict(data, config.fold)
        trained = model.trained_queries(data, config.fold)
    run = data.ids().with_columns(score=scores)[np.argsort(data.positions)]
    run = ranked(run.filter(pl.col("document") != NO_CANDIDATE), config.convention)
    if isinstance(loaded, VenueData) and loaded.catalogue:  # A blend ranks all members' candidates.
        run = run.filter(pl.int_range(pl.len()).over("query") < loaded.catalogue.depth)
    seen = pl.col("query").is_in(trained.implode())
    tag = pl.when(seen).then(pl.lit(TRAINED_TAG)).otherwise(pl.lit("neurank"))
    with whole_file(out) as draft:
        write_run(run.with_columns(tag=tag), draft)
    is_simulated = config.options["data"] in ("demo", "simulated_clicks")
    noun = "query" if len(data) == 1 else "queries"
    kind = f"simulated {noun}" if is_simulated else noun
    log.info("Ranked %s %s into %s", f"{len(data):,}", kind, out)
    if len(trained):
        log.warning(
            "The model was trained on %s of them, whose lines are tagged %s. "
            "For figures on those, use a job's run.txt or the report.",
            f"{len(trained):,}",
            TRAINED_TAG,
        )
