"""Run Lightning's Trainer with the user's arguments, and leave the process as it was.

The last weights are always validated and compete, unless `limit_val_batches=0`. That setting
affects only stopping: a job's figures cover all queries.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import (
    Checkpoint,
    ModelCheckpoint,
    ModelPruning,
    ModelSummary,
    ProgressBar,
    StochasticWeightAveraging,
)
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment
from pytorch_lightning.strategies import SingleDeviceStrategy

from neurank.errors import NeurankError, unknown
from neurank.rankers.curves import Destination, destination, log_metrics
from neurank.rankers.neural.callbacks import BestEpoch, LearningCurves, WeightAverage
from neurank.rankers.neural.data import RankingData
from neurank.rankers.neural.devices import LocalDDP, Place, on_devices
from neurank.rankers.neural.module import RankingModule
from neurank.settings import Amount, Count, Means, Setting, Whole, declared
from neurank.training import Housekeeping, contained

log = logging.getLogger(__name__)

ON_DEVICE = {"devices", "precision", "strategy"}
"""The Trainer's arguments that may be meant for a GPU."""
GPU_STEP = 10**8
"""With fewer rows times weights in a step, a core is done before a GPU's kernels are launched."""
UNAVAILABLE = {
    "num_nodes": "a fit runs on one machine. To use several, run jobs side by side",
    "use_distributed_sampler": "the devices divide each batch among them already",
    "limit_test_batches": "the Trainer only fits, and every test query is scored",
    "limit_predict_batches": "the Trainer only fits, and every test query is scored",
    "inference_mode": "the Trainer only fits",
    "reload_dataloaders_every_n_epochs": "every epoch draws new batches already",
    "model_registry": "models are saved in the job's folder",
    "barebones": "its extras are off already, unless you turn them on",
}
"""The Trainer's arguments that can only keep their defaults, and why."""
RANGES = {
    "accumulate_grad_batches": Count,
    "check_val_every_n_epoch": Count | None,
    "gradient_clip_val": Amount | None,
    "log_every_n_steps": Whole | None,
    "min_epochs": Whole | None,
    "min_steps": Whole | None,
    "num_sanity_val_steps": Annotated[int, Field(ge=-1), Means("a whole number from -1 up")] | None,
    "precision": Any,  # Lightning's own message lists the choices.
}
"""Types in place of Lightning's, where it would ignore a wrong value or fail obscurely."""


def run_trainer(
    module: RankingModule,
    data: RankingData,
    best: BestEpoch,
    penalties: Sequence[Callback],
    arguments: Mapping[str, Any],
    callbacks: Sequence[Any],
    from_epoch_0: bool,
) -> dict[str, list[float]]:
    """Fit in this process, with replicas for further devices, whatever a cluster's variables say.

    With `from_epoch_0`, the weights that training starts from compete with those of each epoch.

    Returns:
        The learning curves. The weights to keep are in `best`.
    """
    _check(arguments, callbacks)
    batches = len(data.train_lists)
    curves = LearningCurves(best, batches)
    ours = [*penalties, WeightAverage(module.ensemble), best, curves]
    may_log_steps = bool(callbacks) or type(module) is not RankingModule
    arguments = {**arguments, "accelerator": _accelerator(arguments, module, data)}
    to = replace(destination(), receive=None)

    def prepare(place: Place | None = None) -> Callable[[], Trainer]:
        with contained():
            trainer = _trainer(arguments, [*ours, *callbacks], may_log_steps, to, place)
        return partial(_fit, trainer, module, data, best, from_epoch_0)

    with closing(data):
        devices = _device_count(arguments)
        trainer = on_devices(prepare, devices) if devices > 1 else prepare()()
    only_epoch_0 = from_epoch_0 and trainer.max_epochs == 0
    if batches and not trainer.global_step and not only_epoch_0:
        raise NeurankError("The trainer's limits left no training step. Raise them.")
    best.keep_last_if_unchosen()
    if arguments.get("profiler"):
        log.info("The profiler's report is in %s.", trainer.profiler.dirpath)  # type: ignore[attr-defined]
    for callback in trainer.checkpoint_callbacks:
        if isinstance(callback, ModelCheckpoint):
            log.info("Checkpoints are in %s.", callback.dirpath)
    return curves.curves


def _fit(
    trainer: Trainer, module: RankingModule, data: RankingData, best: BestEpoch, from_epoch_0: bool
) -> Trainer:
    with contained():
        if from_epoch_0 and trainer.limit_val_batches:
            trainer.validate(module, datamodule=data, verbose=False)
        trainer.fit(module, datamodule=data)
        if trainer.enable_validation and best.validated_step < trainer.global_step:
            # Training ended between two validations, and its last weights compete too.
            trainer.validate(module, datamodule=data, verbose=False)
    return trainer


