"""RankLib's XML for trees, read as a stream: no recursion, and no entity can be declared."""

from dataclasses import dataclass, field
from xml.parsers import expat

import numpy as np

from neurank.io.faults import shorten
from neurank.rankers.ranklib.fields import LARGEST_32_BIT, number, whole
from neurank.rankers.ranklib.models import LEAF, Ensembles

ROOT = "neurank"
"""Wraps the file's ensembles. XML allows no document type inside an element."""
PARENTS = {
    "ensemble": [ROOT],
    "tree": ["ensemble"],
    "split": ["tree", "split"],
    "feature": ["split"],
    "threshold": ["split"],
    "output": ["split"],
}
CHILDREN = {"tree": [["split"]], "split": [["output"], ["feature", "threshold", "split", "split"]]}


@dataclass(slots=True)
class _Element:
    name: str
    node: int = -1
    children: list[str] = field(default_factory=list)


class TreeReader:
    """Is fed the lines of a tree model's body. A fault raises ValueError."""

    def __init__(self) -> None:
        self.features: list[int] = []
        self.values: list[float] = []
        self.rights: list[int] = []
        self.roots: list[int] = []
        self.weights: list[float] = []
        self.ends: list[int] = []
        self.text: list[str] = []
        self.open = [_Element(ROOT)]
        self.parser = expat.ParserCreate()
        self.parser.Parse(f"<{ROOT}>")
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self.text.append

    def feed(self, line: str) -> None:
        try:
            self.parser.Parse(line + "\n")
        except expat.ExpatError as error:
            raise ValueError(
                f"this is not a tree's XML ({expat.ErrorString(error.code)})"
            ) from None

    def finish(self) -> Ensembles:
        if len(self.open) > 1:
            raise ValueError(f"the file ends inside a <{self.open[-1].name}>")
        if not self.ends:
            raise ValueError("there is no <ensemble>")
        self.parser.EndElementHandler = None
        try:
            self.parser.Parse(f"</{ROOT}>", True)
        except expat.ExpatError:
            raise ValueError("the file ends inside a tag") from None
        return Ensembles(
            features=np.array(self.features, np.int64),
            values=np.array(self.values, np.float32),
            rights=np.array(self.rights, np.int64),
            roots=np.array(self.roots, np.int64),
            weights=np.array(self.weights, np.float32),
            ends=np.array(self.ends, np.int64),
        )

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        parent, node = self.open[-1], len(self.values)
        if parent.name not in PARENTS.get(name, []):
            raise ValueError(f"<{shorten(name)}> does not belong here")
        self._refuse_text()
        if name == "tree":
            self.roots.append(node)
            self.weights.append(number(attributes.get("weight", ""), LARGEST_32_BIT))
        elif name == "split":
            if "split" in parent.children and parent.name == "split":
                self.rights[parent.node] = node
            self.features.append(LEAF)
            self.values.append(0.0)
            self.rights.append(0)
        parent.children.append(name)
        self.open.append(_Element(name, node))

    def _end(self, name: str) -> None:
        if name == ROOT:
            raise ValueError(f"</{name}> closes nothing")
        element = self.open.pop()
        if name in CHILDREN and element.children not in CHILDREN[name]:
            wanted = " or ".join(", ".join(choice) for choice in CHILDREN[name])
            raise ValueError(f"a <{name}> must hold {wanted}")
        if name == "feature":
            self.features[self.open[-1].node] = whole(self._take_text())
        elif name in ("threshold", "output"):
            self.values[self.open[-1].node] = number(self._take_text(), LARGEST_32_BIT)
        elif name == "ensemble":
            self.ends.append(len(self.roots))
        self._refuse_text()

    def _take_text(self) -> str:
        text = "".join(self.text).strip()
        self.text.clear()
        return text

    def _refuse_text(self) -> None:
        if text := self._take_text():
            raise ValueError(f"the text '{shorten(text)}' does not belong here")
