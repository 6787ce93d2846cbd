"""What tells one job from another: its settings in full, and how they differ from the defaults."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from neurank.errors import NeurankError
from neurank.evaluation.metrics import Convention, Metric, metric_names
from neurank.io.checksums import digest, file_digest
from neurank.io.shards import name_of
from neurank.results.summary import NOT_A_DIFFERENCE, TRAIN_SHARE
from neurank.settings import SettingRole, declared
from neurank.study.config.build import (
    build_ranker,
    feature_nodes,
    lightning_nodes,
    of_kind,
    uses_encoder,
)
from neurank.study.config.composer import compose_options
from neurank.study.config.digests import is_hashed, own_modules, sources_digest
from neurank.study.config.nodes import (
    DATA_NODES,
    TRAINING_ONLY,
    Leaf,
    is_ranker,
    leaves,
    with_absolute_paths,
    with_defaults,
)
from neurank.study.config.overrides import key_of, search_range
from neurank.study.config.provenance import Origin
from neurank.study.config.schema import GROUPS, LIGHTNING_GROUPS, JobConfig, Node, listed
from neurank.upgrade import FORMER_FEATURES

ALWAYS_MEASURED = "ndcg@5"
ONLY_IF_SET = (
    "tune.seconds",
    "columns.first_stage",
    "skip_empty",
    "split.kind",
    TRAIN_SHARE,
    "tune.then",
)
"""Settings that earlier jobs lack. Left unset, they do not make a job another configuration."""
IN_TITLE = ("test_data", "test_data.path", "test_data.name")
"""Settings that a table's title gives, and not a row's name."""


@dataclass(frozen=True)
class JobIdentity:
    """A job's configuration, with every default written out and every input path absolute."""

    config: JobConfig
    flat: dict[str, Any]
    """What bears on the result, by dotted key, with each group as its option's name."""
    overrides: dict[str, Any]
    """The part of `flat` that sets this configuration apart from its options' defaults."""
    seeds: dict[str, Any]
    """The part of `flat` that tells the repeats of one configuration apart."""
    data_path: str | None
    """What tells two data sets of one name apart. None if the name alone is to decide."""
    settings_digest: str
    """A digest of `flat` without the paths of the inputs, which count by their content."""
    sources_digest: str
    """A digest of the user's code, and of the files that the settings name besides the data."""
    files: list[Path]
    """The files that the settings declare as inputs."""
    modules: dict[str, bytes]
    """The source of the user's modules, by file."""
    origin: Origin | None = None
    data_files: Mapping[str, str] = field(default_factory=dict)
    """A digest of each file that the reader opened, as in a folder."""

    @classmethod
    def of(
        cls,
        config: JobConfig,
        given: Sequence[str],
        config_dirs: Sequence[str | Path],
        kind: type | None,
    ) -> Self:
        """`given` holds the job's overrides; `kind` is that of its `Inputs`."""
        config = _normalised(_without_fixed_steps(config, given), kind)
        defaults = _normalised(_defaults(tuple(config_dirs), *config.options.items()), kind)
        _refuse_other_classes(config, defaults, kind)
        before, now = _flat(defaults, kind), _flat(config, kind)
        fixed = [key for key, value in now.items() if key not in before or before[key] != value]
        space = search_space(config, [*map(key_of, given), *fixed, *_idle(config, defaults)])
        config = replace(config, ranker=config.ranker | {"space": space})

        settings = _hashed_settings(config, kind)
        seeds = {leaf.key: leaf.value for leaf in settings if leaf.role is SettingRole.SEED}
        same = (*seeds, *NOT_A_DIFFERENCE, *IN_TITLE)
        changed = {key: now[key] for key in fixed if key not in same}
        if kind:
            gone = feature_nodes(defaults).keys() - feature_nodes(config).keys()
            changed |= {f"features.{name}": None for name in sorted(gone)}
        flat = now | ({"ranker.space": space} if config.tune else {})
        input_keys = {one.key for one in settings if one.role is SettingRole.INPUT and one.paths()}
        content = digest({key: value for key, value in flat.items() if key not in input_keys})
        # The data counts as it was read, so of its files only the joined one is left to hash.
        nodes = _parts(config, kind) | {"join": {"path": config.data.get("join")}}
        if config.test_data:
            nodes["test_join"] = {"path": config.test_data.get("join")}
        metrics = map(Metric.parse, listed(config.metrics))
        nodes["metrics"] = {"own": [metric.name for metric in metrics if metric.is_own]}
        path = _one_path(config.data)
        if "data.name" in map(key_of, given) or config.data["name"] != Path(str(path)).name:
            path = None
        named = (file for one in settings if one.key in input_keys for file in one.paths())
        files = [file for file in named if file.is_file()]
        sources, modules = sources_digest(nodes, config), own_modules(nodes | _data_nodes(config))
        return cls(config, flat, changed, seeds, path, content, sources, files, modules)

    @property
    def inputs(self) -> dict[str, str]:
        """A digest of each file that the job reads, by its path."""
        others = (file for file in self.files if str(file) not in self.data_files)
        return {**self.data_files, **{str(file): file_digest(file)[:16] for file in others}}

    @property
    def configuration(self) -> str:
        """A digest that the repeats of one configuration share."""
        same = (*self.seeds, *NOT_A_DIFFERENCE)
        return digest({key: value for key, value in self.flat.items() if key not in same})[:16]


