"""What must be undone when a run ends, however it ends."""

import atexit
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

_actions: list[Callable[[], object]] = []


def at_end(action: Callable[[], object]) -> None:
    """Actions run once, the latest first."""
    _actions.append(action)


@atexit.register
def clean_up() -> None:
    while _actions:
        with suppress(OSError):
            _actions.pop()()


def after_a_while(seconds: float, action: Callable[[], object]) -> None:
    """Do something later, unless the run has ended by then."""
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()


def stop_timers() -> None:
    """Snakemake leaves a timer that would hold the process for another second."""
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()


def leave(status: int) -> NoReturn:
    """Exit at once: without waiting for threads, and without unloading numba, which is slow."""
    atexit._run_exitfuncs()  # also removes Snakemake's temporary folders
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)
