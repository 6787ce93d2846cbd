"""A transport that connects to public addresses only."""

import asyncio
import ipaddress
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import httpx

_GLOBAL_IPV6 = ipaddress.ip_network("2000::/3")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_RESERVED = [ipaddress.ip_network(n) for n in ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20")]
"""Special-purpose ranges (RFC 6890, 7526 and 9637) that some versions of Python call global."""


class PrivateAddressError(Exception):
    """A URL leads to this machine, its network or a reserved range."""


def is_public(text: str) -> bool:
    """Whether an IP address is on the open internet. An IPv4 address inside IPv6 must be too."""
    address = ipaddress.ip_address(text)
    if any(address in network for network in _RESERVED):
        return False
    if isinstance(address, ipaddress.IPv4Address):
        return address.is_global and not address.is_multicast
    if address in _NAT64:
        return is_public(str(ipaddress.IPv4Address(address.packed[-4:])))
    if inner := address.ipv4_mapped or address.sixtofour:
        return is_public(str(inner))
    return address in _GLOBAL_IPV6 and address.is_global


def resolve(host: str) -> list[str]:
    """The addresses of a host."""
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


class PublicOnly(httpx.AsyncBaseTransport):
    """Looks a host up once, checks every address, and sends the request to a checked one.

    `inner` never sees the name, so a second DNS answer cannot send it elsewhere. It must not
    reuse connections, as two sites on one address have different certificates.
    """

    def __init__(
        self, inner: httpx.AsyncBaseTransport, resolver: Callable[[str], Sequence[str]] = resolve
    ) -> None:
        self.inner, self.resolver = inner, resolver
        # The loop's own few threads would let a handful of dead domains hold up all others.
        self._lookups = ThreadPoolExecutor(64)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        host, loop = request.url.raw_host.decode(), asyncio.get_running_loop()
        try:
            addresses = await loop.run_in_executor(self._lookups, self.resolver, host)
        except (OSError, UnicodeError) as error:
            raise httpx.ConnectError(f"{host} has no address") from error
        if not addresses or not all(map(is_public, addresses)):
            raise PrivateAddressError(host)
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=min(addresses, key=lambda address: ":" in address)),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await self.inner.handle_async_request(pinned)

    async def aclose(self) -> None:
        self._lookups.shutdown(wait=False, cancel_futures=True)
        await self.inner.aclose()
