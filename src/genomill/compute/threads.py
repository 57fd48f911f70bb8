"""Threads for kernels, which release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Ctrl-C reaches only the main thread. Setting this ends work that runs in the others.
interrupted = threading.Event()


def check_interrupted() -> None:
    if interrupted.is_set():
        raise KeyboardInterrupt


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`, in order, on `threads` threads. Only a few results wait in memory at a time."""

    def call(item: Item) -> Result:
        check_interrupted()
        return function(item)

    if threads <= 1:
        yield from map(call, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(call, item))
            if len(pending) > 3 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def even_ranges(length: int, parts: int) -> list[range]:
    """range(length) cut into at most `parts` pieces of nearly equal size, none of them empty."""
    parts = max(1, min(parts, length))
    cuts = [length * part // parts for part in range(parts + 1)]
    return [range(start, stop) for start, stop in pairwise(cuts) if stop > start]


def map_ranges(function: Callable[[int, int], Result], length: int, threads: int) -> list[Result]:
    """function(start, stop) for one piece of range(length) a thread."""
    pieces = even_ranges(length, threads)
    return list(thread_map(lambda piece: function(piece.start, piece.stop), pieces, len(pieces)))
