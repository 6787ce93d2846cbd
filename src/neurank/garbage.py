"""When Python's garbage collector runs: seldom, but not so seldom that memory grows."""

import atexit
import functools
import gc
import sys
import time

NEW_OBJECTS = 100_000
"""So many come between two collections. Python's own rate adds half to torch's import time."""
LIBRARY_MODULES = 20
"""With so many new modules since the last collection, the new objects are those of a library."""
DUE_SECONDS = 10
"""The CPU time between two calls of `collect_if_due` that collect."""

_due: float | None = None


@functools.cache
def collect_rarely() -> None:
    """Collect seldom, and never walk what the import of a library has made, as it all stays.

    This is for the processes that neurank starts itself.
    """
    known = len(sys.modules)

    def keep_imports(phase: str, info: dict[str, int]) -> None:
        nonlocal known
        if phase == "start" and info["generation"] < 2:  # `gc.collect()` must still free all.
            if len(sys.modules) >= known + LIBRARY_MODULES:
                gc.freeze()
            known = len(sys.modules)

    gc.set_threshold(NEW_OBJECTS)
    gc.callbacks.append(keep_imports)
    atexit.register(gc.freeze)  # Python's last collections would take another second.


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
