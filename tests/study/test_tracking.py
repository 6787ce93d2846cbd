import os

import numpy as np
import polars as pl
import pytest
from pytorch_lightning.loggers import CSVLogger

from neurank.rankers.curves import log_metrics, section
from neurank.study import loggers
from neurank.study.job import tracking
from neurank.study.job.running import run
from neurank.study.job.tracking import tracked


@pytest.fixture
def job(tmp_path):
    """Runs a small job in tmp_path/out."""
    rng = np.random.default_rng(0)
    rows = [(n // 6, *rng.random(2)) for n in range(120)]
    lines = [f"{int(a > 0.5)} qid:{query} 1:{a:.3f} 2:{b:.3f}\n" for query, a, b in rows]
    (tmp_path / "lists.txt").write_text("".join(lines))
    data = ("data=letor", f"data.path={tmp_path}/lists.txt", "split.folds=3", f"out={tmp_path}/out")
    return lambda *overrides: run(*data, "ranker=mart", "ranker.num_iterations=4", *overrides)


def from_csv(out, job, name):
    return pl.read_csv(out / ".csv" / f"{job}.csv").filter(name=name)["value"].to_list()


def from_tensorboard(out, job, name):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(out / ".tensorboard" / job), {"scalars": 0})
    return [event.value for event in events.Reload().Scalars(name)]


def mlflow_client(out):
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{out}/.mlflow/mlflow.db")


def mlflow_run(out):
    client = mlflow_client(out)
    (only,) = client.search_runs([client.get_experiment_by_name("lists.txt").experiment_id])
    return only


def from_mlflow(out, job, name):
    history = mlflow_client(out).get_metric_history(mlflow_run(out).info.run_id, name)
    return [point.value for point in sorted(history, key=lambda point: point.step)]


every_logger = pytest.mark.parametrize(
    ("option", "kind", "read"),
    [
        ("csv", loggers.Csv, from_csv),
        ("tensorboard", loggers.TensorBoard, from_tensorboard),
        ("mlflow", loggers.MLflow, from_mlflow),
    ],
)


@every_logger
def test_a_logger_added_to_a_finished_job_holds_it_once(job, tmp_path, option, kind, read):
    stored = job("logger=none")
    for _ in range(2):
        assert job(f"logger={option}").path == stored.path
    curve = stored.curves.filter(fold=2, curve="validation")["value"].to_list()
    assert read(tmp_path / "out", stored.path.name, "fold2/validation") == pytest.approx(curve)


@every_logger
def test_curves_show_during_training_and_a_resumed_job_goes_on(
    tmp_path, monkeypatch, option, kind, read
):
    monkeypatch.setattr(tracking, "WORK_PER_WRITE", 0)

    def train_and_be_cut_off(curve):
        logger = kind(tmp_path / f".{option}")
        with tracked(logger, tmp_path / "job", {"data.name": "lists.txt"}), section("fold1"):
            for step, value in enumerate(curve, 1):
                log_metrics({"loss": value}, step)
            assert read(tmp_path, "job", "fold1/loss") == pytest.approx(curve)
            raise KeyboardInterrupt

    for curve in ([0.9, 0.7], [0.9, 0.7, 0.6]):
        with pytest.raises(KeyboardInterrupt):
            train_and_be_cut_off(curve)


def test_a_neural_jobs_folds_trials_and_callbacks_reach_the_logger(job, tmp_path):
    given = ("data=letor", f"data.path={tmp_path}/lists.txt", f"out={tmp_path}/out")
    stored = run(
        *given, "split.folds=3", "trainer.max_epochs=2", "callbacks=lr_monitor", "tune.trials=1"
    )
    for name in ("fold3/trial1/lr-AdamW", "fold3/trial1/loss", "fold3/loss"):
        assert len(from_csv(tmp_path / "out", stored.path.name, name)) == 2


def test_a_csv_file_that_was_cut_off_is_mended(job, tmp_path):
    stored = job()
    path = tmp_path / "out/.csv" / f"{stored.path.name}.csv"
    whole = path.read_bytes()
    path.write_bytes(whole[:-5])
    job()
    assert pl.read_csv(path).equals(pl.read_csv(whole))


def test_mlflow_gets_settings_and_figures_and_its_failure_fails_no_job(job, tmp_path, caplog):
    stored = job("logger=mlflow")
    logged = mlflow_run(tmp_path / "out")
    assert (
        logged.data.metrics["test/ndcg_at_5"] == stored.queries.filter(part="test")["ndcg@5"].mean()
    )
    assert (logged.data.params["ranker"], logged.info.status) == ("mart", "FINISHED")
    mlflow_client(tmp_path / "out").delete_experiment(logged.info.experiment_id)
    assert job("logger=mlflow", "seed=1").path.is_dir()
    assert "The MLflow logger failed" in caplog.text


def test_any_lightning_logger_serves(job, tmp_path):
    stored = job()
    for _ in range(2):
        with tracked(CSVLogger(tmp_path, "own"), stored.path, {"data.name": "lists.txt"}):
            pass
    (table,) = map(pl.read_csv, tmp_path.glob("own/*/metrics.csv"))
    assert table["fold1/validation"].drop_nulls().len() == 4


def test_wandb_holds_one_offline_run_per_job(job, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    own = dict.fromkeys(("CONFIG_DIR", "CACHE_DIR", "DATA_DIR"), str(tmp_path / "home"))
    quiet = {"MODE": "offline", "ERROR_REPORTING": "false", "X_DISABLE_STATS": "true"}
    for name, value in (own | quiet | {"X_DISABLE_META": "true", "CONSOLE": "off"}).items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    import wandb

    try:
        for seed in (0, 0, 1):
            job("logger=wandb", "logger.offline=true", f"seed={seed}")
    finally:
        wandb.teardown()
    runs = [path.read_bytes() for path in tmp_path.glob("out/.wandb/wandb/offline-*/*.wandb")]
    assert len(runs) == 2
    assert all(b"fold3/validation" in held and b"test/ndcg@5" in held for held in runs)
