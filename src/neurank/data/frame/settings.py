"""The settings of a feature table, which `read_frame` and `from_frame` share."""

from dataclasses import dataclass, replace
from typing import Literal

from neurank.data.columns import ModelColumns
from neurank.data.text.collection import Language
from neurank.errors import FileError
from neurank.io.frames import Frame, as_table, is_frame
from neurank.settings import InputFile, LabelMap, Name, Names, Positive, Share

ColumnSetting = Name | Literal[False] | None
"""A column's name. None finds it by its usual names, and False says that there is none."""


@dataclass(frozen=True, kw_only=True)
class FrameSettings:
    """See `from_frame` for their meaning."""

    query: Name | None = None
    document: ColumnSetting = None
    label: ColumnSetting = None
    label_map: LabelMap | None = None
    explode: Names = None
    events: Name | None = None
    split: ColumnSetting = None
    person: ColumnSetting = None
    group: ColumnSetting = None
    position: ColumnSetting = None
    propensity: Name | None = None
    randomised: Name | None = None
    clip: Share | None = None
    impressions: Name | None = None
    signals: Names = ()
    grades: Name | None = None
    ignore: Names = ()
    features: Names = ()
    relevant_from: Positive | None = None
    max_label: Positive | None = None
    qrels: InputFile | Frame | None = None
    skip_missing: bool = False
    categorical: Names = ()
    weight: Name | None = None
    time: Name | None = None
    query_text: Name | None = None
    document_text: Names = None
    queries: InputFile | Frame | None = None
    corpus: InputFile | Frame | None = None
    language: Language = "english"
    encoding: str = "utf-8"
    model_columns: ModelColumns | None = None

    def __post_init__(self) -> None:
        for name in ("qrels", "queries", "corpus"):
            if is_frame(frame := getattr(self, name)):  # The readers of files take its table.
                table = replace(as_table(frame), path=f"<{name}>")
                if not len(table):
                    raise FileError(table.path, "It is empty.")
                object.__setattr__(self, name, table)

    @property
    def scoring(self) -> bool:
        """Whether the rows are only to be scored, which needs no label, split or person."""
        return self.model_columns is not None

    @property
    def names_position(self) -> bool:
        """Whether the user has named the positions, which makes the table a click log."""
        return self.position is not None and self.position is not False

    @property
    def roles(self) -> dict[str, Name | Literal[False] | None]:
        """The setting of each role whose column can be found by its name."""
        names = ("query", "document", "label", "split", "person", "position")
        return {role: getattr(self, role) for role in names}
