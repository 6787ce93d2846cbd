"""Let Ctrl-C stay an interruption, where a library would turn it into a failure."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise the `KeyboardInterrupt` behind an error in place of that error.

    Lightning answers one by exiting, and numba by a `SystemError` if it comes during a compiled
    function that returns arrays.
    """
    earlier = sys.exception()  # It is the context of every error within.
    try:
        yield
    except (SystemError, SystemExit) as error:
        reason = error.__context__
        while isinstance(reason, SystemError):
            reason = reason.__context__
        if isinstance(reason, KeyboardInterrupt) and reason is not earlier:
            raise reason from None
        raise
