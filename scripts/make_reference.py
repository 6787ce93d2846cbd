"""Write docs/reference from the docstrings, the commands' arguments and conf/. Run `make docs`.

A setting is described in the `Args:` of the class or function that takes it, or else in the YAML
comment above its key. One with no description is an error.
"""

import inspect
import os
import re
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin
from unittest import mock

import yaml
from docstring_parser import Docstring
from docstring_parser.google import parse
from hydra import compose, initialize_config_dir
from hydra.utils import get_object
from omegaconf import OmegaConf

import neurank
from neurank.cli.main import COMMANDS
from neurank.settings import declared
from neurank.study.config.nodes import SET_BY_STUDY

ROOT = Path(__file__).parents[1]
CONF, REFERENCE = ROOT / "conf", ROOT / "docs/reference"
BANNER = "<!-- Written by `make docs`. Edit the docstrings and conf/, not this file. -->"
GROUP_PAGES = {
    "data.md": ("Data options", ["data"]),
    "features.md": ("Features and encoders", ["features", "encoder"]),
    "rankers.md": ("Rankers", ["ranker"]),
    "training.md": ("Trainers, callbacks and loggers", ["trainer", "callbacks", "logger"]),
}
COMMAND_CONFIGS = {
    "features": "matrix",
    "score": "score",
    "collect": "collect",
    "suggest": "suggest",
    "train-descriptions": "train_descriptions",
}
BASE_CLASSES = {"ranker.": neurank.Ranker}
"""The class whose settings all options of a group take."""
SETTING_HEADER = ("Setting", "Default", "Meaning")
REQUIRED = inspect.Parameter.empty
SHARED = "${encoder}"
"""The job's one encoder, whose settings are those of its own group."""

Node = Mapping[str, Any]
Target = Callable[..., Any]
Row = tuple[str, str, str]
"""A setting, its default and its meaning."""
Blocks = Iterator[str]
"""Paragraphs, headings and tables of Markdown."""


class Homes:
    """Where each target and each setting is described, so that none is described twice."""

    FEWEST_SHARED = 3
    """Fewer settings than this are repeated, as a link would save the reader nothing."""

    def __init__(self) -> None:
        self.pages: dict[Target, str] = {}
        self.links: dict[Row, str] = {}

    def describe(self, header: Row, rows: Sequence[Row], here: str) -> Blocks:
        """A table of the rows that are new, and links to the sections that have the others."""
        by_link: dict[str, list[Row]] = {}
        for row in rows:
            key, default, meaning = row
            in_any_spelling = (bare_name(key), default.strip("`'").lower(), meaning)
            by_link.setdefault(self.links.setdefault(in_any_spelling, here), []).append(row)
        by_link.pop(here, None)
        shared = {to: same for to, same in by_link.items() if len(same) >= self.FEWEST_SHARED}
        yield table(header, [row for row in rows if all(row not in x for x in shared.values())])
        for to, same in shared.items():
            keys = ", ".join(f"`{bare_name(key)}`" for key, _, _ in same)
            yield f"Like {to}, it takes {keys}."


def bare_name(key: str) -> str:
    return key.strip("`").rpartition(".")[2]


def pages() -> dict[str, str]:
    """The text of each page of the reference, by its file name."""
    homes = Homes()
    with initialize_config_dir(str(CONF), version_base="1.3"):
        blocks = {
            name: [f"# {title}", *(b for group in groups for b in group_part(group, name, homes))]
            for name, (title, groups) in GROUP_PAGES.items()
        }
        blocks["settings.md"] = [*settings_page()]
    blocks["commands.md"] = [*commands_page(homes)]
    blocks["python.md"] = [*python_page(homes)]
    return {name: "\n\n".join([BANNER, *filter(None, b)]) + "\n" for name, b in blocks.items()}


def settings_page() -> Blocks:
    yield "# Job settings"
    yield heading_comment(CONF / "config.yaml")
    yield table(SETTING_HEADER, commented_settings(CONF / "config.yaml"))
    yield "## Ready sweeps"
    files = sorted((CONF / "experiment").glob("*.yaml"))
    yield table(
        ("`experiment=`", "What it runs"), ((f"`{f.stem}`", heading_comment(f)) for f in files)
    )


