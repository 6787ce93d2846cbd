import subprocess
import sys

import neurank

PROMISED = (
    "run compare cross_validate from_frame Model RankingSet Feature Ranker NeuralRanker LambdaMart"
)


def test_every_public_name_resolves_and_is_documented():
    assert set(PROMISED.split()) <= set(neurank.__all__)
    assert [name for name in neurank.__all__ if not getattr(neurank, name).__doc__] == []


def test_importing_the_package_and_asking_for_help_load_no_heavy_library():
    script = (
        "import sys, neurank, neurank.cli.main as cli; cli.main(['--help']);"
        "heavy = {'numpy', 'polars', 'torch', 'sklearn', 'hydra', 'pydantic'} & set(sys.modules);"
        "sys.exit(str(heavy) if heavy else 0)"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
