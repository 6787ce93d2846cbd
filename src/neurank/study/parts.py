"""The parts that `conf/` names, for use from Python."""

from collections.abc import Sequence
from pathlib import Path

from neurank.features.feature_set import FeatureSet
from neurank.study.config.build import build_features
from neurank.study.config.composer import compose_options


def feature_set(name: str, config_dirs: Sequence[str | Path] = ()) -> FeatureSet:
    """Build the features that `features=NAME` stands for.

    Args:
        name: An option of the `features` group, such as "full".
        config_dirs: Folders with your own options and modules.

    Returns:
        The features, unfitted.

    >>> list(feature_set("ltr_c").features)
    ['s_cat']
    """
    return build_features(compose_options({"features": name}, config_dirs))
