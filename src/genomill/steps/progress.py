"""Tell the user what is going on. In a job, this goes to the job's log."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def say(message: str) -> None:
    # One write, since tasks speak from several threads.
    print(f"{message}\n", end="", file=sys.stderr, flush=True)


def counting(items: Iterable[Item], total: int, noun: str) -> Iterator[Item]:
    """Pass `items` through, with a running count if someone is watching."""
    watched, shown = sys.stderr.isatty(), time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if watched and time.monotonic() - shown > 0.2:
            shown = time.monotonic()
            print(f"  {done:,} of {total:,} {noun}\r", end="", file=sys.stderr, flush=True)
    if watched:
        print("\x1b[K", end="", file=sys.stderr, flush=True)
