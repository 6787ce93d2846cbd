import asyncio
import gzip
import os
import random
import threading
import time
from itertools import pairwise

import pytest
from stand_ins import page, quick

from neurank.suggest.web.cache import Cache
from neurank.suggest.web.client import Client
from neurank.suggest.web.crawler import Crawler, site_transport

HOME = "The Anchor is a harbour inn with a coal fire and a long list of local ales."
ABOUT = "The inn was built in 1790 for the pilots who guided ships over the bar."


def crawl(*urls, cache=None, **limits):
    async def run():
        async with Client(quick(**limits), cache, site_transport(private=True)) as client:
            return list((await Crawler(client).passages(urls)).values()), client.failures

    return asyncio.run(run())


def inn(**more):
    links = {"Menu": "/menu", "About us": "/who", "Our History": "http://elsewhere.test/history"}
    return {"/": page(HOME, links=links), "/who": page(ABOUT), **more}


def test_the_home_page_and_its_about_page_are_read_and_nothing_else(serve):
    site = serve(inn())
    assert crawl(site.url) == ([[HOME, ABOUT]], {})
    assert site.paths == ["/robots.txt", "/", "/who"]
    assert site.asked[0].headers["User-Agent"].startswith("neurank/")


def test_a_page_that_robots_txt_closes_is_not_asked_for_even_through_a_redirect(serve):
    rules = "User-agent: neurank\nDisallow: /closed"
    site = serve(inn(**{"/robots.txt": rules, "/who": (301, {"Location": "/closed"}, "")}))
    assert crawl(site.url) == ([[HOME]], {"website: closed by robots.txt": 1})
    assert "/closed" not in site.paths


def test_a_failing_robots_txt_closes_the_site(serve):
    site = serve(inn(**{"/robots.txt": 503}))
    assert crawl(site.url) == ([[]], {"website: HTTP 503": 1})
    assert set(site.paths) == {"/robots.txt"}


def test_a_host_gets_the_pause_that_it_asks_for_even_from_two_venues(serve):
    site = serve(inn(**{"/robots.txt": "User-agent: *\nCrawl-delay: 0.1"}))
    crawl(site.url, f"{site.url}/who")
    assert min(b.at - a.at for a, b in pairwise(site.asked)) >= 0.1