def search_space(config: JobConfig, fixed: Iterable[str]) -> dict[str, Any]:
    """The ranker's `space`, without the settings whose dotted keys are `fixed`."""
    space, fixed = config.ranker.get("space") or {}, set(fixed)
    if not isinstance(space, dict):
        raise NeurankError("ranker.space is a group of settings. Write ranker.space.NAME=[A,B].")
    return {
        name: search_range(span)
        for name, span in space.items()
        if span is not None and f"ranker.{name.replace('__', '.')}" not in fixed
    }


def _without_fixed_steps(config: JobConfig, given: Sequence[str]) -> JobConfig:
    """`tune.then` leaves a setting that an override gives, or that is null there."""
    fixed = set(map(key_of, given))
    then = {
        k: v for k, v in config.tune.then.items() if v is not None and f"ranker.{k}" not in fixed
    }
    return replace(config, tune=replace(config.tune, then=then))


def _idle(config: JobConfig, defaults: JobConfig) -> list[str]:
    """The keys of the settings that the option would search, and that have no effect here."""
    space, usual = (search_space(one, ()) for one in (config, defaults))
    idle = build_ranker(config).idle_settings() if config.tune else []
    return [f"ranker.{name}" for name in idle if space.get(name) == usual.get(name)]


@cache
def _defaults(config_dirs: tuple[str | Path, ...], *options: tuple[str, str]) -> JobConfig:
    return compose_options(dict(options), config_dirs)


def _normalised(config: JobConfig, kind: type | None) -> JobConfig:
    for key, folder in (("out", config.out), ("cache", config.cache)):
        if not folder or Path(folder).is_file():
            raise NeurankError(f"{key} must name a folder, not '{folder}'.")
    Convention.named(config.convention)
    config = of_kind(config, kind) if kind else config
    if config.test_data and "_target_" not in config.test_data:
        raise NeurankError("Name the kind of the test data too, as in test_data=text.")
    groups = (*(GROUPS if kind else ("ranker",)), *_data_nodes(config))
    nodes: dict[str, Any] = {
        group: with_absolute_paths(with_defaults(getattr(config, group), group), group)
        for group in groups
    }
    for group in _data_nodes(config):
        path, name = _one_path(nodes[group]), nodes[group].get("name")
        name = name or (Path(path).name if isinstance(path, str) else config.options[group])
        nodes[group]["name"] = str(name)
    share = config.split.train_share
    metrics = (config.metric, ALWAYS_MEASURED, *listed(config.metrics))
    return replace(
        config,
        **nodes,
        metric=str(Metric.parse(config.metric)),
        metrics=[*metric_names(metrics, config.convention)],
        columns=replace(
            config.columns, keep=listed(config.columns.keep), drop=listed(config.columns.drop)
        ),
        split=replace(config.split, train_share=None if share == 1 else share),
        ablate=None,
    )


