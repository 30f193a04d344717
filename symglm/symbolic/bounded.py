"""Give up on a computation that runs too long. SymPy can hang, and offers no way to stop it."""

import ctypes
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import mpmath

Result = TypeVar("Result")

_POLL_SECONDS = 0.02


class _Watchdog:
    """Raises `expired` in the thread that made it, again and again, from the end of its time until it is stopped."""

    def __init__(self, seconds: float) -> None:
        # Not an Exception, so that SymPy's handlers let it pass; a class of its own, so that attempts can nest.
        self.expired: type[BaseException] = type("Expired", (BaseException,), {})
        self.fired = False
        self.armed = False
        self.finished = threading.Event()
        self._thread = threading.get_ident()
        self._clock = _cpu_clock(self._thread)
        self._deadline = self._clock() + seconds
        threading.Thread(target=self._watch, name="symglm-watchdog", daemon=True).start()

    def _watch(self) -> None:
        thread, expired = ctypes.c_ulong(self._thread), ctypes.py_object(self.expired)
        while not self.finished.wait(_POLL_SECONDS):
            # Python changes threads only at calls and loops, so `armed` cannot change between its test and the raise.
            if self._clock() >= self._deadline and self.armed:
                self.fired = True
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, expired)


def _cpu_clock(thread: int) -> Callable[[], float]:
    """The thread's CPU time. Windows and macOS show another thread only that of the whole process."""
    if not hasattr(time, "pthread_getcpuclockid"):
        return time.process_time
    clock = time.pthread_getcpuclockid(thread)

    def read() -> float:
        try:
            return time.clock_gettime(clock)
        except OSError:  # the thread has just ended
            return 0.0

    return read


def attempt(function: Callable[[], Result], seconds: float) -> Result | None:
    """The result of `function()`, or None if it takes more than `seconds` of CPU time.

    The function runs in the calling thread, and its exceptions pass through, as does Ctrl-C. It is interrupted between
    two Python instructions, so a single long call into C, such as a huge integer power, is not cut short.
    """
    precision = mpmath.mp.prec
    watchdog = _Watchdog(seconds)
    try:
        try:
            watchdog.armed = True
            result = function()
        finally:
            watchdog.armed = False
            _receive_pending()
    except watchdog.expired:
        return None
    except Exception:
        if not watchdog.fired:
            raise
        return None  # the interruption was caught, and came back as another error
    finally:
        watchdog.finished.set()
        if watchdog.fired:
            mpmath.mp.prec = precision
    # Code that swallowed the interruption may have gone on with half a result.
    return None if watchdog.fired else result


def _receive_pending() -> None:
    """Entering a Python function delivers an exception that another thread has sent."""
