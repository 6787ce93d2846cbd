import signal

import numpy as np
import pytest
from numba import njit

from neurank.interrupts import interruptible
from neurank.study.config.composer import Composer
from neurank.study.sweeps.worker import Worker


@njit
def arrays(steps):
    total = np.zeros(1)
    for _ in range(steps):
        total[0] = np.cos(total[0])
    return total, total + 1


def interrupted_in_compiled_code():
    arrays(1)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
        while True:
            arrays(5_000_000)
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_ctrl_c_in_compiled_code_stops_a_sweep_and_is_no_failed_job():
    with pytest.raises(KeyboardInterrupt):
        Worker(Composer(), "id").attempt([], interrupted_in_compiled_code)


@pytest.mark.parametrize("error", [SystemError, SystemExit])
def test_other_errors_stay_as_they_are(error):
    with pytest.raises(error), interruptible():
        raise error


def test_an_error_while_an_earlier_interruption_is_handled_stays_an_error():
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt:
        with pytest.raises((SystemError, KeyboardInterrupt)) as raised, interruptible():
            raise SystemError  # noqa: B904
    assert raised.type is SystemError