def _data_nodes(config: JobConfig) -> dict[str, Node]:
    return {group: node for group in DATA_NODES if (node := getattr(config, group))}


def _one_path(data: Node) -> Any:
    """The data's `path`, with a list of files as one name."""
    path = data.get("path")
    return str(name_of(path)) if isinstance(path, list) else path


def _parts(config: JobConfig, kind: type | None) -> dict[str, Node]:
    """The nodes of the features, the encoder and the ranker, as far as the job uses them."""
    ranker = {name: value for name, value in config.ranker.items() if name != "space"}
    parts = {"ranker": ranker, **lightning_nodes(config)}
    if kind:
        nodes = feature_nodes(config)
        parts["features"] = {k: v for k, v in config.features.items() if v is not None} | {
            name: {
                k: v for k, v in node.items() if k != "encoder" or v not in (None, config.encoder)
            }
            for name, node in nodes.items()
        }
        if any(uses_encoder(node, config) for node in nodes.values()):
            parts["encoder"] = config.encoder
    return parts


def _hashed_settings(config: JobConfig, kind: type | None) -> list[Leaf]:
    """Every setting that bears on the result."""
    nodes = _data_nodes(config) | _parts(config, kind)
    found = [leaf for group, node in nodes.items() for leaf in leaves(node, group)]
    return [leaf for leaf in (*_top_level(config), *found) if is_hashed(leaf, config)]


def _top_level(group: Any, prefix: str = "") -> Iterator[Leaf]:
    schema: type = type(group)
    for name, setting in declared(schema).items():
        if is_dataclass(value := getattr(group, name)):
            yield from _top_level(value, f"{prefix}{name}.")
        elif prefix + name not in (*GROUPS, *LIGHTNING_GROUPS, *DATA_NODES):
            yield Leaf(prefix + name, value, setting.role, may_name_file=False)


def _flat(config: JobConfig, kind: type | None) -> dict[str, Any]:
    used = {*_data_nodes(config), *_parts(config, kind)}
    options = {group: option for group, option in config.options.items() if group in used}
    flat = options | ({} if kind else {"features": "given"})
    for leaf in _hashed_settings(config, kind):
        is_class = leaf.key.endswith("._target_") and _may_be_overridden(leaf)
        if is_class or not leaf.key.endswith(("._target_", "._partial_")):
            flat[leaf.key] = leaf.value
    flat.pop("data.path", None)
    if config.test_data and config.test_data["name"] != Path(str(_one_path(config.test_data))).name:
        flat.pop("test_data.path", None)  # The user's own name stands for it, wherever it lies.
    return {key: value for key, value in flat.items() if value or key not in ONLY_IF_SET}


def _may_be_overridden(target: Leaf) -> bool:
    """Whether a saved model can do without the option naming this `_target_`."""
    is_estimator = target.key.startswith("ranker.estimator.") and target.value.startswith(
        "sklearn."
    )
    is_held = target.key.startswith("ranker.") and target.key != "ranker._target_"
    if is_held and target.value.startswith("neurank.") and is_ranker({"_target_": target.value}):
        return True  # The saved ranker names its class.
    return is_estimator or target.key.startswith((*TRAINING_ONLY, *LIGHTNING_GROUPS))


def _refuse_other_classes(config: JobConfig, defaults: JobConfig, kind: type | None) -> None:
    former = {f"features.{name}._target_": target for name, target in FORMER_FEATURES.items()}
    for group in GROUPS[1:] if kind else ("ranker",):
        known = {leaf.key: leaf.value for leaf in leaves(getattr(defaults, group), group)}
        known = former | known
        for leaf in leaves(getattr(config, group), group):
            is_other = leaf.key.endswith("._target_") and known.get(leaf.key) != leaf.value
            if is_other and not _may_be_overridden(leaf):
                raise NeurankError(
                    f"A saved model names its parts by config option, and {leaf.key} is not "
                    f"in its option. Put it in DIR/{group}/NAME.yaml, and run with "
                    f"--config-dir DIR {group}=NAME."
                )
