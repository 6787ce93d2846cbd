"""The `web.*` settings. This module imports none of the `suggest` extra."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from neurank.settings import Amount, Count, Means, Positive, Whole, check_settings

HeaderText = Annotated[str, Field(pattern=r"^[ -~]*$"), Means("plain ASCII text")]


@dataclass(kw_only=True)
class Limits:
    """How hard and how long to try."""

    timeout: Positive = 15
    """Seconds for a whole request, from looking up the host to the last byte."""
    max_bytes: Positive = 2_000_000
    """The size of a reply, once unpacked."""
    delay: Amount = 1
    """Seconds between a host's reply and the next request to it."""
    retries: Whole = 1
    """Further tries after a time-out, a 429, a 5xx or a broken reply."""
    backoff: Amount = 2
    """Seconds before the first retry, doubled for each next one. Retry-After can ask for more."""
    concurrency: Count = 32
    """Hosts asked at once."""
    contact: HeaderText | None = None
    """Your email address or URL, sent in the user agent. Wikimedia's policy asks for one."""

    def __post_init__(self) -> None:
        check_settings(Limits, vars(self), "web")