def _device_count(arguments: Mapping[str, Any]) -> int:
    """As Lightning reads `devices`, except that auto means one."""
    if arguments.get("devices") in (None, "auto", 1):
        return 1
    with contained():
        return Trainer(
            accelerator=arguments["accelerator"],
            devices=arguments["devices"],
            plugins=LightningEnvironment(),
            barebones=True,
        ).num_devices


def _accelerator(arguments: Mapping[str, Any], module: RankingModule, data: RankingData) -> Any:
    """The Trainer's accelerator, which is the CPU if the choice is free and the steps are small."""
    free = arguments["accelerator"] == "auto" and not arguments.keys() & ON_DEVICE
    lists = data.train_lists
    rows_per_step = lists.lengths[lists.queries].sum() / max(len(lists), 1)
    weights = sum(part.numel() for part in module.parameters())
    return "cpu" if free and rows_per_step * weights < GPU_STEP else arguments["accelerator"]


def _check(arguments: Mapping[str, Any], callbacks: Sequence[Any]) -> None:
    known = declared(Trainer)
    for name, value in arguments.items():
        if name not in known:
            raise unknown("setting", f"trainer.{name}", (f"trainer.{key}" for key in known))
        if name in UNAVAILABLE and value != known[name].default:
            raise NeurankError(f"trainer.{name} cannot be set: {UNAVAILABLE[name]}.")
        setting = Setting(RANGES[name], known[name].default) if name in RANGES else known[name]
        setting.check(f"trainer.{name}", value)
    if 0 <= arguments["max_epochs"] < (arguments.get("min_epochs") or 0):
        raise NeurankError(f"trainer.min_epochs is above max_epochs={arguments['max_epochs']}.")
    for callback in callbacks:
        if isinstance(callback, StochasticWeightAveraging):
            raise NeurankError("Remove StochasticWeightAveraging: weights are averaged already.")
        if isinstance(callback, ModelPruning):
            raise NeurankError("Remove ModelPruning: a saved model has no place for its masks.")
        if not isinstance(callback, Callback):
            raise NeurankError(
                f"A callback must be a pytorch_lightning.Callback, not {callback!r}. "
                "In a config, give it a _target_."
            )


def _trainer(
    arguments: Mapping[str, Any],
    callbacks: Sequence[Callback],
    may_log_steps: bool,
    to: Destination,
    place: Place | None,
) -> Trainer:
    def has(kind: type) -> bool:
        return any(isinstance(callback, kind) for callback in callbacks)

    for callback in callbacks:
        if isinstance(callback, ModelCheckpoint) and callback.dirpath:
            callback.dirpath = str(Path(callback.dirpath, to.job, *to.sections))
    given = {name: value for name, value in arguments.items() if value is not None}
    plugins, logger = as_list(given.get("plugins")), given.get("logger", True)
    if not place and not any(isinstance(plugin, ClusterEnvironment) for plugin in plugins):
        plugins.append(LightningEnvironment())
    defaults: dict[str, Any] = {
        "enable_checkpointing": has(Checkpoint),
        "enable_progress_bar": has(ProgressBar),
        "enable_model_summary": has(ModelSummary),
        "num_sanity_val_steps": 0,
        "log_every_n_steps": int(may_log_steps),  # A small collection has four steps an epoch.
    }
    merged: dict[str, Any] = {
        "devices": 1 if given.get("devices", "auto") == "auto" else given["devices"],
        "plugins": plugins,
        "use_distributed_sampler": False,
        "callbacks": [Housekeeping(), *callbacks],
        "logger": logger and [*as_list(None if logger is True else logger), _JobLogger()],
        # Never the working directory: under Slurm, Lightning resumes from any checkpoint there.
        "default_root_dir": Path(given.get("default_root_dir", to.root), to.job, *to.sections),
    }
    is_ours = given.get("strategy", "auto") in ("auto", "ddp")
    if is_ours:
        merged["strategy"] = LocalDDP(place) if place else "auto"
    trainer = Trainer(**defaults | dict(arguments) | merged)
    if not is_ours and (place or not isinstance(trainer.strategy, SingleDeviceStrategy)):
        raise NeurankError("Leave trainer.strategy unset: trainer.devices=N trains by DDP.")
    if given.get("profiler"):
        profiler = trainer.profiler  # type: ignore[attr-defined]
        profiler.dirpath = profiler.dirpath or trainer.default_root_dir
        profiler.filename = profiler.filename or "profile"
    return trainer


def as_list(value: Any) -> list[Any]:
    """One object, a sequence of them or a config group's named ones, without any None."""
    if isinstance(value, Mapping):
        value = list(value.values())
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if item is not None]


class _JobLogger(Logger):
    """Passes what is logged to the job's logger, which outlives any one fold's Trainer."""

    name = version = ""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        log_metrics(metrics, step or 0)

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The job logs its settings itself."""