def commands_page(homes: Homes) -> Blocks:
    yield "# Commands"
    yield table(("Command", "Job"), ((f"[`{c}`](#neurank-{c})", j) for c, j in COMMANDS.items()))
    for command in COMMANDS:
        parser = parser_of(command)
        yield f"## neurank {command}"
        yield re.sub(r"(?m)^  (?=\S)", "    ", parser.description or "")
        yield table(("Argument", "Meaning"), arguments(parser))
        if command in COMMAND_CONFIGS:
            file = CONF / f"{COMMAND_CONFIGS[command]}.yaml"
            yield heading_comment(file)
            yield table(SETTING_HEADER, commented_settings(file))
    yield "## Sources and web settings"
    yield from sections(
        [yaml.safe_load((CONF / "collect.yaml").read_text())], "", "commands.md", homes
    )


def python_page(homes: Homes) -> Blocks:
    public = {name: getattr(neurank, name) for name in sorted(dir(neurank), key=str.lower)}
    own = {name: target for name, target in public.items() if target not in homes.pages}
    links = (f"[`{n}`]({homes.pages.get(t, '')}#{n.lower()})" for n, t in public.items())
    yield "# Python API"
    yield f"`from neurank import NAME` gives these: {', '.join(links)}."
    for name, target in own.items():
        yield f"## {name}"
        yield f"`{target.__module__}.{name}`"
        yield from callable_part(target, homes, link(f"`{name}`", "python.md", name))
        yield from methods(target)


def methods(target: Target) -> Blocks:
    """A class's public methods: in full if their docstrings have sections, or else in a table."""
    rows = []
    for name, member in vars(target).items() if inspect.isclass(target) else ():
        function = inspect.unwrap(getattr(member, "fget", None) or member)
        if name.startswith("_") or not inspect.isfunction(function) or not function.__doc__:
            continue
        call = name if isinstance(member, property) else f"{name}({', '.join(names(function))})"
        if docstring(function).meta:
            yield f"**`{target.__name__}.{call}`**"
            yield from callable_part(function, Homes(), "")
        else:
            rows.append((f"`{call}`", function.__doc__))
    yield table(("Member", "What it does"), rows)


def group_part(group: str, page: str, homes: Homes) -> Blocks:
    """A table of a config group's options, then each class or function that they name."""
    files = sorted((CONF / group).glob("*.yaml"))
    nodes = {file: option(group, file.stem) for file in files}
    spaces = {file.stem: node.pop("space") for file, node in nodes.items() if node.get("space")}
    yield f"## Options of `{group}`"
    rows = [
        (f"`{file.stem}`", about(file, node), ", ".join(makeup(yaml.safe_load(file.read_text()))))
        for file, node in nodes.items()
    ]
    yield table((f"`{group}=`", "What it is", "Made of"), rows)
    yield from sections(nodes.values(), f"{group}.", page, homes)
    if spaces:
        yield "## Search spaces"
        yield "`tune.trials` searches these, less any setting that you give a value."
        sharing: dict[str, list[str]] = {}
        for name, space in spaces.items():
            ranges = "<br>".join(f"`{key}: {spelled(value)}`" for key, value in space.items())
            sharing.setdefault(ranges, []).append(f"`{name}`")
        yield table(("Rankers", "Space"), ((", ".join(n), text) for text, n in sharing.items()))


def option(group: str, name: str) -> dict[str, Any]:
    """An option's settings, with those of the files that it builds on."""
    return OmegaConf.to_container(compose(f"{group}/{name}")).get(group, {})


def about(file: Path, node: Node) -> str:
    """What an option is: its file's comment, or else the summary of its target."""
    target = own_target(node)
    first_line = target and docstring(target).short_description
    return required(heading_comment(file) or first_line, str(file.relative_to(ROOT)))


