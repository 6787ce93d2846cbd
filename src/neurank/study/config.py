"""Compose a configuration with Hydra, and hand it on as plain values."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from neurank.errors import NeurankError, import_extra, unknown
from neurank.study.rerun import with_current_targets

Config = dict[str, Any]

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
"""A wheel carries the configs inside the package; an editable install reads the checkout's."""

GROUPS = ("data", "features", "encoder", "ranker")
"""The config groups whose options decide a result."""


@dataclass(frozen=True)
class Composer:
    """The primary config `path`/`name`.yaml, and the user's folders of options and modules."""

    name: str = "config"
    config_dirs: Sequence[str | Path] = ()
    path: str | Path = CONF

    def compose(self, overrides: Sequence[str] = (), complete: bool = True) -> Config:
        """The configuration, resolved, with the chosen option of each group under `options`.

        Unless it must be `complete`, a mandatory setting that is not set stays "???".
        """
        with self.hydra():
            config = self.load(overrides)
            HydraConfig.instance().set_config(config)
            values = resolve(config, complete)
        return self.current(values)

    def current(self, config: Config) -> Config:
        """`config` with today's import paths, if it is the `config.yaml` of a stored job."""
        if "options" not in OmegaConf.load(Path(self.path, f"{self.name}.yaml")):
            return config
        chosen = [f"{group}={option}" for group, option in config["options"].items()]
        options = Composer(config_dirs=self.config_dirs).compose(chosen, complete=False)
        return config | {g: with_current_targets(config[g], options[g]) for g in GROUPS}

    @contextmanager
    def hydra(self) -> Iterator[None]:
        """Run Hydra on these folders, with its errors turned into ours."""
        self.make_importable()
        home = Path(self.path).resolve()
        if not (home / f"{self.name}.yaml").is_file():
            raise NeurankError(f"There is no {self.name}.yaml in {self.path}. Give its folder.")
        # Hydra is a singleton, and a worker or the caller's own Hydra program may hold it.
        outer, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
        try:
            with (
                explained(),
                hydra.initialize_config_dir(str(home), "neurank", version_base="1.3"),
            ):
                yield
        finally:
            GlobalHydra.instance().hydra = outer

    def load(self, overrides: Sequence[str]) -> DictConfig:
        """Hydra's own config object. Call it inside `hydra()`."""
        folders = (quote(f"file://{Path(f).resolve()}") for f in (*self.config_dirs, CONF))
        ours = [
            f"hydra.searchpath=[{','.join(folders)}]",
            "hydra/hydra_logging=none",
            "hydra/job_logging=none",
            "hydra.output_subdir=null",
        ]
        if any(override.startswith("hydra/launcher=submitit") for override in overrides):
            import_extra("hydra_plugins.hydra_submitit_launcher", "slurm")
        return hydra.compose(
            self.name, ours + list(map(widen, overrides)), return_hydra_config=True
        )

    def make_importable(self) -> None:
        """Let `_target_` name a module that lies in one of the user's folders."""
        for folder in self.config_dirs:
            if not Path(folder).is_dir():
                raise NeurankError(f"--config-dir {folder} is not a folder.")
            if (entry := str(Path(folder).resolve())) not in sys.path:
                sys.path.append(entry)


def compose(
    overrides: Sequence[str] = (), name: str = "config", config_dirs: Sequence[str | Path] = ()
) -> Config:
    """The configuration that conf/`name`.yaml and the overrides give."""
    return Composer(name, config_dirs).compose(overrides)


def resolve(config: DictConfig, complete: bool = True) -> Config:
    """`config` resolved to plain values, less Hydra's node. `HydraConfig` must be set."""
    keys = [str(key) for key in config if key not in ("hydra", "grids")]
    with explained():
        values = OmegaConf.masked_copy(config, keys)
        result = cast(
            Config, OmegaConf.to_container(values, resolve=True, throw_on_missing=complete)
        )
    for key, value in result.items():
        if key in ("columns", "split", "tune") and not isinstance(value, dict):
            raise NeurankError(f"{key} is a group of settings. Write {key}.NAME=VALUE.")
        if key == "model" and not (value and isinstance(value, str)):
            raise NeurankError("model is not set. Add model=JOB.")
    choices = HydraConfig.get().runtime.choices
    chosen = {group: choices[group] for group in GROUPS if choices.get(group)}
    return result | {"options": result.get("options", {}) | chosen}


def widen(override: str) -> str:
    """Let an override reach a setting whose default is in Python, and quote the paths in it."""
    key, equals, value = override.partition("=")
    if not equals:
        return override
    if key == "data.holdout" and not value.startswith("{"):
        key = "data.holdout.kind"
    is_path = re.fullmatch(r"\+*(out|cache|profile|data\.join|(.*\.)?(path|model|qrels))", key)
    if is_path and value not in ("", "null") and value[0] not in "'\"[{":
        whole = key == "out" or Path(value).expanduser().exists()
        paths = [value] if whole else value.split(",")
        value = ",".join(quote(str(Path(p).expanduser()) if p[:1] == "~" else p) for p in paths)
    prefix = "++" if key.partition(".")[0] in (*GROUPS, "logger") and "." in key else ""
    return f"{prefix}{key}={value}"


def quote(text: str) -> str:
    """`text` as one string in Hydra's override grammar."""
    return "'" + re.sub(r"(\\*)('|\Z)", lambda m: m[1] * 2 + (m[2] and "\\'"), text) + "'"


@contextmanager
def explained() -> Iterator[None]:
    """Turn Hydra's and OmegaConf's errors into short ones with a remedy."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        raise unknown(f"{group} option".strip(), name, error.options or []) from error
    except MissingMandatoryValue as error:
        raise NeurankError(f"{error.full_key} is not set. Add {error.full_key}=...") from error
    except OverrideParseException as error:
        key, _, value = error.override.lstrip("+").partition("=")
        raise NeurankError(
            f"Cannot read the override {error.override.lstrip('+')}. Write KEY=VALUE, and quote "
            f'a value with special characters twice: "{key}={quote(value or "VALUE")}"'
        ) from error
    except (HydraException, OmegaConfBaseException, ValueError, YAMLError) as error:
        text = " ".join(str(error).split()) or str(error.__cause__)
        if match := re.match(r"Could not override '(.*?)'\. To append", text):
            text = f"There is no setting '{match[1]}'. See --help, or `neurank run --cfg job`."
        raise NeurankError(text) from error
