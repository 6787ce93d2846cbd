"""Time the ranking of one person's candidates, and the crawling of slow loopback sites."""

import argparse
import asyncio
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import polars as pl

from neurank.data.collection import VenueData
from neurank.study.config import compose
from neurank.study.model import Model
from neurank.study.parts import load_data
from neurank.suggest.suggestions import suggest
from neurank.suggest.web.client import Client
from neurank.suggest.web.crawler import Crawler, site_transport
from neurank.suggest.web.limits import Limits

TEXT = "The Anchor is a harbour inn with a coal fire, a walled garden and a long list of ales. "
PAGE = f'<html><body><a href="/about">About</a><main><p>{TEXT * 3}</p></main></body></html>'


def time_ranking(jobs: list[Path], overrides: list[str], size: int) -> None:
    collection = load_data(compose(overrides)).collections[0]
    for job in jobs:
        model, clocks = Model.load(job), []
        for query in collection.requests["query"].head(4):
            own = pl.col("query") == query
            history = collection.history.filter(own)
            unrated = collection.venues.join(history, on="venue", how="anti").head(size)
            # A new collection each time, as in a service. Only the work on reviews is reused.
            request = replace(
                collection,
                requests=collection.requests.filter(own),
                history=history,
                candidates=unrated.select("venue", query=pl.lit(query)),
            )
            wall, cpu = time.perf_counter(), time.process_time()
            (answer,) = suggest(model, VenueData([request]), explain=True)
            clocks.append((time.perf_counter() - wall, time.process_time() - cpu))
        wall, cpu = map(median, zip(*clocks[1:], strict=True))
        print(
            f"{job.name}: {len(answer.suggestions):,} candidates in {cpu:.2f} CPU s "
            f"({wall:.2f} s wall); the first request took {clocks[0][1]:.2f} CPU s"
        )


async def time_crawling(sites: int, latency: float) -> None:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        body = "" if b"robots.txt" in await reader.readuntil(b"\r\n\r\n") else PAGE
        await asyncio.sleep(latency)
        writer.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        writer.close()

    servers = [await asyncio.start_server(answer, "127.0.0.1", 0) for _ in range(sites)]
    urls = [f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/" for server in servers]
    seconds = {}
    for name, batches in {"together": [urls], "one at a time": [[url] for url in urls]}.items():
        # Polite pauses are off, as they would favour the concurrent crawl.
        async with Client(Limits(delay=0), transport=site_transport(private=True)) as client:
            start = time.perf_counter()
            found = [await Crawler(client).passages(batch) for batch in batches]
            seconds[name] = time.perf_counter() - start
        read = sum(bool(passages) for batch in found for passages in batch.values())
        print(f"{name}: {read} of {sites} sites in {seconds[name]:.1f} s")
    print(f"{seconds['one at a time'] / seconds['together']:.1f} times faster")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="data= and data.path= of the jobs")
    parser.add_argument("--job", type=Path, action="append", default=[], help="a job folder")
    parser.add_argument("--candidates", type=int, default=1000)
    parser.add_argument("--sites", type=int, default=200, help="0 skips the crawl")
    parser.add_argument("--latency", type=float, default=0.25, help="seconds for each reply")
    arguments = parser.parse_args()
    if arguments.job:
        time_ranking(arguments.job, arguments.overrides, arguments.candidates)
    if arguments.sites:
        asyncio.run(time_crawling(arguments.sites, arguments.latency))
