"""One fit on several devices of one machine, through Lightning's DDP.

The calling process is rank 0, and keeps the results. Each further device gets a replica: a new
process, never a fork, that runs a copy of the same fit. Lightning's own launchers would run the
whole command again, or leave the callbacks' state behind in their processes.
"""

import atexit
import gc
import inspect
import io
import os
import pickle
import socket
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import cloudpickle
import numpy as np
import torch
import torch.distributed as distributed
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from neurank import progress
from neurank.cost import add_time_elsewhere
from neurank.data.ranking_set import RankingSet
from neurank.errors import NeurankError
from neurank.io.atomic import needing_room
from neurank.io.mapped import mapped_copy
from neurank.io.spill import spill_folder
from neurank.machine import end_with, environment
from neurank.threads import torch_threads

T = TypeVar("T")

ALIGNMENT = 64
DIED = "was killed or crashed. If memory ran out, lower trainer.devices."


@dataclass(frozen=True)
class Place:
    """One process of a fit."""

    rank: int
    count: int
    meeting: Path
    """The file by which the processes find each other. A port would listen on every address."""


class LocalDDP(DDPStrategy):
    """DDP among processes that run already, whatever a cluster's variables say."""

    launcher = None

    def __init__(self, place: Place) -> None:
        # A pretrained model may have a part that no score depends on, such as BERT's pooler.
        super().__init__(cluster_environment=_Ranks(place.rank), find_unused_parameters=True)
        self.place = place

    def setup_distributed(self) -> None:
        if not distributed.is_initialized():
            rank, count = self.place.rank, self.place.count
            backend = distributed.Backend.default_device_backend_map[self.root_device.type]
            store = distributed.FileStore(str(self.place.meeting), count)
            distributed.init_process_group(backend, store=store, rank=rank, world_size=count)
        super().setup_distributed()

    def configure_ddp(self) -> None:
        """DDP is shown one unused weight, as it prints a warning if it finds none."""
        module: Any = self.lightning_module
        module.never_used = torch.nn.Parameter(torch.zeros(1, device=self.root_device))
        super().configure_ddp()
        del module.never_used


class _Ranks(LightningEnvironment):
    def __init__(self, rank: int) -> None:
        super().__init__()
        self.rank = rank

    def local_rank(self) -> int:
        return self.rank

    def node_rank(self) -> int:
        return 0


