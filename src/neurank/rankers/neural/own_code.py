"""A user's own loss or scorer: finding it by name, and which of the ranker's settings it takes."""

import inspect
import pkgutil
import sys
from collections.abc import Callable
from copy import deepcopy
from typing import Annotated, Any

from pydantic import Field
from torch import nn

from neurank.errors import NeurankError
from neurank.rankers.neural.losses import Loss
from neurank.rankers.neural.scorers import SCORERS, Scorer
from neurank.settings import Means

ImportPath = Annotated[str, Field(pattern=r"^\w+(\.\w+)+$"), Means("MODULE.NAME")]
SCORER_SETTINGS = ("width", "layers", "heads", "dropout")
"""The ranker's settings that act only as arguments of its scorer."""


def own_loss(loss: str | Callable[..., Any]) -> Loss:
    """The loss for one fit. A module is a fresh one, so that no fold gets another's parameters."""
    found = _imported("loss", loss) if isinstance(loss, str) else loss
    if inspect.isclass(getattr(found, "func", found)):  # A class, or a `partial` of one.
        return found()
    return deepcopy(found) if isinstance(found, nn.Module) else found


def find_scorer(scorer: str | Scorer) -> Scorer:
    """What builds the scorer: one of ours, a class by its import path, or the given function."""
    if isinstance(scorer, nn.Module):
        name = type(scorer).__name__
        raise NeurankError(f"Each fit builds its scorers anew. Give the class, scorer={name}.")
    if not isinstance(scorer, str):
        return scorer
    if scorer in SCORERS:
        return SCORERS[scorer]
    # A saved model holds this name, and opening one must not call just any function.
    found = _imported("scorer", scorer)
    if not (inspect.isclass(found) and issubclass(found, nn.Module)):
        raise NeurankError(f"ranker.scorer={scorer} must name a subclass of torch.nn.Module.")
    return found


def settings_taken(scorer: Scorer) -> dict[str, inspect.Parameter]:
    """The scorer's arguments that are among `SCORER_SETTINGS`, and that nothing else has set."""
    parameters = list(inspect.signature(scorer).parameters.values())
    if not parameters:
        raise NeurankError("A scorer's first argument must be the number of its inputs.")
    bound = getattr(scorer, "keywords", {})
    return {p.name: p for p in parameters[1:] if p.name in SCORER_SETTINGS and p.name not in bound}


def own_defaults(scorer: Scorer) -> dict[str, float | None]:
    """The defaults of those arguments, which win over the preset. None is one that is no number."""
    return {
        name: parameter.default if isinstance(parameter.default, int | float) else None
        for name, parameter in settings_taken(scorer).items()
        if parameter.default is not parameter.empty
    }


def _imported(setting: str, path: str) -> Any:
    names = path.split(".")
    if names[0] in sys.stdlib_module_names or "__main__" in names[1:]:
        raise NeurankError(f"ranker.{setting}={path} is no {setting}. Name one in your own module.")
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise NeurankError(
            f"Cannot import ranker.{setting}={path}: {error}. "
            "A module of your own must lie in a --config-dir, or be installed."
        ) from error
    if not callable(found):
        raise NeurankError(f"ranker.{setting}={path} must name a function or class in a module.")
    return found
