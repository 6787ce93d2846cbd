"""Reading a model that any RankLib ranker saved."""

import json
import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from neurank.errors import FileError
from neurank.io.faults import shorten
from neurank.io.files import blocks, is_gzipped
from neurank.rankers.ranklib.fields import number, whole
from neurank.rankers.ranklib.models import Ensembles, Network, RankLibModel, Stumps, Weights
from neurank.rankers.ranklib.tree_xml import TreeReader

REMEDY = "The model is cut short or damaged. Copy it or save it again."
TERMS = "No. of terms"
"""Our own header line. Without it, nothing shows that a one-line model was cut short."""
COLUMNS = "Columns"
"""Our own header line: the name of the column behind each feature id, as a JSON list."""
TRAINED = "Trained"
"""Our own header line, by which `neurank score` recognises the training data."""


def read_model(path: str | Path) -> RankLibModel:
    """The model in a RankLib file. Its `predict` scores a `RankingSet`."""
    lines = _Lines(path)
    readers = {name.lower(): read for name, read in READERS.items()}
    if lines.kind not in readers:
        raise FileError(
            path,
            "This is not a RankLib model, whose first line is ## and one of: "
            f"{', '.join(READERS)}. Name such a file, or a job's folder.",
        )
    try:
        model = readers[lines.kind](lines)
        if isinstance(model, Network) or TERMS in lines.settings:
            lines.check_last_line()
        if COLUMNS in lines.settings:
            model.names = _names(lines.settings[COLUMNS])
        if TRAINED in lines.settings:
            model.trained = json.loads(lines.settings[TRAINED])
        return model
    except ValueError as error:
        reason = str(error)
        raise FileError(path, f"{reason[0].upper()}{reason[1:]}. {REMEDY}", lines.line) from None


class _Lines:
    """The lines of a model's body, with the number of the last one read and the `##` settings."""

    def __init__(self, path: str | Path) -> None:
        self.path, self.line = path, 0
        self.settings: dict[str, str] = {}
        self._rest = self._read()
        first = next(self._rest, "")
        self.kind = first.removeprefix("##").strip().lower() if first.startswith("##") else ""

    def _read(self) -> Iterator[str]:
        for _, block in blocks(self.path, remedy="Name a RankLib model file, or a job's folder."):
            for text in block.decode().split("\n")[:-1]:
                self.line += 1
                if text := text.strip():
                    yield text

    def __iter__(self) -> Iterator[str]:
        for text in self._rest:
            if text.startswith("##"):
                name, _, value = text.removeprefix("##").partition("=")
                self.settings[name.strip()] = value
            else:
                yield text

    def fields(self, what: str) -> list[str]:
        """The words of the next line, which holds `what`."""
        for text in self:
            return text.split()
        raise ValueError(f"the file ends before {what}")

    def end(self) -> None:
        for text in self:
            raise ValueError(f"'{shorten(text)}' comes after the model's end")

    def check_last_line(self) -> None:
        """A file that was cut inside its last number shows it only by its missing line break."""
        if not is_gzipped(self.path) and not Path(self.path).read_bytes()[-1:].isspace():
            raise ValueError("the last line has no line break, so its last number may be cut")

    def check_count(self, setting: str, found: int) -> None:
        if setting in self.settings and (stated := whole(self.settings[setting])) != found:
            raise ValueError(f"the header says '{setting} = {stated}', and the file has {found}")


def _names(text: str) -> list[str]:
    if not isinstance(names := json.loads(text), list):
        raise ValueError(f"'{COLUMNS}' is not a list of names")
    return [str(name) for name in names]


def _terms(lines: _Lines, form: str) -> list[list[str]]:
    terms = [term.split(":") for term in lines.fields(f"its line of {form}")]
    for term in terms:
        if len(term) != form.count(":") + 1:
            raise ValueError(f"'{shorten(':'.join(term))}' is not of the form {form}")
    lines.check_count(TERMS, len(terms))
    return terms


def _weights(lines: _Lines) -> Weights:
    regression = lines.kind == "linear regression"
    terms = _terms(lines, "id:weight")
    ids = np.array([whole(name, least=0 if regression else 1) for name, _ in terms])
    weights = np.array([number(weight) for _, weight in terms])
    if regression and np.count_nonzero(ids == 0) != 1:
        raise ValueError("a Linear Regression needs one 0:intercept")
    lines.end()
    if "Restart" in lines.settings and not math.isclose(np.abs(weights).sum(), 1, rel_tol=1e-6):
        raise ValueError(
            "RankLib scales these weights to an absolute sum of 1, and theirs is "
            f"{np.abs(weights).sum():.6g}, so the line is cut short. If you edited the weights, "
            "delete the line ## Restart"
        )
    used = (ids > 0) & (weights != 0)
    return Weights(ids[used], weights[used], float(weights[ids == 0].sum()))


def _stumps(lines: _Lines) -> Stumps:
    ids, thresholds, alphas = zip(*_terms(lines, "id:threshold:alpha"), strict=True)
    model = Stumps(
        np.array([whole(text) for text in ids]),
        np.array([number(text) for text in thresholds]),
        np.array([number(text) for text in alphas]),
    )
    lines.end()
    return model


def _network(lines: _Lines) -> Network:
    ids = [whole(text) for text in lines.fields("its feature ids")]
    hidden = whole(" ".join(lines.fields("its number of layers")), least=0)
    sizes = [len(ids), *(whole(" ".join(lines.fields("a layer's size"))) for _ in range(hidden)), 1]

    def outgoing(layer: int, unit: int, count: int) -> list[float]:
        fields = lines.fields(f"the weights of layer {layer}, unit {unit}")
        if fields[:2] != [str(layer), str(unit)] or len(fields) != 2 + count:
            raise ValueError(f"this line should be '{layer} {unit}' and {count} weights")
        return [number(text) for text in fields[2:]]

    matrices = []
    for layer, (size, following) in enumerate(pairwise(sizes)):
        matrices.append(
            np.array([outgoing(layer, unit, following) for unit in range(size)]).T.copy()
        )
        if layer == 0:
            # One more input, the constant 1, leads to every later unit.
            biases = np.split(
                np.array(outgoing(0, size, sum(sizes[1:]))), np.cumsum(sizes[1:-1], dtype=int)
            )
    lines.end()
    return Network(np.array(ids), list(zip(matrices, biases, strict=True)))


def _trees(lines: _Lines) -> Ensembles:
    reader = TreeReader()
    for text in lines:
        reader.feed(text)
    model = reader.finish()
    if lines.kind == "random forests":
        lines.check_count("No. of bags", len(model.ends))
    elif len(model.ends) > 1:
        raise ValueError("only Random Forests hold more than one <ensemble>")
    return model


READERS: dict[str, Callable[[_Lines], RankLibModel]] = {
    "MART": _trees,
    "LambdaMART": _trees,
    "Random Forests": _trees,
    "RankBoost": _stumps,
    "AdaRank": _weights,
    "Coordinate Ascent": _weights,
    "Linear Regression": _weights,
    "RankNet": _network,
    "LambdaRank": _network,
    "ListNet": _network,
}
