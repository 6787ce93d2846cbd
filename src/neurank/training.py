"""What every use of Lightning shares: a quiet Trainer that leaves the process as it was."""

import itertools
import logging
import signal
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from pytorch_lightning.utilities.seed import isolate_rng
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from neurank.errors import NeurankError
from neurank.interrupts import interruptible
from neurank.progress import track


@contextmanager
def contained() -> Iterator[None]:
    """The block in which to make and run a Trainer, which needs `Housekeeping` as a callback."""
    with _quiet(), _torch_flags_kept(), _explained(), interruptible():
        yield


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch on every device, and afterwards give the caller its random state back."""
    with isolate_rng():
        torch.manual_seed(seed)
        yield


class Housekeeping(Callback):
    """Counts epochs, and gives SIGTERM back to its owner, as Lightning would exit with status 0.

    The bar goes when its iterator is dropped, however training ends.
    """

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        if threading.current_thread() is threading.main_thread() and self.handler is not None:
            signal.signal(signal.SIGTERM, self.handler)
            if trainer.received_sigterm:
                signal.raise_signal(signal.SIGTERM)
        most = trainer.max_epochs or -1
        epochs = range(most) if most > 0 else itertools.count()
        self.epochs = iter(epochs) if trainer.progress_bar_callback else track(epochs, "Epochs")

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        next(self.epochs)

    def on_fit_end(self, *_: object) -> None:
        self.epochs = iter(())

    def on_exception(self, *_: object) -> None:
        self.on_fit_end()


@contextmanager
def _explained() -> Iterator[None]:
    """Shorten Lightning's refusals. An error in the user's own code keeps its traceback."""
    try:
        yield
    except (MisconfigurationException, RuntimeError, ValueError, TypeError, ImportError) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if not frame.f_globals["__name__"].startswith(("pytorch_lightning.", "lightning_fabric.")):
            raise
        raise NeurankError(f"Lightning refused: {' '.join(str(error).split())}") from error


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide Lightning's announcements and tips, which would be repeated for every fold."""
    names = ("utilities.rank_zero", "accelerators")
    with warnings.catch_warnings(), ExitStack() as undo:
        for category in (PossibleUserWarning, DeprecationWarning, FutureWarning):
            warnings.filterwarnings("ignore", "", category, "pytorch_lightning|lightning_fabric")
        warnings.filterwarnings("ignore", "Total length of")  # No query prefers any order.
        for parts in itertools.product(("pytorch_lightning", "lightning_fabric"), names):
            announcer = logging.getLogger(".".join(parts))
            undo.callback(announcer.setLevel, announcer.level)
            announcer.setLevel(logging.WARNING)
        yield


@contextmanager
def _torch_flags_kept() -> Iterator[None]:
    """`deterministic` and `benchmark` set flags of the process, which the next job would get."""
    deterministic = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    benchmark = torch.backends.cudnn.benchmark
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(deterministic, warn_only=warn_only)
        torch.backends.cudnn.benchmark = benchmark
