"""One parse of the Snakefile: its settings, what kind of run it is, and the run's start and end.

Snakemake has no public way to ask what kind of run this is, or which jobs it will run. So this and
the modules around project.py read its private attributes, and pyproject.toml caps its version.
"""

import os
import signal
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod

import genomill
from genomill.compute.process import tune_process
from genomill.compute.threads import interrupted
from genomill.config.loading import load_settings, validate_settings
from genomill.config.settings import PIPELINES, Settings
from genomill.errors import GenomillError, SettingsError, explain
from genomill.steps.progress import say
from genomill.workflow import COMMAND_LINE, CONFIG_FILE
from genomill.workflow.cleanup import after_a_while, leave, stop_timers
from genomill.workflow.failures import INTERRUPTED, Failures
from genomill.workflow.lock import RUNS, lock_project, lock_results
from genomill.workflow.surroundings import keep_to_utf8, move_own_files, refuse_without_home

if TYPE_CHECKING:
    from genomill.steps.context import Context
    from genomill.workflow.invocation import Invocation


class Session:
    """Creating one only reads the settings, since a cluster job may parse the Snakefile again."""

    failures: ClassVar[Failures] = Failures(brief=False)  # the `genomill` command sets its own

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self.workflow, self._is_one_line = workflow, COMMAND_LINE in config
        # Otherwise the rules are part of a user's own workflow, whose ways are left alone.
        self.is_whole = (
            Path(str(workflow.main_snakefile)).resolve() == Path(genomill.SNAKEFILE).resolve()
        )
        self.is_main = bool(workflow.is_main_process)
        self._has_concluded = False
        if self.is_main and self.is_whole:
            keep_to_utf8()
            self.failures.watch(logger)
        tune_process()
        try:
            self.settings = self._read_settings(config)
            if (home := self.settings.home) != Path() and self.is_whole:
                refuse_without_home(home)
                move_own_files(workflow, home)
        except (GenomillError, OSError) as error:
            give_up(error)
        self.folder = home / RUNS / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"

    def cores(self, _wildcards: Any = None) -> int:
        """The threads of a local step: all cores, but only one on a cluster's login node."""
        return int(self.workflow.resource_settings.cores or 1) if self.workflow.local_exec else 1

    def succeeded(self, had_work: bool = True) -> None:
        stop_timers()
        if not self._has_concluded and not self.is_dry:
            self._has_concluded = True
            say("" if had_work else "Nothing to do: the results are up to date.")
            self.invocation.conclude()

    def failed(self) -> None:
        stop_timers()
        if "invocation" in vars(self):
            self.invocation.conclude_failure()
        self.failures.tell()

    @cached_property
    def context(self) -> "Context":
        from genomill.catalog.database import Catalog
        from genomill.steps.context import Context

        workflow = self.workflow
        return Context(
            self.settings,
            Catalog(self.settings.database, self.settings.home),
            cores=self.cores(),
            cluster_jobs=0 if workflow.local_exec else int(workflow.nodes or 1),
            dry_run=self.is_dry,
            one_line=self._is_one_line,
            deployed=bool(workflow.deployment_settings.deployment_method),
        )

    @property
    def is_dry(self) -> bool:
        # Snakemake has no such settings when it only draws, lists, reports or makes environments.
        return bool(self.workflow.execution_settings is None or self.workflow.dryrun)

    @cached_property
    def invocation(self) -> "Invocation":
        from genomill.workflow.container import prepare_container
        from genomill.workflow.invocation import Invocation

        if self.is_whole:  # none of our params is a table, and pandas takes 0.3 s to import
            records = self.workflow.persistence
            records._serialize_param_pandas = records._serialize_param_builtin
        try:
            if self.is_main and not self.is_dry:
                self._take_over()
            elif self.is_main:
                self._extend_cleaning()
            invocation = Invocation(self.context)
            if self.is_main:
                methods = self.workflow.deployment_settings.deployment_method
                if DeploymentMethod.APPTAINER in methods and not self.is_dry:
                    prepare_container(self.settings.cluster.container, invocation.paths_of_jobs())
                invocation.stamp()
                # For a file as target, Snakemake has already noted which folders do not exist.
                self.workflow.iocache.clear()
                self.workflow.iocache.exists_local.has_inventory.clear()
        except (GenomillError, OSError, KeyboardInterrupt) as error:
            give_up(error)
        return invocation

    def _take_over(self) -> None:
        workflow = self.workflow
        if workflow.touch and self.is_whole:
            raise SettingsError("--touch has no use here: results are current by their content")
        if self.is_whole:
            workflow.execution_settings.use_threads = True  # also under a user's workflow profile
            lock_project(self.settings.home)
            with suppress(ValueError):  # not the main thread
                signal.signal(signal.SIGINT, self._interrupt)
        if workflow.execution_settings.use_threads:  # else local steps are processes that need them
            self.context.catalog.take_secrets_from_environment()
        lock_results(self.settings.results)
        # A module's `onstart` is ignored, and that of an included file would replace the user's.
        users_onstart, users_onsuccess = workflow._onstart, workflow._onsuccess

        def onstart(log: str) -> None:
            self._started()
            users_onstart(log)

        def onsuccess(log: str) -> None:
            self.invocation.remove_replaced()
            users_onsuccess(log)

        workflow._onstart, workflow._onsuccess = onstart, onsuccess

    def _extend_cleaning(self) -> None:
        """--delete-all-output takes no lock, and misses results that are no rule's output."""
        dag = self.workflow.dag
        clean = dag.clean

        async def clean_all(only_temp: bool = False, dryrun: bool = False) -> None:
            if not (only_temp or dryrun):
                try:
                    lock_results(self.settings.results)
                    self.invocation.delete_results()
                except (GenomillError, OSError) as error:
                    give_up(error)
                self.workflow.iocache.clear()  # or it takes the deleted files for write-protected
            await clean(only_temp, dryrun)

        dag.clean = clean_all

    def _started(self) -> None:
        if self.is_whole:
            with suppress(ValueError):  # not the main thread
                signal.signal(signal.SIGTERM, self._terminate)
        dag = self.workflow.dag
        due = set(dag.needrun_jobs())
        try:
            self.invocation.begin(
                due={Path(file) for job in due for file in job.output},
                current={Path(file) for job in set(dag.jobs) - due for file in job.output},
                read={Path(file) for job in due for file in job.input},
            )
        except (GenomillError, OSError, KeyboardInterrupt) as error:
            give_up(error)

    def _read_settings(self, config: Mapping[str, Any]) -> Settings:
        if self._is_one_line:
            return validate_settings(config[COMMAND_LINE], COMMAND_LINE)
        given = self.workflow.config_settings
        if self.is_main and "database" in given.config:  # before Snakemake logs the command
            cure = "set it in config.yaml or $GENOMILL_DATABASE"
            raise SettingsError(f"--config would show the database's URL in jobs; {cure}")
        if not self.is_whole and config.keys() & {*PIPELINES}:
            # The user's own keys may stand beside ours.
            ours = {key: value for key, value in config.items() if key in Settings.model_fields}
            return validate_settings(ours, "the config given to genomill")
        files = [Path(file) for file in given.configfiles] or [CONFIG_FILE]
        settings = load_settings(files, given.config) if self.is_whole or not config else None
        if not (settings and settings.pipelines):
            source = files[0] if settings else "the config given to genomill"
            raise SettingsError(f"{source}: no pipeline is turned on; see `genomill init`")
        return settings

    def _terminate(self, number: int, frame: FrameType | None) -> None:
        """SIGTERM does what Ctrl-C does. Snakemake would wait for its jobs, perhaps for hours."""
        import psutil

        for child in psutil.Process().children(recursive=True) if self.workflow.local_exec else ():
            with suppress(psutil.NoSuchProcess):
                child.terminate()
        self._interrupt(number, frame)

    def _interrupt(self, _signal: int, _frame: FrameType | None) -> None:
        """Snakemake loses an interrupt at some moments, so it is repeated until it takes effect."""

        def repeat() -> None:
            if not self.failures.is_stopping:
                os.kill(os.getpid(), signal.SIGINT)

        interrupted.set()
        after_a_while(1, repeat)
        raise KeyboardInterrupt


def give_up(error: BaseException) -> NoReturn:
    """Snakemake would wrap an exception from the Snakefile in a traceback."""
    message = explain(error) or str(error)
    if "SINGULARITY_CONTAINER" in os.environ and "no such file" in message.lower():
        message += "\nThe container sees only the folders that --bind names, also through links."
    say(f"Error: {message}")
    leave(INTERRUPTED if isinstance(error, KeyboardInterrupt) else getattr(error, "exit_status", 1))
