"""Compose a command's configuration with Hydra."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar, overload

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import (
    ConfigAttributeError,
    ConfigKeyError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)

from neurank.errors import NeurankError, import_extra, unknown
from neurank.io.modules import make_importable
from neurank.settings import Setting, SettingRole, declared
from neurank.study.config.nodes import role_of, settings_of
from neurank.study.config.overrides import Rewriter, key_of, quote
from neurank.study.config.rerun import rerun_config
from neurank.study.config.schema import (
    GROUPS,
    OPTIONAL_GROUPS,
    TEST_DATA_GROUP,
    Config,
    JobConfig,
    from_values,
)

C = TypeVar("C", bound=Config)

_PACKAGE = Path(__file__).parents[2]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
"""A wheel carries the configs inside the package; an editable install reads the checkout's."""

QUIET = ("hydra/hydra_logging=none", "hydra/job_logging=none", "hydra.output_subdir=null")
"""neurank keeps its own log and its own copy of the configuration."""


@dataclass(frozen=True)
class Composer(Generic[C]):
    """The primary config `path`/`name`.yaml, and the user's folders of options and modules."""

    name: str = "config"
    config_dirs: Sequence[str | Path] = ()
    path: str | Path = CONF
    schema: type[C] = JobConfig  # type: ignore[assignment]

    def compose(self, overrides: Sequence[str] = (), complete: bool = True) -> C:
        """The typed configuration. Unless it must be `complete`, an unset value stays "???"."""
        with self.hydra():
            return self.parse(self.load(overrides), complete)

    @contextmanager
    def hydra(self) -> Iterator[None]:
        """Run Hydra on these folders, with its errors turned into ours."""
        self.make_importable()
        # Hydra is a singleton, and a worker or the caller's own Hydra program may hold it.
        outer, GlobalHydra.instance().hydra = GlobalHydra.instance().hydra, None
        outer_config = HydraConfig.instance().cfg
        try:
            with (
                _short_errors(self.schema),
                hydra.initialize_config_dir(str(self.home), "neurank", version_base="1.3"),
            ):
                yield
        finally:
            GlobalHydra.instance().hydra, HydraConfig.instance().cfg = outer, outer_config

    @property
    def settings(self) -> dict[str, Setting]:
        """The top-level settings of the command."""
        owner: type = self.schema
        return declared(owner)

    @property
    def home(self) -> Path:
        """The folder of the primary config."""
        if not Path(self.path, f"{self.name}.yaml").is_file():
            raise NeurankError(f"There is no {self.name}.yaml in {self.path}. Give its folder.")
        return Path(self.path).resolve()

    def load(self, overrides: Sequence[str]) -> DictConfig:
        """Hydra's own config object. Call it inside `hydra()`."""
        if any(override.startswith("hydra/launcher=submitit") for override in overrides):
            import_extra("hydra_plugins.hydra_submitit_launcher", "slurm")
        name, arguments = self.hydra_arguments(self.rewritten(overrides))
        return hydra.compose(name, arguments, return_hydra_config=True)

    def hydra_arguments(self, overrides: Sequence[str]) -> tuple[str, list[str]]:
        """The config name and the overrides to give Hydra. A stored job is brought up to date."""
        name, primary = self.name, {}
        if self.home != CONF:
            primary = _plain(OmegaConf.load(self.home / f"{name}.yaml"))
        if "options" in primary:
            keys = set(map(key_of, overrides))
            for group in keys.intersection(GROUPS):
                raise NeurankError(f"A rerun keeps the stored job's {group}. Leave out {group}=.")
            name, defaults = "stored_job", _plain(OmegaConf.load(CONF / "config.yaml"))
            ConfigStore.instance().store(name, rerun_config(primary, defaults, keys))
        folders = [f"file://{Path(folder).resolve()}" for folder in (*self.config_dirs, CONF)]
        folders += primary.get("hydra", {}).get("searchpath", [])
        return name, [f"hydra.searchpath=[{','.join(map(quote, folders))}]", *QUIET, *overrides]

    def rewritten(self, overrides: Sequence[str]) -> list[str]:
        """The overrides in Hydra's own terms. Call it inside `hydra()`."""
        groups = (*GROUPS, *OPTIONAL_GROUPS) if "data" in self.settings else ()

        def takes_path(key: str) -> bool:
            parent, _, name = key.rpartition(".")
            settings = {} if parent else self.settings
            with suppress(HydraException, NeurankError):
                choices = [text.split(",")[0] for text in overrides if key_of(text) in groups]
                node = OmegaConf.select(self.load(choices), parent) if parent else None
                settings = settings_of(_plain(node), parent) if node else settings
            return role_of(settings.get(name)) is SettingRole.INPUT

        return list(map(Rewriter(self.schema, groups, takes_path), overrides))

    def parse(self, config: DictConfig, complete: bool = True) -> C:
        """Resolve and check Hydra's config object."""
        if "hydra" in config:
            HydraConfig.instance().set_config(config)
        running, fields, values = HydraConfig.get(), self.settings, {}
        with _short_errors(self.schema):
            self._refuse_unread_keys(_plain(config), set(map(key_of, running.overrides.task)))
            for key in (key for key in fields if key in config.keys()):  # noqa: SIM118
                value = config[key] if complete else OmegaConf.select(config, key, default=MISSING)
                values[key] = _plain(value, resolve=True, throw_on_missing=complete)
        choices = running.runtime.choices
        chosen = {group: choices[group] for group in GROUPS if choices.get(group)}
        if test_data := choices.get(TEST_DATA_GROUP):
            chosen["test_data"] = test_data
        return from_values(self.schema, values | {"options": values.get("options", {}) | chosen})

    def make_importable(self) -> None:
        """Let `_target_` name a module that lies in one of the user's folders."""
        make_importable(self.config_dirs)

    def _refuse_unread_keys(self, config: dict[str, Any], given: set[str]) -> None:
        """A key outside the schema is read only if an interpolation refers to it."""
        fields = self.settings
        # The YAML files of the other commands build on that of `run`.
        inherited = declared(JobConfig).keys() - fields.keys() if "data" in fields else set()
        read = repr([value for key, value in config.items() if key not in inherited])
        for key in sorted(config.keys() - {*fields, "hydra", "grids"}):
            if re.search(rf"\$\{{[^}}]*\b{re.escape(key)}\b", read):
                continue
            if key not in inherited:
                raise _unknown_setting(key, self.schema)
            if key not in self.schema.checked_by_model and any(
                f"{text}.".startswith(f"{key}.") for text in given
            ):
                raise NeurankError(f"{key} has no effect on this command. Leave it out.")


