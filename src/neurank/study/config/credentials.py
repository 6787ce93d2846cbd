"""Keep passwords and tokens out of what a job stores."""

import re
from typing import Any

from omegaconf import MISSING

NAME = (
    r"(?<![a-z])(token|secret|password|passwd|passphrase|credentials?|auth|authorization"
    r"|(api|access|secret|private)[_-]?(key|token))"
)
IN_KEY = re.compile(rf"{NAME}$", re.IGNORECASE)
IN_VALUE = re.compile(rf"://[^/\s]*@|://\S*[?&][\w-]*(key|sig\w*)=|{NAME}\W?[:=]", re.IGNORECASE)
"""A URL with a user or a signature, or a mapping or a URL that has a secret under its name."""


def without_secrets(value: Any, key: str = "") -> Any:
    """Settings with `???` for each secret, which Hydra then asks for in a rerun."""
    if isinstance(value, dict):
        return {name: without_secrets(item, str(name)) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_secrets(item, key) for item in value]
    is_secret = isinstance(value, str) and (IN_KEY.search(key) or IN_VALUE.search(value))
    return MISSING if is_secret else value


def argument_without_secrets(argument: str) -> str:
    """An argument of the command line, with `???` for the value of an override that is secret."""
    key, equals, value = argument.partition("=")
    return f"{key}={without_secrets(value, key)}" if equals else without_secrets(argument)
