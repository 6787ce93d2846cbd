"""`neurank run --cfg` and `--info`: print a configuration, or how Hydra composed it."""

import logging
import sys
from dataclasses import replace
from typing import Any

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf

from neurank.errors import unknown
from neurank.study.config.nodes import with_defaults
from neurank.study.config.schema import GROUPS
from neurank.study.sweeps.sweep import Sweep


def show_job(sweep: Sweep, package: str | None, resolve: bool) -> None:
    """Print the first job's settings, among them those whose defaults are in Python."""
    config = sweep.config(sweep.jobs[0], complete=False)
    nodes = {group: with_defaults(getattr(config, group), group) for group in GROUPS}
    shown: Any = replace(config, **nodes).as_dict()
    if not resolve:
        with sweep.composer.hydra():
            shown = _unresolved(shown, OmegaConf.to_container(sweep.composer.load(sweep.jobs[0])))
    if package not in (None, "_global_"):
        for name in str(package).split("."):
            if not isinstance(shown, dict) or name not in shown:
                raise unknown("package", name, shown if isinstance(shown, dict) else ())
            shown = shown[name]
        print(f"# @package {package}\n" if isinstance(shown, dict) else "", end="")
    print(yaml.safe_dump(shown, sort_keys=False).removesuffix("...\n"), end="")


def ask_hydra(sweep: Sweep, flags: list[str]) -> None:
    """Let Hydra's own command line answer `flags` for the first job."""
    from unittest.mock import patch

    composer, root = sweep.composer, logging.getLogger()
    argv, handlers, level = sys.argv, root.handlers[:], root.level
    with composer.hydra():
        name, overrides = composer.hydra_arguments([*sweep.hydra_overrides, *sweep.jobs[0]])
        GlobalHydra.instance().clear()
        sys.argv = ["neurank", "hydra.job.name=neurank", *overrides, *flags]
        try:
            # From Python 3.14, argparse refuses the lazy help text of one of Hydra's flags.
            with patch("argparse.ArgumentParser._check_help", create=True):
                hydra.main(str(composer.home), name, version_base="1.3")(lambda _: None)()
        finally:
            sys.argv, root.handlers = argv, handlers
            root.setLevel(level)


def _unresolved(resolved: Any, written: Any) -> Any:
    if isinstance(resolved, dict) and isinstance(written, dict):
        return {name: _unresolved(value, written.get(name)) for name, value in resolved.items()}
    return written if "${" in str(written) else resolved