def makeup(node: Node, prefix: str = "") -> Iterator[str]:
    """The options that a node builds on, links to its targets, and the values that it sets."""
    if target := own_target(node):
        yield f"[`{prefix[:-1] or target.__name__}`](#{target.__name__.lower()})"
    for key, value in node.items():
        if key == "defaults":
            yield from (f"all of `{base}`" for base in value[:-1] if "/" not in base)
        elif isinstance(value, dict):
            yield from makeup(value, f"{prefix}{key}.") if key != "space" else ()
        elif value not in ("???", SHARED, None) and not (target and key == "_target_"):
            yield f"`{prefix}{key}={spelled(value)}`"


def sections(nodes: Iterable[Node], prefix: str, page: str, homes: Homes) -> Blocks:
    """A section for each target within the nodes that has none yet, which `homes` then records."""
    common: list[Row] = []
    if base := BASE_CLASSES.get(prefix):
        common = list(settings(base, prefix, {}))
        title = f"Settings of every {prefix[:-1]}"
        yield f"### {title}"
        yield from homes.describe(SETTING_HEADER, common, link(f"every {prefix[:-1]}", page, title))
    found = (part for node in nodes for part in parts(node, prefix))
    for key, node in sorted(found, key=lambda part: part[1]["_target_"]):
        if (target := get_object(node["_target_"])) in homes.pages:
            continue
        homes.pages[target] = page
        name = target.__name__
        rows = [row for row in settings(target, key, node) if row not in common]
        yield f"### {name}"
        yield f"`{node['_target_']}`"
        yield summary(target)
        yield from homes.describe(SETTING_HEADER, rows, link(f"`{name}`", page, name))
        yield attributes(target)


def link(text: str, page: str, heading: str) -> str:
    return f"[{text}]({page}#{heading.lower().replace(' ', '-')})"


def parts(node: Node, prefix: str) -> Iterator[tuple[str, Node]]:
    if own_target(node):
        yield prefix, node
    for key, value in node.items():
        if isinstance(value, dict):
            yield from parts(value, f"{prefix}{key}.")


def settings(target: Target, prefix: str, node: Node) -> Iterator[Row]:
    """Each setting that a user can give a target, with its default and its meaning."""
    meanings = descriptions(target)
    for name, setting in declared(target).items():
        if name in SET_BY_STUDY.get(prefix[:-1], ()) or node.get(name) == SHARED:
            continue
        meaning = required(meanings.get(name), f"{target.__name__}'s {name}")
        default = node.get(name) if setting.default is REQUIRED else setting.default
        if (choices := dict.fromkeys(literals(setting.hint))) and not all(
            c in meaning for c in choices
        ):
            meaning += f" The names are {', '.join(f'`{choice}`' for choice in choices)}."
        yield f"`{prefix}{name}`", shown(default, spelled), meaning
    for name in meanings.keys() & set(names(target)) - declared(target).keys():
        yield f"`{prefix}NAME`", "", meanings[name]  # Its keyword arguments.


def literals(hint: Any) -> list[str]:
    if get_origin(hint) is Literal:
        return [choice for choice in get_args(hint) if isinstance(choice, str)]
    return [choice for argument in get_args(hint) for choice in literals(argument)]


def own_target(node: Node) -> Target | None:
    name = node.get("_target_", "")
    return get_object(name) if name.startswith("neurank.") else None


def summary(target: Target) -> str:
    """A docstring up to its first section."""
    return re.split(r"(?m)^\w+:$", inspect.cleandoc(target.__doc__ or ""))[0].rstrip()


def attributes(target: Target) -> str:
    found = (p for p in docstring(target).params if p.args[0] == "attribute")
    return table(("Attribute", "Value"), ((f"`{p.arg_name}`", p.description) for p in found))


def callable_part(target: Target, homes: Homes, here: str) -> Blocks:
    """A whole docstring as Markdown."""
    text = docstring(target)
    yield summary(target)
    rows = [
        (f"`{name}`", shown(inspect.signature(target).parameters[name].default, repr), meaning)
        for name, meaning in descriptions(target).items()
        if name in names(target)
    ]
    yield from homes.describe(("Argument", "Default", "Meaning"), rows, here)
    yield attributes(target)
    if text.returns:
        yield f"Returns: {text.returns.description}"
    for example in text.examples:
        yield f"```pycon\n{re.sub(r' *# doctest:.*', '', example.description or '')}\n```"


