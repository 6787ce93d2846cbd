"""The libraries of the `suggest` extra."""

from importlib.util import find_spec

from neurank.errors import import_extra

LIBRARIES = (
    *("httpx", "mwparserfromhell", "protego", "tenacity"),
    *("textblob", "trafilatura", "vaderSentiment"),
)


def require_extra() -> None:
    """Say how to install the extra if a part of it is missing."""
    for library in LIBRARIES:
        if find_spec(library) is None:
            import_extra(library, "suggest")
