"""The transport is a fake, and pauses are recorded instead of waited for."""

import asyncio

import httpx
import pytest

from neurank.suggest.web.client import Client, Reply
from neurank.suggest.web.limits import Limits


@pytest.fixture
def ask(monkeypatch):
    """Make `times` requests to a host that always gives one answer. Returns each try's pause."""
    pauses, tries, sleep = [], [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda pause: (pauses.append(pause), sleep(0))[1])

    def requests(times, status, headers=None, **limits):
        def answer(request):
            tries.append(round(max(pauses[-1], 0), -1))
            return httpx.Response(status, headers=headers)

        async def run():
            async with Client(Limits(**limits), transport=httpx.MockTransport(answer)) as client:
                for _ in range(times):
                    await client.ask("service", "http://service.test", Reply.json)

        asyncio.run(run())
        return tries

    return requests


def test_the_backoff_doubles_and_the_next_request_keeps_the_last_pause(ask):
    assert ask(2, 503, retries=2, backoff=10) == [0, 10, 20, 40, 10, 20]


def test_a_refusal_is_not_tried_again_and_ten_failures_end_the_requests(ask):
    assert len(ask(15, 403, retries=5)) == 10


@pytest.mark.parametrize("wait", [121, "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_host_that_asks_for_a_long_wait_is_left_alone(ask, wait):
    assert ask(3, 429, {"Retry-After": str(wait)}, retries=5) == [0]