@cache
def docstring(target: Target) -> Docstring:
    return parse(inspect.cleandoc(target.__doc__ or ""))


def descriptions(target: Target) -> dict[str, str]:
    """The `Args:` of a target, of its base classes, and of a function that it refers to."""
    bases = getattr(target, "__mro__", ())[1:]
    owners = [target, *(base for base in bases if base.__module__.startswith("neurank."))]
    if other := re.search(r"other arguments are those of `(\w+)`", target.__doc__ or ""):
        owners.append(getattr(inspect.getmodule(target), other[1]))
    return {
        name.strip(" *"): argument.description or ""
        for owner in reversed(owners)
        for argument in docstring(owner).params
        for name in argument.arg_name.split(",")
    }


def names(target: Target) -> list[str]:
    return [name for name in inspect.signature(target).parameters if name not in ("self", "cls")]


def shown(default: Any, spell: Callable[[Any], str]) -> str:
    """A default for a table. An object, or a path of this machine, is left to the description."""
    if default is REQUIRED or default == "???":
        return "required"
    is_plain = isinstance(default, str | int | float | tuple) and default not in ("", ())
    return f"`{spell(default)}`" if is_plain and not os.path.isabs(str(default)) else ""


def heading_comment(file: Path) -> str:
    """The comment that opens a YAML file."""
    opening = re.match(r"(?:# @package.*\n)?((?:#.*\n)*)", file.read_text())
    return " ".join(line.lstrip("# ") for line in opening[1].splitlines()) if opening else ""


def commented_settings(file: Path) -> Iterator[Row]:
    """Each plain key of a YAML file with the comment above it. `# a.b: null` is a key too."""
    comment: list[str] = []
    group, is_part = "", False
    for line in file.read_text().splitlines():
        entry = re.fullmatch(r"(  - |  |# (?=\w+\.\w+: null$))?([\w.]+):(?: (.+))?", line)
        if not entry:
            comment = [*comment, line.lstrip("# ")] if line.lstrip().startswith("#") else []
            continue
        indent, key, value = entry.groups()
        if indent not in ("  ", "  - "):
            group, is_part = key, False
        is_part |= key == "_target_"
        key = f"{group}.{key}" if indent == "  " else key
        if value and (comment or not is_part):
            default = shown(None if value == "null" else value, str)
            yield f"`{key}`", default, required(" ".join(comment), f"{key} in {file.name}")
        comment = []


def parser_of(command: str) -> ArgumentParser:
    """The parser that would print a command's help."""
    with mock.patch.object(ArgumentParser, "print_help", autospec=True) as printed:
        with suppress(SystemExit):
            import_module(f"neurank.cli.{command.replace('-', '_')}").main(["--help"])
        return printed.call_args.args[0]


def arguments(parser: ArgumentParser) -> Iterator[tuple[str, str]]:
    for action in parser._actions[1:]:  # The first is --help.
        value = action.metavar or "|".join(action.choices or ())
        words = [", ".join(action.option_strings), *([value] if isinstance(value, str) else value)]
        yield f"`{' '.join(filter(None, words))}`", required(action.help, action.dest)


def required(description: str | None, what: str) -> str:
    if not description:
        raise ValueError(f"{what} has no description.")
    return description


def spelled(value: Any) -> str:
    """A value as YAML and the command line write it."""
    if isinstance(value, str):
        return value
    return yaml.safe_dump([value], default_flow_style=True, width=999, sort_keys=False)[1:-2]


def table(header: Sequence[str], rows: Iterable[Sequence[str | None]]) -> str:
    """A Markdown table, or nothing if there are no rows."""
    cells = [[" ".join((cell or "").split()).replace("|", "\\|") for cell in row] for row in rows]
    lines = [f"| {' | '.join(row)} |" for row in (header, *cells)]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines) if cells else ""


if __name__ == "__main__":
    REFERENCE.mkdir(exist_ok=True)
    for name, text in pages().items():
        (REFERENCE / name).write_text(text, encoding="utf-8")
