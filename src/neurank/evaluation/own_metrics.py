"""A metric of the user's own: a function of one ranked list, named as `MODULE.FUNCTION`."""

import inspect
import math
import pkgutil
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from neurank.errors import NeurankError

ARGUMENTS = ("labels", "judged", "documents", "query")
"""What such a function may ask for, by the names of its parameters."""


def own_metric(name: str) -> Callable[..., float]:
    """The function behind a name, wrapped so that it takes all of `ARGUMENTS` by keyword."""
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise NeurankError(
            f"The metric {name} cannot be imported ({error}). Name it as MODULE.FUNCTION, and give "
            "the module's folder as --config-dir."
        ) from error
    parameters = inspect.signature(function).parameters if callable(function) else {}
    wanted = [argument for argument in ARGUMENTS if argument in parameters]
    required = {key for key, each in parameters.items() if each.default is inspect.Parameter.empty}
    if not wanted or not required.issubset(wanted):
        raise NeurankError(
            f"The metric {name} must be a function whose parameters are among "
            f"{', '.join(ARGUMENTS)}. Any others need defaults."
        )

    def measure(**given: Any) -> float:
        value = function(**{argument: given[argument] for argument in wanted})
        if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
            raise NeurankError(
                f"The metric {name} gave {value!r} for the query '{given['query']}'. It must give "
                "one finite number for each query, also for one with nothing relevant."
            )
        return float(value)

    return measure
