"""One invocation of the workflow, as its main process sees it. The rules call into this."""

import os
import shutil
import signal
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from snakemake.logging import logger

from genomill.compute.process import tune_process
from genomill.compute.threads import interrupted
from genomill.errors import GenomillError, SettingsError, explain
from genomill.steps.progress import say
from genomill.workflow import CONFIG_FILE
from genomill.workflow.cleanup import after_a_while, leave, stop_timers
from genomill.workflow.failures import INTERRUPTED, Failures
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
    """Creating one costs nothing, since a cluster job may parse the Snakefile again."""

    request: ClassVar[Request] = Request()

    def __init__(self, workflow: Any, config: dict[str, Any], checkpoints: Any) -> None:
        self._workflow, self._checkpoints = workflow, checkpoints
        self._run = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        self._failures = self.request.failures
        config.clear()  # `script:` would write it, passwords included, into every job's script
        self.folder = RUNS / self._run
        if workflow.is_main_process:
            self._failures.watch(logger)
            tune_process()
            if "database" in workflow.config_settings.config:  # before Snakemake logs the command
                cure = "set it in config.yaml or $GENOMILL_DATABASE"
                _give_up(SettingsError(f"--config would show the database's URL in jobs; {cure}"))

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
        stop_timers()
        self._conclude(self._agenda)
        shutil.rmtree(LOGS / self._run, ignore_errors=True)
        with suppress(OSError):
            LOGS.rmdir()

    def failed(self) -> None:
        stop_timers()
        if "_agenda" in vars(self):
            self._agenda.conclude_failure()
        self._failures.tell()

    @cached_property
    def settings(self) -> "Settings":
        from genomill.config.loading import load_settings

        given = self._workflow.config_settings
        files = [Path(file) for file in given.configfiles] or [CONFIG_FILE]
        settings = self.request.settings or load_settings(files, given.config)
        if not settings.pipelines:
            raise SettingsError(f"{files[0]}: no pipeline is turned on; see `genomill init`")
        return settings

    def _finished(self, task: int) -> str:
        return f"{self.folder}/{task}.finished"

    @cached_property
    def _agenda(self) -> "Agenda":
        try:
            return self._open_agenda()
        except (GenomillError, OSError, KeyboardInterrupt) as error:
            _give_up(error)

    def _open_agenda(self) -> "Agenda":
        from genomill.catalog.database import Catalog
        from genomill.steps.context import Context
        from genomill.workflow.agenda import Agenda
        from genomill.workflow.lock import lock_project, lock_results

        workflow, settings = self._workflow, self.settings
        if workflow.touch:
            raise SettingsError("--touch has no use here: results are current by their content")
        catalog = Catalog(settings.database)
        catalog.take_secrets_from_environment()
        cluster_jobs = 0 if workflow.local_exec else int(workflow.nodes or 1)
        # Snakemake has no settings for a run when it only draws the graph or makes environments.
        is_dry = workflow.dryrun or workflow.execution_settings is None
        one_line = self.request.settings is not None
        context = Context(settings, catalog, self.cores(), cluster_jobs, is_dry, one_line)
        if not is_dry:
            workflow.execution_settings.use_threads = True  # also under a user's workflow profile
            lock_project()
            lock_results(settings.results)
            with suppress(ValueError):  # not the main thread
                signal.signal(signal.SIGINT, self._interrupt)
        # Work in the main process would escape the conda environment that the user asked for.
        inline = not workflow.deployment_settings.deployment_method
        agenda = Agenda(context, force=workflow.dag_settings.forceall, inline=inline)
        if agenda.due and not is_dry:
            agenda.begin()
        elif not is_dry:
            self._conclude(agenda)
        return agenda

    def _interrupt(self, _signal: int, _frame: FrameType | None) -> None:
        """Snakemake loses an interrupt at some moments, so it is repeated until it takes effect."""

        def repeat() -> None:
            if not self._failures.is_stopping:
                os.kill(os.getpid(), signal.SIGINT)

        interrupted.set()
        after_a_while(1, repeat)
        raise KeyboardInterrupt

    def _conclude(self, agenda: "Agenda") -> None:
        if self.request.settings is None:  # a one-line command knows only its own tasks
            agenda.release_other_tasks()
        try:
            agenda.conclude()
        except OSError as error:
            _give_up(error)


def _give_up(error: BaseException) -> NoReturn:
    """Snakemake would wrap an exception from the Snakefile in a traceback."""
    message = explain(error) or str(error)
    if "SINGULARITY_CONTAINER" in os.environ and "no such file" in message.lower():
        message += "\nThe container sees only the folders that --bind names, also through links."
    say(f"Error: {message}")
    leave(INTERRUPTED if isinstance(error, KeyboardInterrupt) else getattr(error, "exit_status", 1))
