"""The `web.*` settings. This module imports none of the `suggest` extra."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from neurank.settings import Amount, Count, Means, Positive, Whole, check_settings

HeaderText = Annotated[str, Field(pattern=r"^[ -~]*$"), Means("plain ASCII text")]


@dataclass(kw_only=True)
class Limits:
    """How hard and how long to try to reach a server.

    Args:
        timeout: Seconds for a whole request, from looking up the host to the last byte.
        max_bytes: The largest size of a reply, once unpacked.
        delay: Seconds between a host's reply and the next request to it.
        retries: Further tries after a time-out, a 429, a 5xx or a broken reply.
        backoff: Seconds before the first retry, doubled for each next one. Retry-After can ask for
            more.
        concurrency: How many hosts are asked at once. Each gets one request at a time.
        contact: Your email address or URL, sent in the user agent. Wikimedia slows clients that
            give none, so this cures long waits.
    """

    timeout: Positive = 15
    max_bytes: Positive = 2_000_000
    delay: Amount = 1
    retries: Whole = 1
    backoff: Amount = 2
    concurrency: Count = 32
    contact: HeaderText | None = None

    def __post_init__(self) -> None:
        check_settings(Limits, vars(self), "web")
