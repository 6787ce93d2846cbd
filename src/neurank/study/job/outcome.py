"""How a job ended, as a value that can pass between processes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Job = list[str]
"""A job's overrides."""


@dataclass(frozen=True)
class Outcome:
    """How one job ended. `detail` is its folder, or the reason why it has none."""

    overrides: Job
    status: Literal["done", "skipped", "not applicable", "failed"]
    detail: str
    ablations: Sequence[str] = ()
    """For each job that `ablate` asks for, the override to add."""
    baseline: Sequence[str] = ()
    """The overrides to add for the baseline without personal columns, if it can have one."""

    @property
    def has_folder(self) -> bool:
        """Whether the job is finished, be it now or earlier."""
        return self.status in ("done", "skipped")
