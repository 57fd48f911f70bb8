"""A job is a function call that may run on another machine."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Job(Generic[Result]):
    """`call(threads=n)` with what it needs. The call and its result must pickle, and be small."""

    rule: str  # in rules/
    call: Callable[..., Result]  # a functools.partial of a module-level function
    cpu_seconds: float  # an estimate, which sets the time limit
    mem_mb: int  # beyond what the interpreter itself needs
    threads: int = 1  # the most that it can use
    # The result depends on the call alone, so it is kept for the rerun of a failed task.
    reusable: bool = False


# A pipeline is a generator: it yields a stage of independent jobs, and is sent their results.
Steps = Generator[Sequence[Job[Any]], list[Any], Result]


def run_jobs(jobs: Sequence[Job[Result]]) -> Steps[list[Result]]:
    """`results = yield from run_jobs(jobs)` waits for a stage and gives its results in order."""
    return (yield jobs) if jobs else []


def run_here(steps: Steps[Result], threads: int = 1) -> Result:
    """Run every job of `steps` in this process, as a notebook or a test would."""
    try:
        jobs = next(steps)
        while True:
            jobs = steps.send([job.call(threads=threads) for job in jobs])
    except StopIteration as finished:
        result: Result = finished.value
        return result
