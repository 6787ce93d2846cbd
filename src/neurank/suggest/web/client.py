"""A polite HTTP client: one request at a time per host, with retries, caps and a cache."""

import asyncio
import json
import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from typing import Any, Self, TypeVar, cast

import httpx
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from neurank.suggest.web.cache import Cache
from neurank.suggest.web.guard import PrivateAddressError
from neurank.suggest.web.limits import Limits

AGENT = "neurank"
CACHE_DAYS = 30
LONGEST_WAIT = 120
"""A host that asks for a longer pause, in seconds, is not asked again."""
HOST_IS_DOWN, NETWORK_IS_DOWN = 10, 100
"""How many failures in a row end the requests to a host, and how many with no reply end all."""

_MISREAD = (AttributeError, LookupError, TypeError, ValueError, RecursionError, httpx.InvalidURL)

T = TypeVar("T")

log = logging.getLogger(__name__)


class FetchError(Exception):
    """One request failed. The message is a short reason, by which summaries count failures."""


class TransientError(FetchError):
    """A failure that is worth another try, after at least `wait` seconds."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


@dataclass(frozen=True)
class Reply:
    """A whole response."""

    url: httpx.URL
    status: int
    headers: httpx.Headers
    body: bytes
    charset: str | None = None

    @property
    def markup(self) -> str | bytes:
        """The body for an HTML parser: as text if it is in the encoding that the server named."""
        with suppress(LookupError, ValueError):
            return self.body.decode(self.charset or "")
        return self.body

    def json(self) -> dict[str, Any]:
        """A service's answer, which must be a whole JSON object."""
        if self.status != 200:
            raise FetchError(f"HTTP {self.status}")
        try:
            answer = json.loads(self.body)
        except (ValueError, RecursionError):
            answer = None
        if not isinstance(answer, dict):
            raise TransientError("cut-off or malformed reply" if self.body else "empty")
        return answer


def tally(failures: Mapping[str, int]) -> str:
    """Counts by reason, as a line of a summary."""
    return ", ".join(f"{count:,} × {reason}" for reason, count in sorted(failures.items()))


@dataclass
class _Host:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    replied: float = -math.inf
    free_at: float = 0
    failures: int = 0

    @property
    def is_down(self) -> bool:
        return self.failures >= HOST_IS_DOWN


