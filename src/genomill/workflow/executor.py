"""Snakemake's executor for Grid Engine and Slurm. docs/reference/clusters.md says why it exists.

When a job ends it leaves an empty file, its mark, so the scheduler need not be asked. The tracker
finds the jobs that died without leaving one.

Snakemake imports this module whenever it starts. Keep it light.
"""

import asyncio
import os
import shlex
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Optional

from snakemake_interface_common.exceptions import WorkflowError
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.settings import CommonSettings, ExecutorSettingsBase

from genomill.workflow.job_tracker import JobTracker, Patience, TrackedJob
from genomill.workflow.schedulers import SCHEDULERS, State, Status, Submission, environment_script

_MARK_SECONDS = 0.1  # between looks at the marks
_LONG_WAIT_SECONDS = 600
_QUEUE_RESOURCES = {"sge": "sge_queue", "slurm": "slurm_partition"}  # as the stock plugins have it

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
        from genomill.workflow.project import Project

        if Project.current is None:
            raise WorkflowError("this executor is for workflows that include genomill's rules")
        workflow, self._project = self.workflow, Project.current
        self._site, self._home = self._project.settings.cluster, self._project.settings.home
        self._latency_wait = workflow.execution_settings.latency_wait
        patience = Patience(
            between_listings=workflow.remote_execution_settings.seconds_between_status_checks,
            for_missing_job=self._latency_wait,
            before_explaining_wait=_LONG_WAIT_SECONDS,
        )
        scheduler = SCHEDULERS[self.executor_settings.scheduler](self._site)
        self._tracker = JobTracker(scheduler, patience, self.logger.warning, self._home)
        # Not an error: the rule's pipeline may be turned off for now.
        for rule in sorted(self._site.queues.keys() - {rule.name for rule in workflow.rules}):
            self.logger.warning(f"cluster.queues: this run has no rule {rule}; see --list-rules")

    @property
    def tmpdir(self) -> str:
        """For scripts and marks. The next run removes it, if this one is killed."""
        return str(self._project.folder.absolute() / "scripts")

    def get_python_executable(self) -> str:
        return shlex.quote(sys.executable)

    def format_job_exec(self, job: Any) -> str:
        """A Snakemake on the node doubles a job's start, so most jobs do without."""
        command = None if self._needs_snakemake(job) else self._project.direct_command(job)
        if command is None:
            return str(super().format_job_exec(job))
        # As Snakemake would. An earlier attempt's log would give a false cause.
        for file in map(Path, [*job.output, *job.log]):
            file.parent.mkdir(parents=True, exist_ok=True)
            if not file.is_dir():
                file.unlink(missing_ok=True)
        # Arrow and OpenMP would start a thread for each core of the node.
        limits = f"OMP_NUM_THREADS={job.threads} NUMEXPR_NUM_THREADS={job.threads}"
        call = f"PYTHONUTF8=1 {shlex.join(command)}"  # a node may have another locale
        steps = self.get_job_exec_prefix(job), f"{limits} {call}", self.get_job_exec_suffix(job)
        return " && ".join(steps)

    def get_job_exec_prefix(self, job: Any) -> str:
        script = shlex.quote(self._script(job))
        steps = [
            # A job runs only while its script, of which the scheduler has a copy, is there. Slurm
            # repeats the job of a node that it has lost, even if that job did finish.
            f"{{ late=0; until [ -e {script} ]; do [ $((late += 1)) -le {self._latency_wait} ]"
            " || { echo No run waits for this job. >&2; exit 1; }; sleep 1; done; }",
            # Grid Engine makes each thread's stack as large as h_vmem, which leaves room for none.
            "{ ulimit -S -s 8192 2>/dev/null || true; }",
            "export MALLOC_ARENA_MAX=2 OPENBLAS_NUM_THREADS=1",
            f"cd {shlex.quote(os.getcwd())}",
        ]
        if self.executor_settings.scheduler == "sge":  # Slurm passes them on, and in private
            steps.insert(1, f". {shlex.quote(self._environment_file)}")
        return " && ".join(steps)

    def get_job_exec_suffix(self, job: Any) -> str:
        mark = shlex.quote(os.path.join(self.tmpdir, _label(job)))
        return f"touch {mark}.succeeded || {{ touch {mark}.failed; exit 1; }}"

    def run_job(self, job: Any) -> None:
        tracked = TrackedJob(job.name, self._submission(job))
        try:
            log = Path(tracked.submission.log)
            os.makedirs(self.tmpdir, exist_ok=True)
            log.parent.mkdir(parents=True, exist_ok=True)
            log.unlink(missing_ok=True)  # Grid Engine would append to an earlier attempt's
            self.write_jobscript(job, tracked.submission.script)
        except OSError as error:
            tracked.outcome = Status(State.FAILED, f"it could not be submitted: {error}")
        else:
            self._tracker.add(tracked)
        self.report_job_submission(SubmittedJobInfo(job, aux={"tracked": tracked}))

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        if not active_jobs:
            return
        if self._tracker.crash:
            raise self._tracker.crash
        marks: set[str] = set()
        with suppress(OSError):  # the file server is away for a moment
            marks.update(os.listdir(self.tmpdir))
        for info in active_jobs:
            tracked, label = info.aux["tracked"], _label(info.job)
            if tracked.job_id and not info.external_jobid:
                info.external_jobid = tracked.job_id
                self.logger.info(f"Submitted a job of {tracked.rule} as {tracked.job_id}.")
            tracked.has_reported_error = f"{label}.failed" in marks
            outcome = Status(State.SUCCEEDED) if f"{label}.succeeded" in marks else tracked.outcome
            if outcome is None:
                yield info
            else:
                self._conclude(info, tracked, outcome)

    async def sleep(self) -> None:
        await asyncio.sleep(_MARK_SECONDS)

    def cancel_jobs(self, active_jobs: list[Any]) -> None:
        self._tracker.cancel()  # `active_jobs` is empty while they are being checked

    def shutdown(self) -> None:
        self._tracker.stop()
        super().shutdown()

    def print_job_error(self, job_info: Any, msg: str | None = None, **details: Any) -> None:
        job_info.job.log_error(msg, **details)

    def _needs_snakemake(self, job: Any) -> bool:
        """No public interface tells of these options; pyproject.toml caps Snakemake's version."""
        workflow = self.workflow
        return bool(
            job.is_group()
            or workflow.deployment_settings.deployment_method
            or workflow.remote_execution_settings.precommand
            or workflow.output_settings.benchmark_extended
            or job.rule.resources["tmpdir"].raw != "system_tmpdir"
        )

    @cached_property
    def _environment_file(self) -> str:
        descriptor, path = tempfile.mkstemp(".sh", "environment-", self.tmpdir)  # the owner's only
        with open(descriptor, "wb") as file:
            file.write(os.fsencode(environment_script()))
        return path

    def _script(self, job: Any) -> str:
        return os.path.join(self.tmpdir, f"{_label(job)}.sh")

    def _submission(self, job: Any) -> Submission:
        """A user's own rule may have no log, and may ask for neither memory nor time."""
        resources, own_log = job.resources, next(iter(job.log), None)
        log = Path(own_log or f"logs/{job.name}/{job.jobid}.log").with_suffix(".out")
        own_queue = resources.get(_QUEUE_RESOURCES[self.executor_settings.scheduler])
        return Submission(
            name=self._tracker.job_name(f"{job.name}.{_label(job)}"),
            script=self._script(job),
            log=str(log),
            threads=job.threads or 1,
            mem_mb=_number(resources.get("mem_mb")),
            minutes=_number(resources.get("runtime")),
            queue=str(own_queue or self._site.queues.get(job.name) or self._site.queue or ""),
        )

    def _conclude(self, info: Any, tracked: TrackedJob, outcome: Status) -> None:
        self._tracker.forget(tracked)
        with suppress(OSError):
            os.unlink(tracked.submission.script)
        log = tracked.submission.log
        if outcome.state is not State.SUCCEEDED:
            number = f" [job {tracked.job_id.partition(';')[0]}]" if tracked.job_id else ""
            self.report_job_error(info, msg=outcome.cause + number, aux_logs=[log])
            return
        with suppress(OSError):  # the folder is listed ten times a second, so keep it small
            os.unlink(os.path.join(self.tmpdir, f"{_label(info.job)}.succeeded"))
        with suppress(OSError):
            if not os.path.getsize(log):
                os.unlink(log)
        self.report_job_success(info)


def _label(job: Any) -> str:
    return f"{job.jobid}.{job.attempt}"


def _number(resource: object) -> int | None:
    """Snakemake gives "<TBD>" for a resource that it cannot work out."""
    return resource if isinstance(resource, int) else None
