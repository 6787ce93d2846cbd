"""A worker that starts early is used if it suits, and is never left behind."""

import pytest

from neurank.study import processes


@pytest.fixture(autouse=True)
def _two_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


def test_an_early_worker_that_is_not_needed_ends_even_after_an_error():
    started = []

    def fail():
        with processes.head_start():
            started.extend(processes._early)
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    ((handle, pipe),) = started
    assert handle.poll() is not None
    assert pipe.closed


def test_the_early_worker_is_the_first_of_one_thread_and_is_then_the_sweeps_to_end():
    with processes.head_start():
        (early,) = processes._early
        other, taken = processes.start(2), processes.start(1)
    alive = early.handle.poll() is None
    for handle, pipe in (other, taken):
        handle.kill()
        handle.wait()
        pipe.close()
    assert other is not early
    assert taken is early
    assert alive


def test_one_core_starts_no_worker(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with processes.head_start():
        assert not processes._early
