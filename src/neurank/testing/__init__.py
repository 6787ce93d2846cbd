"""The contracts that the built-in components keep, as pytest classes for your own.

Subclass one in a test file, under a name that starts with `Test`::

    from neurank.testing import RankerContract

    class TestRocchio(RankerContract):
        ranker = Rocchio()
"""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("features", "learned", "rankers", "texts"))
)

from neurank.testing.features import FeatureContract  # noqa: E402
from neurank.testing.learned import LearnedFeatureContract  # noqa: E402
from neurank.testing.rankers import RankerContract  # noqa: E402
from neurank.testing.texts import TextFeatureContract  # noqa: E402

__all__ = ["FeatureContract", "LearnedFeatureContract", "RankerContract", "TextFeatureContract"]