class Client:
    """Use it in `async with`. It follows no redirect, so a key never travels to another host."""

    def __init__(
        self,
        limits: Limits,
        cache: Cache | None = None,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self.limits, self.cache = limits, cache
        self.failures: Counter[str] = Counter()
        """The items lost, by reason. `fetch` leaves the counting to its caller."""
        about = "; ".join(filter(None, ["venue suggestion research", limits.contact]))
        headers = {"User-Agent": f"{AGENT}/{version(AGENT)} ({about})", "Accept-Encoding": "gzip"}
        self._http = httpx.AsyncClient(headers=headers, transport=transport, timeout=None)
        self._slots = asyncio.Semaphore(limits.concurrency)
        self._hosts: defaultdict[bytes, _Host] = defaultdict(_Host)
        self._unanswered, self._online = 0, False
        self._advised: set[str] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self._http.aclose()

    async def ask(self, service: str, url: str, read: Callable[[Reply], T], **how: Any) -> T | None:
        """`fetch`, but a failure gives None and is counted under the name of `service`."""
        try:
            return await self.fetch(url, read, **how)
        except FetchError as error:
            self.failures[f"{service}: {error}"] += 1
            return None

    async def fetch(
        self,
        url: str,
        read: Callable[[Reply], T],
        *,
        method: str = "GET",
        days: float = CACHE_DAYS,
        delay: float | None = None,
        cooldown: float = 0,
        advice: str | None = None,
        **parts: Any,
    ) -> T:
        """What `read` makes of the reply.

        Args:
            url: An http or https address.
            read: Turns the reply into JSON values, or raises `FetchError` if it is of no use.
            method: The HTTP method.
            days: How long the result is reused. With 0 it is never stored.
            delay: The pause before this request, in place of `limits.delay`.
            cooldown: Seconds to wait after a 429 that has no Retry-After.
            advice: What to tell the user, once, if the reply is a 429.
            **parts: httpx's `params`, `data`, `json` and `headers`.
        """
        try:
            request = self._http.build_request(method, url, **parts)
            if request.url.scheme not in ("http", "https") or not request.url.host:
                raise ValueError(url)
        except (httpx.InvalidURL, ValueError) as error:
            raise FetchError("not a web address") from error
        cache = self.cache if days else None
        key = f"{version(AGENT)} {read.__name__} {request.url} {request.content!r}"
        if cache and (known := cache.get(key, days)) is not None:
            return known
        host = self._hosts[request.url.netloc]
        pause = self.limits.delay if delay is None else delay

        async def attempt() -> T:
            await asyncio.sleep(max(host.free_at, host.replied + pause) - time.monotonic())
            try:
                async with self._slots:
                    reply = await self._send(request, cooldown)
                    return await asyncio.to_thread(_read, read, reply)
            except TransientError as error:
                if advice and str(error) == "HTTP 429" and advice not in self._advised:
                    self._advised.add(advice)
                    log.warning(advice)
                raise
            finally:
                host.replied = time.monotonic()

        value = await self._in_turn(host, attempt)
        if cache:
            cache.put(key, value)
        return value

    async def _in_turn(self, host: _Host, attempt: Callable[[], Awaitable[T]]) -> T:
        """Try and retry while no other request goes to the host."""

        def back_off(state: RetryCallState) -> None:
            # The pause belongs to the host, so that after the last try the next request keeps it.
            asked = cast(Any, state.outcome).exception().wait
            doubled = self.limits.backoff * 2 ** (state.attempt_number - 1)
            host.free_at = time.monotonic() + max(asked, doubled)
            if asked > LONGEST_WAIT:
                host.failures = HOST_IS_DOWN

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            after=back_off,
            stop=lambda state: state.attempt_number > self.limits.retries or host.is_down,
            reraise=True,
        )
        async with host.turn:
            if host.is_down:
                raise FetchError("skipped, as the host keeps failing")
            try:
                value: T = await retrying(attempt)
            except FetchError:
                host.failures += 1
                raise
            host.failures = 0
            return value

    async def _send(self, request: httpx.Request, cooldown: float) -> Reply:
        if not self._online and self._unanswered >= NETWORK_IS_DOWN:
            raise FetchError("skipped, as there seems to be no network")
        try:
            async with asyncio.timeout(self.limits.timeout):
                response = await self._http.send(request, stream=True)
                try:
                    return await self._receive(request.url, response, cooldown)
                finally:
                    await response.aclose()
        except PrivateAddressError as error:
            raise FetchError("not a public address") from error
        except TimeoutError as error:
            self._unanswered += 1
            raise TransientError("time-out") from error
        except (httpx.ConnectError, httpx.ProxyError) as error:
            self._unanswered += 1
            raise FetchError("unreachable") from error
        except (httpx.InvalidURL, ValueError, OverflowError, ExceptionGroup) as error:
            raise FetchError("not a web address") from error
        except (httpx.HTTPError, OSError) as error:
            raise TransientError("cut-off or malformed reply") from error

    async def _receive(self, url: httpx.URL, response: httpx.Response, cooldown: float) -> Reply:
        self._online, status = True, response.status_code
        if status == 429 or status >= 500:
            wait = _retry_after(response.headers, default=cooldown if status == 429 else 0)
            raise TransientError(f"HTTP {status}", wait)
        # Several layers of packing would swell past any cap within one chunk.
        if response.headers.get("Content-Encoding", "").lower() not in ("", "identity", "gzip"):
            raise FetchError("unknown compression")
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > self.limits.max_bytes:
                raise FetchError("too large")
        return Reply(url, status, response.headers, bytes(body), response.charset_encoding)


def _read(read: Callable[[Reply], T], reply: Reply) -> T:
    try:
        return read(reply)
    except _MISREAD as error:
        raise FetchError("reply of an unexpected shape") from error


def _retry_after(headers: httpx.Headers, default: float) -> float:
    asked = headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        return float(asked)
    return mktime_tz(date) - time.time() if (date := parsedate_tz(asked)) else default
