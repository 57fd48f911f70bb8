"""One invocation of the workflow, as its main process sees it. The rules call into this."""

import atexit
import os
import shutil
import signal
import sys
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, ClassVar

from genomill.compute.threads import interrupted
from genomill.errors import GenomillError, SettingsError, explain
from genomill.steps.progress import say
from genomill.workflow import CONFIG_FILE, WORK
from genomill.workflow.failures import Failures
from genomill.workflow.jobfiles import RUNS, STEP

if TYPE_CHECKING:
    from genomill.config.settings import Settings
    from genomill.workflow.agenda import Agenda

LOGS = Path("logs")


@dataclass
class Request:
    """What the command line tells the Snakefile, which it runs in its own process."""

    settings: "Settings | None" = None  # instead of config.yaml
    failures: Failures = field(default_factory=lambda: Failures(brief=False))


class Session:
    """Creating one costs nothing, since every cluster job parses the Snakefile again."""

    request: ClassVar[Request] = Request()

    def __init__(self, workflow: Any, config: dict[str, Any], checkpoints: Any) -> None:
        self._workflow, self._checkpoints = workflow, checkpoints
        self._run = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        self._failures = self.request.failures
        config.clear()  # `script:` would write it, passwords included, into every job's script

    def cores(self) -> int:
        """The threads of a local step: all cores, but only one on a cluster's login node."""
        return int(self._workflow.resource_settings.cores or 1) if self._workflow.local_exec else 1

    def targets(self, _wildcards: Any) -> list[str]:
        # Without any input, Snakemake would count the rule itself as a job to do.
        return [self._finished(task) for task in self._agenda.due] or [
            str(self._workflow.main_snakefile)
        ]

    def step_inputs(self, wildcards: Any) -> list[str]:
        """A task's first step waits for the tasks it needs, and a later one for the last jobs."""
        task, step = int(wildcards.task), int(wildcards.step)
        if step == 0:
            return [self._finished(needed) for needed in self._agenda.needs(task)]
        return self._agenda.stages(task).submitted[step - 1]

    def last_step(self, wildcards: Any) -> Any:
        """`get` suspends this function until its checkpoint has run, so rounds need no bound."""
        step = 0
        while True:
            plan = self._checkpoints.plan.get(run=self._run, task=wildcards.task, step=step)
            if step == len(self._agenda.stages(int(wildcards.task)).submitted):
                return plan.output
            step += 1

    def advance(self, wildcards: Any, log: str) -> None:
        task = int(wildcards.task)
        try:
            self._agenda.advance(task, Path(STEP.format(**dict(wildcards))))
        except BaseException as error:
            self._failures.step_failed(self._agenda.name(task), error, Path(log))
            raise GenomillError from None
        self._failures.show_progress = self._agenda.is_waiting(task)

    def succeeded(self) -> None:
        self._agenda.conclude()
        shutil.rmtree(LOGS / self._run, ignore_errors=True)
        with suppress(OSError):
            LOGS.rmdir()

    def failed(self) -> None:
        for message in self._failures.messages():
            say(f"Error: {message}")

    def _finished(self, task: int) -> str:
        return f"{RUNS}/{self._run}/{task}.finished"

    @cached_property
    def _agenda(self) -> "Agenda":
        import snakemake.logging

        snakemake.logging.logger.addFilter(self._failures)
        try:
            return self._open_agenda()
        except (GenomillError, OSError) as error:
            # Snakemake would wrap an exception from an input function in a traceback.
            say(f"Error: {explain(error) or error}")
            release_all()
            sys.stdout.flush()
            os._exit(getattr(error, "exit_status", 1))

    def _open_agenda(self) -> "Agenda":
        from genomill.catalog.database import URL_VARIABLE, Catalog
        from genomill.steps.context import Context
        from genomill.workflow.agenda import Agenda

        workflow, settings = self._workflow, self._settings()
        catalog = Catalog(settings.database)
        os.environ.pop(URL_VARIABLE, None)  # jobs inherit the environment
        cluster_jobs = 0 if workflow.local_exec else int(workflow.nodes or 1)
        context = Context(settings, catalog, self.cores(), cluster_jobs, workflow.dryrun)
        if not workflow.dryrun:
            self._claim_folder()
        # Work in the main process would escape the conda environment that the user asked for.
        inline = workflow.local_exec and not workflow.deployment_settings.deployment_method
        agenda = Agenda(context, force=workflow.dag_settings.forceall, inline=inline)
        if not agenda.due and not workflow.dryrun:
            agenda.conclude()
        return agenda

    def _settings(self) -> "Settings":
        from genomill.config.loading import load_settings

        given = self._workflow.config_settings
        if "database" in given.config:
            raise SettingsError(
                "--config would show the database's URL in every job; "
                "set it in config.yaml or $GENOMILL_DATABASE"
            )
        files = [Path(file) for file in given.configfiles] or [CONFIG_FILE]
        settings = self.request.settings or load_settings(files, given.config)
        if not settings.pipelines:
            raise SettingsError(f"{files[0]}: no pipeline is turned on; see `genomill init`")
        return settings

    def _claim_folder(self) -> None:
        from genomill.workflow.lock import lock_project

        lock = lock_project(WORK / "lock")
        shutil.rmtree(RUNS, ignore_errors=True)
        _cleanups.extend([lock.release, lambda: shutil.rmtree(RUNS, ignore_errors=True)])
        atexit.register(release_all)
        with suppress(ValueError):  # not the main thread
            signal.signal(signal.SIGINT, _interrupt)


_cleanups: list[Any] = []


def release_all() -> None:
    """Remove this run's working files and its lock."""
    while _cleanups:
        _cleanups.pop()()


def _interrupt(_signal: int, _frame: FrameType | None) -> None:
    interrupted.set()
    raise KeyboardInterrupt
