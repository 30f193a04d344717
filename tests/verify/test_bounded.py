import _thread
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest

from symglm.symbolic.bounded import attempt


def spin():
    while True:
        pass


def test_a_result_comes_back_and_an_error_passes_through():
    assert attempt(lambda: 42, 5) == 42
    with pytest.raises(ZeroDivisionError):
        attempt(lambda: 1 / 0, 5)


def test_an_endless_loop_is_stopped_in_any_thread():
    assert attempt(spin, 0.02) is None
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda function: attempt(function, 0.05), [spin, lambda: 1, spin])) == [None, 1, None]


def test_it_works_without_a_clock_for_each_thread(monkeypatch):
    monkeypatch.delattr(time, "pthread_getcpuclockid", raising=False)
    assert attempt(spin, 0.02) is None


def test_waiting_does_not_count():
    assert attempt(lambda: time.sleep(0.3) or "woke", 0.1) == "woke"


@pytest.mark.parametrize("caught", [Exception, BaseException])
def test_a_handler_cannot_keep_it_running(caught):
    def stubborn():
        try:
            spin()
        except caught:
            spin()

    assert attempt(stubborn, 0.02) is None


def test_a_result_made_after_a_swallowed_interruption_is_dropped():
    def careless():
        try:
            spin()
        except BaseException:
            return "half a result"

    assert attempt(careless, 0.02) is None


def test_attempts_nest_and_each_keeps_its_own_limit():
    assert attempt(lambda: (attempt(spin, 0.02), "went on"), 30) == (None, "went on")
    assert attempt(lambda: (attempt(spin, 30), "went on"), 0.02) is None


def test_ctrl_c_gets_through():
    def interrupted():
        threading.Timer(0.02, _thread.interrupt_main).start()
        spin()

    with pytest.raises(KeyboardInterrupt):
        attempt(interrupted, 30)


def test_mpmath_gets_its_precision_back():
    def precise():
        mpmath.mp.prec = 999
        spin()

    before = mpmath.mp.prec
    attempt(precise, 0.02)
    assert mpmath.mp.prec == before


def test_no_interruption_arrives_after_the_end():
    def about_as_long_as_the_limit():
        end = time.perf_counter() + 0.02
        while time.perf_counter() < end:
            pass
        return True

    assert {attempt(about_as_long_as_the_limit, 0) for _ in range(25)} <= {True, None}
    time.sleep(0.1)
    assert not [thread for thread in threading.enumerate() if thread.name == "symglm-watchdog"]
