"""Drive one task from stage to stage. Each `plan` checkpoint takes it to its next jobs."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xxhash

from genomill.io.atomic import write_atomically
from genomill.steps.context import Context
from genomill.steps.jobs import Job, Steps
from genomill.steps.tasks import Outcome
from genomill.workflow.jobfiles import job_stem, read_result, write_job

_JOB_START_SECONDS = 1  # Python, numba and the cached kernels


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
        cores = self._context.cores
        here = sum(job.cpu_seconds / min(job.threads, cores) for job in jobs)
        apart = sum(job.cpu_seconds for job in jobs) / cores + _JOB_START_SECONDS
        no_slower = here <= apart or len(jobs) == 1
        return self._inline and no_slower and here < self._context.settings.jobs.inline_seconds

    def _kept_file(self, job: Job[Any]) -> Path | None:
        if not job.reusable:
            return None
        return self._kept / xxhash.xxh3_128_hexdigest(pickle.dumps(job.call))

    def _run_inline(self, job: Job[Any]) -> Any:
        kept = self._kept_file(job)
        if kept and kept.exists():
            return read_result(kept)
        result = job.call(threads=min(job.threads, self._context.cores))
        if kept:
            write_atomically(kept, pickle.dumps(result))
        return result

    def _submit(self, jobs: Sequence[Job[Any]], folder: Path) -> None:
        self._awaited, submitted = [], []
        for number, job in enumerate(jobs):
            kept = self._kept_file(job)
            if kept and kept.exists():
                self._awaited.append(kept)
                continue
            stem = job_stem(folder, job.rule, number)
            write_job(stem, job, kept)
            submitted.append(f"{stem}.done")
            self._awaited.append(Path(submitted[-1]))
        self.submitted.append(submitted)