def on_devices(prepare: Callable[[Place], Callable[[], T]], count: int) -> T:
    """Run a fit in this process and in `count - 1` replicas, and return this one's result.

    Args:
        prepare: Makes one process's Trainer, and returns what runs it. Replicas get copies.
        count: The number of devices.
    """
    if os.name != "posix" or distributed.is_initialized():
        raise NeurankError(
            "trainer.devices starts its own processes, which needs Linux or macOS and no torchrun."
        )
    threads = max(1, torch.get_num_threads() // count)
    with TemporaryDirectory(prefix=".devices-", dir=spill_folder()) as folder:
        place = Place(0, count, Path(folder, "meeting").absolute())
        copy = _Copy.of(prepare, place.meeting.with_name("arrays"))
        fit = prepare(place)  # Wrong settings are refused before any process starts.
        if any(replica.is_outdated(copy) for replica in _replicas):
            _stop_replicas()
        _replicas.extend(_Replica() for _ in range(count - 1 - len(_replicas)))
        replicas = _replicas[: count - 1]
        try:
            for rank, replica in enumerate(replicas, 1):
                seed = (torch.initial_seed() + rank) % 2**64  # Each draws its own noise.
                replica.send(_Order(copy, replace(place, rank=rank), seed, threads))
            for replica in replicas:
                replica.answer()  # It is ready. Otherwise we would wait for it in vain.
            copy.file.unlink()  # It stays mapped, and a crash now leaves nothing large behind.
            result = _run(fit, threads)
            add_time_elsewhere(sum(replica.answer() for replica in replicas))
        except BaseException as error:
            try:
                if isinstance(error, RuntimeError):  # Perhaps only a replica's broken connection.
                    for replica in replicas:
                        replica.raise_its_error()
            finally:
                _stop_replicas()
                _leave_group()
            raise
    return result


def _run(fit: Callable[[], T], threads: int) -> T:
    loopback = next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
    variables = dict.fromkeys(["GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"], loopback)
    with environment(variables), torch_threads(threads):
        result = fit()
    distributed.barrier()
    _leave_group()
    return result


def _leave_group() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


@dataclass(frozen=True)
class _Copy:
    """A pickled object whose arrays lie in a file, which all replicas map and so share."""

    pickled: bytes
    file: Path
    spans: list[slice]
    sources: dict[str, tuple[str, int]]
    """For each module whose code it names, the file and when that was changed."""

    @classmethod
    def of(cls, value: Any, file: Path) -> "_Copy":
        buffers: list[pickle.PickleBuffer] = []
        pickler = _Pickler(pickled := io.BytesIO(), buffers.append)
        try:
            pickler.dump(value)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise NeurankError(
                "trainer.devices copies the network, the loss, the callbacks and the loggers to "
                f"other processes, and one of them cannot be copied: {error}"
            ) from error
        spans = []
        with needing_room(file), file.open("wb") as stream:
            for buffer in buffers:
                stream.write(bytes(ALIGNMENT - stream.tell() % ALIGNMENT))
                start = stream.tell()
                spans.append(slice(start, start + stream.write(buffer.raw())))
        return cls(pickled.getvalue(), file, spans, pickler.sources)

    def load(self) -> Any:
        arrays = mapped_copy(lambda mode: np.memmap(self.file, mode=mode)).data
        return pickle.loads(self.pickled, buffers=[arrays[span] for span in self.spans])


class _Pickler(cloudpickle.Pickler):
    """Leaves out a `RankingSet`'s columns and texts, as batches take them from the inputs."""

    def __init__(self, file: io.BytesIO, take_buffer: Callable[[Any], None]) -> None:
        super().__init__(file, 5, take_buffer)
        self.sources: dict[str, tuple[str, int]] = {}

    def reducer_override(self, value: Any) -> Any:
        if inspect.isclass(value) or inspect.isfunction(value):
            with suppress(TypeError, OSError):  # It has no file.
                file = inspect.getfile(sys.modules.get(value.__module__, value))
                self.sources[value.__module__] = file, os.stat(file).st_mtime_ns
        if isinstance(value, RankingSet):
            bare = replace(value, matrix=value.matrix[:, :0], columns=(), collection=None)
            return bare.__reduce_ex__(5)
        return super().reducer_override(value)


@dataclass(frozen=True)
class _Order:
    prepare: _Copy
    place: Place
    seed: int
    threads: int


class _Replica:
    """A process that runs one fit after another, as starting it takes longer than a small fit."""

    def __init__(self) -> None:
        self.sources: dict[str, tuple[str, int]] = {}
        self.connection, theirs = Pipe()
        code = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.serve()"
        with theirs:
            # In its own process group, Ctrl-C reaches only us, and we stop it.
            self.process = subprocess.Popen(
                [sys.executable, "-c", code], stdin=theirs.fileno(), process_group=0
            )

    def is_outdated(self, copy: _Copy) -> bool:
        """Whether it has ended, or holds a module that has since been edited, as in a notebook."""
        edited = any(self.sources.get(name, now) != now for name, now in copy.sources.items())
        return edited or self.process.poll() is not None

    def send(self, order: _Order) -> None:
        self.sources |= order.prepare.sources
        with suppress(OSError):  # `answer` says that it has died.
            self.connection.send((sys.path, os.getcwd(), order))

    def answer(self) -> float:
        """Wait for its next word: the CPU seconds that the fit has taken."""
        try:
            answer = self.connection.recv()
        except (EOFError, OSError):
            answer = DIED
        if isinstance(answer, str):
            raise NeurankError(f"The process of another device {answer}") from None
        return float(answer)

    def raise_its_error(self) -> None:
        if self.connection.poll(0.5):
            self.answer()


_replicas: list[_Replica] = []


@atexit.register
def _stop_replicas() -> None:
    while _replicas:
        replica = _replicas.pop()
        replica.process.kill()
        replica.process.wait()
        replica.connection.close()


def serve() -> None:
    """A replica's life, which ends with its connection to rank 0."""
    connection = Connection(0)
    end_with(os.getppid())
    progress.console.quiet = True
    with suppress(EOFError, OSError):
        while True:
            sys.path[:], folder, order = connection.recv()
            try:
                os.chdir(folder)
                _obey(order, connection)
                gc.collect()
                torch.cuda.empty_cache()
            except Exception as error:
                is_ours = isinstance(error, NeurankError)
                connection.send(f"failed: {error if is_ours else traceback.format_exc()}")
                os._exit(1)  # The others notice only when its sockets close.


def _obey(order: _Order, connection: Connection) -> None:
    torch.manual_seed(order.seed)
    fit = order.prepare.load()(order.place)
    connection.send(0.0)
    started = time.process_time()
    _run(fit, order.threads)
    connection.send(time.process_time() - started)
