"""The HTML templates. Whatever they are given is escaped."""

from collections.abc import Callable, Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined, Template


def template(name: str, filters: Mapping[str, Callable[..., str]] | None = None) -> Template:
    """The template in the file `name`, beside this module."""
    environment = Environment(
        loader=PackageLoader("neurank.report.render", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= filters or {}
    return environment.get_template(name)
