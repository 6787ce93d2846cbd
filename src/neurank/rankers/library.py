"""What the rankers around LightGBM, XGBoost and CatBoost share."""

import sys
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from neurank.data.ranking_set import RankingSet, shuffle_keys
from neurank.errors import NeurankError
from neurank.evaluation.kernels import Floats
from neurank.rankers.ranker import ADDED_SETTINGS, Ranker
from neurank.rankers.validation import Judge
from neurank.settings import check_settings, declared

SHARED = ("metric", "seed", "threads", *ADDED_SETTINGS)
"""The settings of every ranker. All others go to the library."""
CELLS_PER_THREAD = 1_000_000
"""With less of the matrix than this to itself, a thread spends its time waiting."""


class LibraryRanker(Ranker):
    """Trees grown by another library, which gets every setting that `__init__` is given."""

    family: ClassVar[str] = "trees"
    takes_categories: ClassVar[bool] = True
    native_suffix: ClassVar[str]
    """The ending of a file in the library's own format."""
    uses_openmp: ClassVar[bool] = True
    aliases: ClassVar[Mapping[str, str]] = {}
    """The main name for each other name of a setting."""

    def __init__(self, **settings: Any) -> None:
        self.settings: dict[str, Any] = {}
        self.set_params(**settings)

    @abstractmethod
    def native_model(self, names: Sequence[str] = ()) -> bytes:
        """The fitted model in the library's own format, with these names for its columns."""

    @property
    def scores_rows_alone(self) -> bool:
        return True

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SHARED} | self.settings

    def set_params(self, **settings: Any) -> Self:
        for name, value in settings.items():
            if name in SHARED:
                setattr(self, name, value)
            else:
                self.settings[name] = value
        return self

    def _main_name(self, name: str) -> str:
        return self.aliases.get(name, name)

    def _for_library(self) -> dict[str, Any]:
        """The settings that are set. A `preset` is neurank's own."""
        return {k: v for k, v in self.settings.items() if v is not None and k != "preset"}

    def _resolved(self) -> dict[str, Any]:
        """Those settings by their main names. An alias replaces only a default."""
        declared_settings = declared(type(self))
        given = self._for_library()
        resolved: dict[str, Any] = {}
        for name, value in given.items():
            main = self._main_name(name)
            default = declared_settings[main].default if main in declared_settings else None
            if main in resolved and resolved[main] not in (value, default):
                names = " and ".join(f"ranker.{n}" for n in given if self._main_name(n) == main)
                raise NeurankError(
                    f"{names} are one setting. Give only ranker.{main}=, which tuning then leaves."
                )
            resolved[main] = value
        return resolved

    def _given(self, replaced: Mapping[str, str]) -> dict[str, Any]:
        """As `_resolved`, and checked. `replaced` has settings to refuse, each with ours to use."""
        given = self._resolved()
        for name in sorted(given.keys() & replaced.keys()):
            raise NeurankError(f"Use {replaced[name]}= in place of ranker.{name}=.")
        check_settings(type(self), given, "ranker")  # Also those given by an alias.
        return given

    def _as_given(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """`settings` under any aliases that were given for them, so that they replace those."""
        names = {self._main_name(name): name for name in self._for_library()}
        return {names.get(name, name): value for name, value in settings.items()}

    def _threads(self, data: RankingSet) -> int:
        return threads_for(data, self.threads, self.uses_openmp)

    def _sampling_seed(self, train: RankingSet) -> int:
        """A seed for this fold alone.

        With one seed, every fold would draw the same columns for each tree, and a test between
        two rankers could not see that shared luck.
        """
        return int(shuffle_keys(train.queries, seed=self.seed).sum() % 2**31)

    def judge(self, valid: RankingSet) -> Judge:
        judge = super().judge(valid)
        self.curves_ = {"validation": judge.curve}
        return judge

    def _keep_last_step(self, valid: RankingSet, scores: Floats | None = None) -> None:
        """Tell model selection that every tree was kept, so the judge's choices were not taken."""
        Ranker.judge(self, valid).offer(self.predict(valid) if scores is None else scores)


def threads_for(data: RankingSet, most: int, openmp: bool = True) -> int:
    """How many threads a library's trees should get."""
    # On macOS, a library's OpenMP runtime and torch's can crash when both run threads.
    if openmp and sys.platform == "darwin" and "torch" in sys.modules:
        return 1
    return max(1, min(most, data.matrix.size // CELLS_PER_THREAD))


def leaves_for(train: RankingSet) -> int:
    """A tree size that suits the number of training queries."""
    return int(np.clip(round(0.4 * np.sqrt(len(train))), 6, 127))


def column_share(train: RankingSet) -> float:
    """The share of columns for each tree. Narrow data keeps eight, lest it lose interactions."""
    return float(np.clip(8 / len(train.columns), 0.7, 1))
