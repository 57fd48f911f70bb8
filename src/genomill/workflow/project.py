"""What the rules call `project`: their paths, inputs, needs and bodies."""

import importlib
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from genomill.digests import digest_of
from genomill.errors import SettingsError
from genomill.workflow.bodies import Bodies
from genomill.workflow.checkpoints import Checkpoints, InputFunction
from genomill.workflow.needs import Needs
from genomill.workflow.session import Session, give_up
from genomill.workflow.summaries import summary_file

if TYPE_CHECKING:
    from genomill.steps.tasks import Task


class Project:
    current: ClassVar["Project | None"] = None  # for the executor and the command line

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._session = session = Session(workflow, config)
        self.settings, self.folder, self.is_whole = (
            session.settings,
            session.folder,
            session.is_whole,
        )
        self.results, self.work = self.settings.results, self.settings.work
        self.container = self.settings.cluster.container
        self.cores, self.succeeded, self.failed = session.cores, session.succeeded, session.failed

        checkpoints = Checkpoints(session)
        self.plan_of, self.jobs_of = checkpoints.plan_of, checkpoints.jobs_of
        self.last_round = checkpoints.last_round

        needs = Needs(workflow, lambda: session.context if session.is_main else None)
        self.threads, self.mem_mb, self.runtime = needs.threads, needs.mem_mb, needs.runtime

        bodies = Bodies(session, needs)
        self.step, self.job, self.direct_command = bodies.step, bodies.job, bodies.direct_command
        Project.current = self

    def stamp(self, task: str) -> InputFunction:
        """The input that is newer than a task's results when its settings or files have changed."""

        def stamp_if_any(wildcards: Any) -> str | list[str]:
            from genomill.workflow.stamps import stamp_file

            name = task.format(**wildcards)
            if self._session.is_main and name not in self._session.invocation.tasks:
                give_up(SettingsError(f"the settings have no {name}"))
            stamp = stamp_file(self.results, name)
            return str(stamp) if stamp.exists() else []  # a dry run writes none

        return stamp_if_any

    def params(self, task: str) -> dict[str, InputFunction]:
        """What the stamp stands for, as `params`, so that Snakemake can say why a rule reruns."""

        def param(value: "Callable[[Task], Any]") -> InputFunction:
            return lambda wildcards: (
                self._session.is_main
                and value(self._session.invocation.tasks[task.format(**wildcards)])
            )

        def inputs(task: "Task") -> str:
            # A dry run writes no stamp, and so needs another sign of an edited result or the like.
            return digest_of(
                task.inputs_key,
                self._session.is_dry and task.name in self._session.invocation.changed,
            )

        return {"settings": param(lambda task: dict(task.settings)), "input_files": param(inputs)}

    def results_of(self, task: str) -> list[str]:
        return [str(self.results / name) for name in self._session.invocation.tasks[task].results]

    @property
    def other_results(self) -> str:
        """A pattern for the results that are no rule's output, within the results folder."""
        patterns = (f"{task}/(?:{file})" for task, file in self._other_results.items())
        return "|".join(patterns) or "(?!)"

    def outcome_of(self, wildcards: Any) -> str:
        """The outcome.json of the task that writes `wildcards.file`."""
        found = (re.match(f"{task}(?=/)", wildcards.file) for task in self._other_results)
        task = max((match[0] for match in found if match), key=len)
        return str(self.work / task / "outcome.json")

    @cached_property
    def _other_results(self) -> dict[str, str]:
        names = (f"genomill.{name}.pipeline" for name in self.settings.pipelines)
        declared = (getattr(importlib.import_module(name), "OTHER_RESULTS", {}) for name in names)
        return {task: file for patterns in declared for task, file in patterns.items()}

    def all_results(self, _wildcards: Any) -> list[str]:
        return [file for task in self._session.invocation.tasks for file in self.results_of(task)]

    def all_summaries(self, _wildcards: Any) -> list[str]:
        return [str(summary_file(self.results, task)) for task in self._session.invocation.tasks]
