"""Free large arrays that reference cycles hold, before they pile up."""

import gc
import time

DUE_SECONDS = 10
"""The CPU time between two calls of `collect_if_due` that collect."""

_due: float | None = None


def collect_if_due() -> None:
    """Call it before work that leaves large arrays in reference cycles.

    Python counts objects and not bytes, so it would let a hundred such leftovers pile up.
    """
    global _due
    if _due is not None:
        if time.process_time() < _due:
            return
        gc.collect()
    _due = time.process_time() + DUE_SECONDS
