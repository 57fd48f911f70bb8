"""What a pipeline may ask of the run that it is part of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from genomill.catalog.database import Catalog
from genomill.config.settings import Settings
from genomill.steps.plans import Job, PlannedJob

_LOCAL_JOB_THREADS = 8  # beyond this, the Python between the kernels becomes the limit
# The least work for a job. Starting one takes a second here, and a wait in the queue on a cluster.
_LEAST_LOCAL_SECONDS, _LEAST_CLUSTER_SECONDS = 5, 20
_JOB_START_SECONDS = 1  # Python, numba and the cached kernels
# Stages that need less time and memory than this run on the login node.
_LOGIN_NODE_SECONDS, _LOGIN_NODE_MB = 2, 1000


@dataclass(frozen=True)
class Context:
    settings: Settings
    catalog: Catalog
    cores: int = 1  # that the main process may use
    cluster_jobs: int = 0  # that may be queued at once; 0 without a cluster
    dry_run: bool = False
    one_line: bool = False  # the settings are a command's options, not a project's config.yaml
    deployed: bool = False  # jobs must run in a container or a conda environment
    # Data that a checkpoint has loaded, kept under its plan's path to spare a later step the load.
    handed_on: dict[Path, Any] = field(default_factory=dict)

    @property
    def own_folders(self) -> list[Path]:
        """Where a search for inputs must not look."""
        return [self.settings.store, self.settings.results]

    @property
    def job_threads(self) -> int:
        """What a job that scales with threads should ask for."""
        if self.cluster_jobs:
            return self.settings.jobs.threads
        return self.cores // math.ceil(self.cores / _LOCAL_JOB_THREADS)

    @property
    def job_slots(self) -> int:
        """How many such jobs can run at once."""
        return self._slots(self.job_threads)

    @property
    def least_job_seconds(self) -> float:
        """The CPU time that makes such a job worth its start."""
        return min(self._least_seconds, self.settings.jobs.seconds) * self.job_threads

    @property
    def _least_seconds(self) -> float:
        return _LEAST_CLUSTER_SECONDS if self.cluster_jobs else _LEAST_LOCAL_SECONDS

    def _slots(self, threads: int) -> int:
        return self.cluster_jobs or max(self.cores // threads, 1)

    def is_short(self, stage: Sequence[Job | PlannedJob]) -> bool:
        """Whether these jobs end sooner in the main process than in processes of their own."""
        here = sum(job.cpu_seconds / min(job.threads, self.cores) for job in stage)
        if self.deployed or here >= self.settings.jobs.inline_seconds:
            return False
        if self.cluster_jobs:
            are_light = all(job.mem_mb <= _LOGIN_NODE_MB and not job.reads_inputs for job in stage)
            return are_light and here < _LOGIN_NODE_SECONDS
        apart = sum(job.cpu_seconds for job in stage) / self.cores + _JOB_START_SECONDS
        return here <= apart or len(stage) == 1

    def job_count(self, cpu_seconds: float, threads: int | None = None) -> int:
        """How many jobs of `threads` threads should share this much work."""
        threads = threads or self.job_threads
        seconds = cpu_seconds / threads
        worth_starting = min(self._slots(threads), int(seconds / self._least_seconds))
        return max(math.ceil(seconds / self.settings.jobs.seconds), worth_starting, 1)

    def batches(
        self, cpu_seconds: Sequence[float], threads: int | None = None, most_items: int = 1 << 62
    ) -> list[range]:
        """Cut items with these costs into runs of about equal cost, one a job."""
        if not len(cpu_seconds):
            return []
        running = np.cumsum(cpu_seconds)
        count = min(self.job_count(float(running[-1]), threads), len(running))
        count = max(count, math.ceil(len(running) / most_items))
        middles = running - np.asarray(cpu_seconds) / 2
        cuts = np.searchsorted(middles, running[-1] * np.arange(1, count) / count).tolist()
        return [
            range(start, stop)
            for start, stop in zip([0, *cuts], [*cuts, len(running)], strict=True)
            if stop > start
        ]
