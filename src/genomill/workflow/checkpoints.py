"""The inputs of rules that wait for the jobs of a checkpoint, and of those jobs."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from snakemake.exceptions import IncompleteCheckpointException

from genomill.steps.plans import done_file, done_files
from genomill.workflow.session import Session

InputFunction = Callable[[Any], Any]
# Stands for the jobs that a checkpoint has yet to plan, in a dry run and for --until.
_TO_BE_PLANNED = "-to-be-planned"


class Checkpoints:
    def __init__(self, session: Session) -> None:
        self._session = session

    def jobs_of(
        self, checkpoint: Any, *rules: str, likely: Sequence[str] | None = None, **fixed: Any
    ) -> InputFunction:
        """The outputs of the jobs that a checkpoint plans for these rules, or for any.

        Before it has run, a dry run shows one job of each of them, or of each `likely` one.
        """

        def outputs(wildcards: Any) -> list[str]:
            values = dict(wildcards.items()) | fixed
            plan = _plan_file(checkpoint, values)
            try:
                if self._session.is_main:
                    checkpoint.get(**values)
            except IncompleteCheckpointException as waiting:
                if not (self._session.is_dry or self._session.workflow.dag_settings.until):
                    raise
                coming = [
                    self._stand_in(plan, rule) for rule in (rules if likely is None else likely)
                ]
                return [waiting.targetfile, *coming]
            return list(map(str, done_files(plan, *rules))) if plan.exists() else []

        return outputs

    def last_round(self, checkpoint: Any, wildcards: Any, likely: Sequence[str]) -> list[str]:
        """The plan of the first `{round}` of a checkpoint in which nothing is left to do."""
        for number in itertools.count():
            jobs = self.jobs_of(checkpoint, likely=likely, round=number)(wildcards)
            if not jobs:
                break
            if _TO_BE_PLANNED in jobs[-1]:
                return list(jobs)
        return [str(_plan_file(checkpoint, dict(wildcards.items(), round=number)))]

    def plan_of(self, checkpoint: Any) -> InputFunction:
        """The input of a job that this checkpoint plans."""

        def inputs(wildcards: Any) -> dict[str, Any]:
            plan = {"plan": str(_plan_file(checkpoint, dict(wildcards.items())))}
            if not is_stand_in(wildcards):
                return plan
            rule = wildcards.job.removesuffix(_TO_BE_PLANNED)
            return plan | {"jobs": self.jobs_of(checkpoint, rule, likely=[])(wildcards)}

        return inputs

    def _stand_in(self, plan: Path, rule: str) -> str:
        """The output of a job that does nothing, and waits for those that the plan will have."""
        file, dag = str(done_file(plan, rule, rule + _TO_BE_PLANNED)), self._session.workflow.dag
        for last in self._session.workflow.dag_settings.until:
            if rule in last:  # no job may follow one of an --until rule, not even of the same rule
                dag.untilrules.discard(last)
                dag.untilfiles.add(file)
                dag.targetfiles = dag.targetfiles | {file}  # a copy: Snakemake is iterating it
        return file


def is_stand_in(wildcards: Any) -> bool:
    return str(wildcards.get("job")).endswith(_TO_BE_PLANNED)


def _plan_file(checkpoint: Any, wildcards: Mapping[str, Any]) -> Path:
    outputs, _ = checkpoint.rule.expand_output(wildcards)
    return Path(outputs.plan)