@overload
def compose(
    overrides: Sequence[str] = (), *, config_dirs: Sequence[str | Path] = ()
) -> JobConfig: ...
@overload
def compose(
    overrides: Sequence[str], schema: type[C], config_dirs: Sequence[str | Path] = ()
) -> C: ...
def compose(
    overrides: Sequence[str] = (), schema: Any = JobConfig, config_dirs: Sequence[str | Path] = ()
) -> Any:
    """The configuration of one command, from its YAML file and the overrides."""
    for key in map(key_of, overrides):
        if re.match(r"hydra\b", key):
            raise NeurankError(f"{key} has an effect only on `neurank run`. Leave it out.")
    composer = Composer(schema.config_name, config_dirs, schema=schema)
    with composer.hydra():
        config = composer.load(overrides)
        grids = (config.hydra.sweeper.get("params") or {}, *config.get("grids", ()))
        swept = {key for grid in grids for key in grid}.difference(map(key_of, overrides))
        if swept and schema is JobConfig:
            raise NeurankError(
                f"This experiment sweeps over {min(swept)}. Run it with `neurank run`, "
                f"or give {min(swept)}=VALUE."
            )
        return composer.parse(config)


def compose_options(
    options: Mapping[str, str],
    config_dirs: Sequence[str | Path] = (),
    overrides: Sequence[str] = (),
) -> JobConfig:
    """The defaults of some options, such as `{"ranker": "listnet"}`, to build their parts from."""
    chosen = [f"{group}={option}" for group, option in options.items()]
    return Composer("matrix", config_dirs).compose([*chosen, *overrides, "out=."], complete=False)


def to_yaml(config: Config | dict[str, Any]) -> str:
    """The text of a `config.yaml` that Hydra reads back as the same values."""

    def escaped(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: escaped(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(escaped, value))
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value

    values = config.as_dict() if isinstance(config, Config) else config
    return yaml.safe_dump(escaped(values), sort_keys=False)


def _plain(value: Any, **options: Any) -> Any:
    return OmegaConf.to_container(value, **options) if OmegaConf.is_config(value) else value


def _unknown_setting(key: str, schema: type) -> NeurankError:
    names = [name for name in declared(schema) if name != "options"]
    return unknown("setting", key, names + ["experiment"] * (schema is JobConfig))


@contextmanager
def _short_errors(schema: type) -> Iterator[None]:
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
    except (HydraException, OmegaConfBaseException, ValueError, yaml.YAMLError) as error:
        cause = error.__cause__
        if isinstance(cause, ConfigAttributeError | ConfigKeyError) and cause.full_key:
            if "." not in cause.full_key:
                raise _unknown_setting(cause.full_key, schema) from error
            raise NeurankError(f"There is no setting '{cause.full_key}'. See --cfg all.") from error
        raise NeurankError(" ".join(str(error).split()) or str(cause)) from error
