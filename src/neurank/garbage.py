"""Less time for Python's garbage collector, in the processes that neurank starts itself."""

import atexit
import functools
import gc
import sys

NEW_OBJECTS = 100_000
"""So many come between two collections. Python's own rate adds half to torch's import time."""
LIBRARY_MODULES = 20
"""With so many new modules since the last collection, the new objects are those of a library."""


@functools.cache
def collect_rarely() -> None:
    """Collect seldom, and never walk what the import of a library has made, as it all stays."""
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