def test_hosts_are_read_at_the_same_time(serve):
    all_here = threading.Barrier(4, timeout=20)
    sites = [serve({"/": lambda _: (all_here.wait(), page(HOME))[1]}) for _ in range(4)]
    assert crawl(*(site.url for site in sites), timeout=30)[0] == [[HOME]] * 4


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (429, "HTTP 429"),
        ((429, {"Retry-After": 86400}, ""), "HTTP 429"),
        (500, "HTTP 500"),
        (404, "HTTP 404"),
        ("", "empty"),
        ((200, {"Content-Length": 9999}, "<html>"), "cut-off or malformed reply"),
        ((302, {"Location": "/"}, ""), "too many redirects"),
        ("<p>" + "x" * 60_000, "too large"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(10**6))), "too large"),
        ((200, {"Content-Encoding": "gzip, gzip"}, b"x"), "unknown compression"),
        ((200, {"Content-Type": "application/pdf"}, b"%PDF"), "not a web page"),
        (bytes(range(256)), "not a web page"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_bad_reply_costs_that_one_site_and_is_counted(serve, answer, reason):
    found = crawl(serve({"/": answer}).url, serve(inn()).url, max_bytes=50_000)
    assert found == ([[], [HOME, ABOUT]], {f"website: {reason}": 1})


def test_a_site_that_never_answers_times_out(serve):
    done = threading.Event()
    site = serve({"*": lambda _: (done.wait(30), 404)[1]})
    assert crawl(site.url, timeout=0.05, retries=0) == ([[]], {"website: time-out": 1})
    done.set()


@pytest.mark.parametrize("url", ["http://127.0.0.1:99999/", "http://127.0.0.1:x/"])
def test_a_malformed_url_costs_that_one_site(url):
    assert crawl(url) == ([[]], {"website: not a web address": 1})


def test_a_retry_waits_as_long_as_the_server_asks(serve):
    site = serve({"/": [(503, {"Retry-After": 1}, ""), page(HOME)]})
    assert crawl(site.url) == ([[HOME]], {})
    assert site.asked[2].at - site.asked[1].at >= 1


@pytest.mark.parametrize(
    ("encoding", "named"),
    [
        ("cp1252", "windows-1252"),
        ("utf-16", "utf-16"),
        ("utf-8", "no-such"),
        ("utf-8", "ascii"),
        ("utf-8", "hex"),
    ],
)
def test_a_page_is_read_in_its_own_encoding(serve, encoding, named):
    text = "Le café sert des crêpes et du thé à la menthe, près de l’église."
    headers = {"Content-Type": f"text/html; charset={named}"}
    assert crawl(serve({"/": (200, headers, page(text).encode(encoding))}).url)[0] == [[text]]


def test_a_second_run_asks_only_for_what_the_first_lost(serve, tmp_path):
    site = serve(inn(**{"/who": [500, page(ABOUT)]}))
    assert crawl(site.url, cache=Cache(tmp_path), retries=0)[0] == [[HOME]]
    site.asked.clear()
    assert crawl(site.url, cache=Cache(tmp_path)) == ([[HOME, ABOUT]], {})
    assert site.paths == ["/who"]


@pytest.mark.parametrize(
    ("hours", "asked"), [(23, []), (25, ["/robots.txt"]), (31 * 24, ["/robots.txt", "/", "/who"])]
)
def test_robots_txt_is_reused_for_a_day_and_pages_for_a_month(serve, tmp_path, hours, asked):
    site = serve(inn())
    crawl(site.url, cache=Cache(tmp_path))
    site.asked.clear()
    for entry in tmp_path.iterdir():
        os.utime(entry, (time.time() - hours * 3600,) * 2)
    assert crawl(site.url, cache=Cache(tmp_path))[0] == [[HOME, ABOUT]]
    assert site.paths == asked


def test_a_damaged_or_empty_cache_file_is_fetched_again_and_repaired(serve, tmp_path):
    site, cache, chance = serve(inn()), Cache(tmp_path), random.Random(0)
    crawl(site.url, cache=cache)
    for kind in ("flip", "flip", "flip", "cut", "empty"):
        for entry in sorted(tmp_path.iterdir()):
            content = bytearray(entry.read_bytes())
            at = chance.randrange(10, len(content) - 10)  # gzip's header has unchecked fields.
            content[at] ^= 0xFF
            entry.write_bytes(content[: {"flip": None, "cut": at, "empty": 0}[kind]])
        site.asked.clear()
        assert crawl(site.url, cache=cache) == ([[HOME, ABOUT]], {})
        assert len(site.asked) == 3
    crawl(site.url, cache=cache)
    assert len(site.asked) == 3


def test_no_flipped_bit_changes_a_cached_value(tmp_path):
    cache, value = Cache(tmp_path), {"passages": [HOME], "links": []}
    cache.put("key", value)
    (entry,) = tmp_path.iterdir()
    whole, chance = entry.read_bytes(), random.Random(0)
    for at in range(len(whole)):
        flipped = whole[at] ^ 1 << chance.randrange(8)
        entry.write_bytes(whole[:at] + bytes([flipped]) + whole[at + 1 :])
        assert cache.get("key", days=1) in (None, value)


@pytest.mark.parametrize(
    ("rules", "path"),
    [
        (b"\xef\xbb\xbfUser-agent: *\nDisallow: /who", "/who"),
        (b"# caf\xe9\nUser-agent: *\nDisallow: /who", "/who"),
        (b"User-agent: *\nDisallow: /caf\xe9", "/caf%E9"),
        ("User-agent: *\nDisallow: /café".encode(), "/café"),
    ],
)
def test_robots_txt_is_obeyed_whatever_bytes_it_holds(serve, rules, path):
    site = serve({"/robots.txt": rules, "*": page(HOME)})
    found = crawl(site.url, site.url + path)
    assert found == ([[HOME], []], {"website: closed by robots.txt": 1})


def test_real_pages_give_clean_passages_and_lead_to_their_about_pages(serve, shared):
    pages = {p.stem: p.read_bytes() for p in (shared / "data/descriptions/pages").glob("*.html")}
    about = {"*": pages["mdp_woodworks_about"], "/robots.txt": 404}
    sites = [
        serve({"/": html} | (about if name == "mdp_woodworks" else {}))
        for name, html in pages.items()
    ]
    found = dict(zip(pages, crawl(*(site.url for site in sites))[0], strict=True))
    assert [name for name, texts in found.items() if not texts] == ["alinea"]
    assert any("with his grandfather" in text for text in found["mdp_woodworks"])
    assert not any(set(text) & set("<\n\ufffd") for texts in found.values() for text in texts)
