"""No test here opens a connection: both the resolver and the transport are fakes."""

import asyncio

import httpx
import pytest
from stand_ins import page, quick

from neurank.suggest.web.client import Client
from neurank.suggest.web.crawler import Crawler, site_transport
from neurank.suggest.web.guard import PublicOnly, is_public

PUBLIC, TEXT = "93.184.216.34", "A quiet garden with a pond and many old trees to sit under."


def crawl(url, resolver, answer=lambda request: httpx.Response(200, html=page(TEXT))):
    sent = []

    def inner(request):
        sent.append(request)
        return httpx.Response(404) if request.url.path == "/robots.txt" else answer(request)

    async def run():
        transport = PublicOnly(httpx.MockTransport(inner), resolver)
        async with Client(quick(), transport=transport) as client:
            return (await Crawler(client).passages([url]))[url], client.failures, sent

    return asyncio.run(run())


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "192.168.0.9", "172.16.0.1", "169.254.1.1", "100.64.0.1"),
        *("0.0.0.0", "224.0.0.1", "::1", "::", "fe80::1", "fec0::1", "fd00::1", "ff02::1"),
        *("::ffff:10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::", "::10.0.0.1"),
        *("192.0.0.8", "192.0.0.255", "192.88.99.1", "3fff::1", "3fff:fff::1", "198.18.0.1"),
        *("::ffff:192.0.0.8", "64:ff9b::192.88.99.1", "2002:c000:8::", "2001:db8::1", "5f00::1"),
    ],
)
def test_an_address_off_the_open_internet_is_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize(
    "address", [PUBLIC, "192.0.1.1", "192.88.100.1", "2606:2800:220:1::1", f"64:ff9b::{PUBLIC}"]
)
def test_an_ordinary_address_is_public(address):
    assert is_public(address)


def test_the_guard_is_on_by_default():
    assert isinstance(site_transport(), PublicOnly)


@pytest.mark.parametrize("addresses", [["10.0.0.1"], [PUBLIC, "127.0.0.1"]])
def test_a_host_with_any_private_address_gets_no_request(addresses):
    assert crawl("http://inn.test/", lambda host: addresses) == (
        [],
        {"website: not a public address": 1},
        [],
    )


def test_the_request_goes_to_the_checked_address_under_the_sites_name():
    texts, _, sent = crawl("https://inn.test/", lambda host: [PUBLIC])
    assert texts == [TEXT]
    assert {(r.url.host, r.headers["Host"], r.extensions["sni_hostname"]) for r in sent} == {
        (PUBLIC, "inn.test", "inn.test")
    }


def test_a_second_dns_answer_cannot_bypass_the_check():
    answers = iter([[PUBLIC], ["127.0.0.1"]])
    _, failures, sent = crawl("http://inn.test/", lambda host: next(answers))
    assert [request.url.host for request in sent] == [PUBLIC]
    assert failures == {"website: not a public address": 1}


@pytest.mark.parametrize(
    ("target", "reason"),
    [("http://office.test/", "not a public address"), ("ftp://inn.test/", "not a web address")],
)
def test_a_redirect_is_checked_like_the_first_address(target, reason):
    known = {"inn.test": [PUBLIC], "office.test": ["192.168.1.1"]}
    _, failures, sent = crawl(
        "http://inn.test/", known.get, lambda _: httpx.Response(302, headers={"Location": target})
    )
    assert {request.headers["Host"] for request in sent} == {"inn.test"}
    assert failures == {f"website: {reason}": 1}


def test_without_a_network_the_crawler_stops_trying():
    asked = []

    def offline(host):
        asked.append(host)
        raise OSError

    async def run():
        transport = PublicOnly(httpx.MockTransport(pytest.fail), offline)
        async with Client(quick(concurrency=1), transport=transport) as client:
            await Crawler(client).passages(f"http://{n}.test/" for n in range(150))
            return client.failures.total()

    assert (asyncio.run(run()), len(asked)) == (150, 100)
