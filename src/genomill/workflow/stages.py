"""Drive one task from stage to stage. Each `plan` checkpoint takes it to its next jobs."""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import xxhash

from genomill.errors import counted
from genomill.io.atomic import write_atomically
from genomill.steps.context import Context
from genomill.steps.jobs import Job, Steps
from genomill.steps.progress import say
from genomill.steps.tasks import Outcome
from genomill.workflow.jobfiles import job_stem, read_result, write_job

_JOB_START_SECONDS = 1  # Python, numba and the cached kernels
_LOGIN_NODE_SECONDS, _LOGIN_NODE_MB = 2, 1000  # the most that is spared a stay in the queue


class Stages:
    def __init__(self, steps: Steps[Outcome], context: Context, kept: Path, inline: bool) -> None:
        """`kept` holds reusable results. With `inline`, short stages run in this process."""
        self._steps, self._context, self._kept, self._inline = steps, context, kept, inline
        self._awaited: list[Path] | None = None
        self.submitted: list[list[str]] = []  # the .done files of each stage
        self.outcome: Outcome | None = None

    def advance(self, folder: Path) -> None:
        """Go on until jobs must be handed to Snakemake (written into `folder`), or to the end."""
        try:
            if self._awaited is None:
                jobs = next(self._steps)
            else:
                jobs = self._steps.send([read_result(path) for path in self._awaited])
            while self._is_short(jobs):
                jobs = self._steps.send([self._run_inline(job) for job in jobs])
        except StopIteration as finished:
            self.outcome = finished.value
        else:
            self._submit(jobs, folder)

    def _is_short(self, jobs: Sequence[Job[Any]]) -> bool:
        cores, limit = self._context.cores, self._context.settings.jobs.inline_seconds
        here = sum(job.cpu_seconds / min(job.threads, cores) for job in jobs)
        if not self._inline or here >= limit:
            return False
        if self._context.cluster_jobs:
            # A task's first stage reads the inputs, whose cost is only a guess from their size.
            is_small = here < _LOGIN_NODE_SECONDS and all(j.mem_mb <= _LOGIN_NODE_MB for j in jobs)
            return is_small and bool(self.submitted)
        apart = sum(job.cpu_seconds for job in jobs) / cores + _JOB_START_SECONDS
        return here <= apart or len(jobs) == 1

    def _kept_file(self, job: Job[Any]) -> Path | None:
        if not job.reusable:
            return None
        return self._kept / xxhash.xxh3_128_hexdigest(pickle.dumps(job.call))

    def _run_inline(self, job: Job[Any]) -> Any:
        kept = self._kept_file(job)
        if kept and _is_whole(kept):
            return read_result(kept)
        result = job.call(threads=min(job.threads, self._context.cores))
        if kept:
            write_atomically(kept, pickle.dumps(result))
        return result

    def _submit(self, jobs: Sequence[Job[Any]], folder: Path) -> None:
        self._awaited, submitted = [], []
        for number, job in enumerate(jobs):
            kept = self._kept_file(job)
            if kept and _is_whole(kept):
                self._awaited.append(kept)
                continue
            stem = job_stem(folder, job.rule, number)
            if self._context.cluster_jobs:
                job = replace(job, threads=min(job.threads, self._context.job_threads))
            write_job(stem, job, kept)
            submitted.append(f"{stem}.done")
            self._awaited.append(Path(submitted[-1]))
        self.submitted.append(submitted)
        if submitted and self._context.cluster_jobs:
            say(f"Submitting {counted(len(submitted), 'job')}: {jobs[0].rule}")


def _is_whole(kept: Path) -> bool:
    """A power cut can leave a kept result empty, or cut short."""
    with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
        read_result(kept)
        return True
    return False
