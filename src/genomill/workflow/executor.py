"""Snakemake's executor for Grid Engine and Slurm.

The stock ones wait for ever for a job that has left the queue unseen, and notice a job's end
late, which every round of a dereplication would pay for. Here a job leaves a mark when it ends,
and one listing of the queue finds those that could not.

Snakemake imports this module whenever it starts. Keep it light.
"""

import asyncio
import os
import shlex
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Optional

from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.settings import CommonSettings, ExecutorSettingsBase

from genomill.digests import digest_of
from genomill.workflow.schedulers import SCHEDULERS, SchedulerError, State, Status, Submission

_MARK_SECONDS = 0.1  # between looks at the marks, which cost the scheduler nothing

common_settings = CommonSettings(
    non_local_exec=True,
    implies_no_shared_fs=False,
    job_deploy_sources=False,
    pass_envvar_declarations_to_cmd=False,
    auto_deploy_default_storage_provider=False,
)


@dataclass
class ExecutorSettings(ExecutorSettingsBase):  # type: ignore[misc]
    scheduler: Optional[str] = field(  # noqa: UP045 (Snakemake reads this annotation)
        default=None,
        metadata={"help": "The cluster's scheduler.", "choices": [*SCHEDULERS], "required": True},
    )


class Executor(RemoteExecutor):  # type: ignore[misc]
    def __post_init__(self) -> None:
        self._session = self.workflow.globals["session"]
        self._scheduler = SCHEDULERS[self.executor_settings.scheduler]
        self._name_suffix = f".gm{digest_of(os.getcwd())[:8]}"
        self._has_submitted = False
        self._listed_at = time.monotonic()
        self._last_trouble = ""

    @property
    def tmpdir(self) -> str:
        """Job scripts and marks go with the run's other working files."""
        return str(self._session.folder.absolute() / "scripts")

    def get_python_executable(self) -> str:
        return shlex.quote(sys.executable)

    def format_job_exec(self, job: Any) -> str:
        """A Snakemake on the node doubles a job's start. Only some options have need of one."""
        workflow = self.workflow
        if (
            workflow.deployment_settings.deployment_method
            or workflow.remote_execution_settings.precommand
            or job.rule.resources["tmpdir"].raw != "system_tmpdir"
        ):
            return str(super().format_job_exec(job))
        patience = workflow.execution_settings.latency_wait
        arguments = map(str, (job.input.call, job.output.result, job.log[0], job.threads, patience))
        call = shlex.join([sys.executable, "-P", "-m", "genomill.workflow.node", *arguments])
        # As Snakemake would: Arrow and OpenMP otherwise start a thread for each core of the node.
        limits = f"OMP_NUM_THREADS={job.threads} NUMEXPR_NUM_THREADS={job.threads}"
        steps = self.get_job_exec_prefix(job), f"{limits} {call}", self.get_job_exec_suffix(job)
        return " && ".join(steps)

    def get_job_exec_prefix(self, job: Any) -> str:
        steps = [
            # Grid Engine makes each thread's stack as large as h_vmem, which leaves room for none.
            "{ ulimit -S -s 8192 2>/dev/null || true; }",
            "export MALLOC_ARENA_MAX=2 OPENBLAS_NUM_THREADS=1",
            f"cd {shlex.quote(os.getcwd())}",
        ]
        if libraries := os.environ.get("LD_LIBRARY_PATH"):  # qsub -V leaves it out
            steps.append(f"export LD_LIBRARY_PATH={shlex.quote(libraries)}")
        return " && ".join(steps)

    def get_job_exec_suffix(self, job: Any) -> str:
        mark = shlex.quote(os.path.join(self.tmpdir, _mark(job)))
        return f"touch {mark}.succeeded || {{ touch {mark}.failed; exit 1; }}"

    def run_job(self, job: Any) -> None:
        if not self._has_submitted:
            self._has_submitted = True
            self._remove_jobs_of_project()  # those of a killed run, which nobody waits for
        site, log = self._session.settings.cluster, Path(job.log[0]).with_suffix(".out")
        submitted = SubmittedJobInfo(job, aux={"log": str(log)})
        script = os.path.join(self.tmpdir, f"{_mark(job)}.sh")
        minutes = min(job.resources.runtime, site.max_minutes or job.resources.runtime)
        name = job.name + self._name_suffix
        request = Submission(name, script, str(log), job.threads, job.resources.mem_mb, minutes)
        try:
            os.makedirs(self.tmpdir, exist_ok=True)
            log.parent.mkdir(parents=True, exist_ok=True)
            self.write_jobscript(job, script)
            submitted.external_jobid = self._scheduler.submit(request, site)
        except (SchedulerError, OSError) as error:
            self._fail(submitted, f"it could not be submitted: {error}")
        else:
            self.logger.info(f"Submitted job {job.jobid} as {submitted.external_jobid}.")
            self.report_job_submission(submitted, register_job=False)

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        if not active_jobs:
            return
        marks: set[str] = set()
        with suppress(OSError):  # the file server is away for a moment
            marks.update(os.listdir(self.tmpdir))
        queue = self._queue_if_due()
        for submitted in active_jobs:
            status = self._status(submitted, marks, queue)
            if status.state is State.ACTIVE:
                yield submitted
            elif status.state is State.SUCCEEDED:
                for suffix in ("sh", "succeeded"):  # the folder is listed ten times a second
                    with suppress(OSError):
                        os.unlink(os.path.join(self.tmpdir, f"{_mark(submitted.job)}.{suffix}"))
                self.report_job_success(submitted)
            else:
                if status.state is State.STUCK:
                    self._remove([submitted.external_jobid])
                self._fail(submitted, status.cause)

    async def sleep(self) -> None:
        await asyncio.sleep(_MARK_SECONDS)

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        # Not `active_jobs`, which is empty while they are checked and lacks one being submitted.
        if self._has_submitted:
            self._remove_jobs_of_project()

    def print_job_error(self, job_info: Any, msg: str | None = None, **details: Any) -> None:
        job_info.job.log_error(msg, **details)

    def _status(self, submitted: Any, marks: set[str], queue: dict[str, Status] | None) -> Status:
        mark, job_id = _mark(submitted.job), submitted.external_jobid
        if f"{mark}.succeeded" in marks:
            return Status(State.SUCCEEDED)
        if queue is None:
            return Status(State.ACTIVE)
        if job_id in queue:
            submitted.aux.pop("missed_at", None)
            return queue[job_id]
        if ending := self._scheduler.ending(job_id):
            return ending
        if f"{mark}.failed" in marks:
            return Status(State.FAILED, "it ended with an error")
        missed_for = time.monotonic() - submitted.aux.setdefault("missed_at", time.monotonic())
        if missed_for < self.workflow.execution_settings.latency_wait:  # the mark may yet show
            return Status(State.ACTIVE)
        return Status(State.FAILED, "it left the queue unfinished; it was deleted or killed")

    def _queue_if_due(self) -> dict[str, Status] | None:
        pause = self.workflow.remote_execution_settings.seconds_between_status_checks
        if time.monotonic() - self._listed_at < pause:
            return None
        try:
            return self._scheduler.queue()
        except SchedulerError as error:  # jobs go on while their scheduler is down
            if str(error) != self._last_trouble:
                self.logger.warning(f"Cannot list the queue, and will try again: {error}")
            self._last_trouble = str(error)
            return None
        finally:
            self._listed_at = time.monotonic()

    def _fail(self, submitted: Any, cause: str) -> None:
        number = f" [job {submitted.external_jobid}]" if submitted.external_jobid else ""
        self.report_job_error(submitted, msg=cause + number, aux_logs=[submitted.aux["log"]])

    def _remove_jobs_of_project(self) -> None:
        with suppress(SchedulerError):
            self._remove(
                [
                    job_id
                    for job_id, status in self._scheduler.queue().items()
                    if status.name.endswith(self._name_suffix)
                    and status.state in (State.ACTIVE, State.STUCK)
                ]
            )

    def _remove(self, job_ids: Sequence[str]) -> None:
        if job_ids:
            with suppress(SchedulerError):  # one has just ended
                self._scheduler.remove(job_ids)


def _mark(job: Any) -> str:
    return f"{job.jobid}.{job.attempt}"
