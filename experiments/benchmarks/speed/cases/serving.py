"""Suggesting with a model that stays loaded, and crawling sites that this process serves."""

import asyncio
import time
from dataclasses import replace

import inputs
import polars as pl
from bench import Bench, Result, cpu_seconds

from neurank import Model
from neurank.data.collection import VenueData
from neurank.suggest.suggestions import suggest
from neurank.suggest.web.client import Client
from neurank.suggest.web.crawler import Crawler, site_transport
from neurank.suggest.web.limits import Limits

SITES, LATENCY = 20, 0.25
TEXT = "The Anchor is a harbour inn with a coal fire, a walled garden and a long list of ales. "
PAGE = f'<html><body><a href="/about">About</a><main><p>{TEXT * 3}</p></main></body></html>'


def request(bench: Bench) -> Result:
    """One person's 1,000 candidates by `features=full`, once the model has met those venues."""
    model, collection = Model.load(inputs.job(bench, *inputs.FULL)), inputs.venues(2).collections[0]
    seconds = []
    for query in collection.requests["query"].head(4):
        history = collection.history.filter(query=query)
        unrated = collection.venues.join(history, on="venue", how="anti").head(1000)
        asked = replace(
            collection,
            requests=collection.requests.filter(query=query),
            history=history,
            candidates=unrated.select("venue", query=pl.lit(query)),
        )
        seconds.append(cpu_seconds(lambda c=asked: suggest(model, VenueData([c]), explain=True)))
    return Result(sorted(seconds[1:])[1], seconds[0], "the first request")


def crawling(bench: Bench) -> Result:
    """Wall time for 20 loopback sites that answer each of three requests after 0.25 s."""
    return Result(*asyncio.run(_crawl(SITES * bench.scale)), "one site at a time, wall time")


async def _crawl(sites: int) -> list[float]:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        body = "" if b"robots.txt" in await reader.readuntil(b"\r\n\r\n") else PAGE
        await asyncio.sleep(LATENCY)
        writer.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        writer.close()

    servers = [await asyncio.start_server(answer, "127.0.0.1", 0) for _ in range(sites)]
    urls = [f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/" for server in servers]
    seconds = []
    for batches in ([urls], [[url] for url in urls]):
        # Polite pauses are off, as they would favour the concurrent crawl.
        async with Client(Limits(delay=0), transport=site_transport(private=True)) as client:
            start = time.perf_counter()
            found = [await Crawler(client).passages(batch) for batch in batches]
            seconds.append(time.perf_counter() - start)
        assert all(text for batch in found for text in batch.values()), "A site was not read."
    for server in servers:
        server.close()
    return seconds
