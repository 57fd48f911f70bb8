"""The tasks that the settings ask for, and which of them are due."""

import importlib
import shutil
from pathlib import Path

import xxhash

import genomill
from genomill.digests import digest_of
from genomill.steps.context import Context
from genomill.steps.progress import say
from genomill.steps.tasks import Task
from genomill.workflow import WORK
from genomill.workflow.index import write_index
from genomill.workflow.receipts import issue_receipt, receipt_of
from genomill.workflow.stages import Stages

_KEPT = WORK / "kept"


class Agenda:
    """Tasks are known by their numbers, which are safe as wildcards."""

    def __init__(self, context: Context, force: bool, inline: bool) -> None:
        self._context, self._inline = context, inline
        self._results = context.settings.results
        self._tasks: list[Task] = [
            task
            for pipeline in context.settings.pipelines
            for task in importlib.import_module(f"genomill.{pipeline}.pipeline").tasks(context)
        ]
        self._numbers = {task.name: number for number, task in enumerate(self._tasks)}
        self._stages: dict[int, Stages] = {}
        self._keys: list[str] = []
        setting = _source_digest(), str(context.catalog)
        due: set[int] = set()
        for number, task in enumerate(self._tasks):
            needed = [self._keys[other] for other in self.needs(number)]
            self._keys.append(digest_of(setting, task.name, task.settings, task.inputs, needed))
            if force or task.always or due & {*self.needs(number)} or not self._is_current(number):
                due.add(number)
        for number in reversed(range(len(self._tasks))):
            if number in due:
                due.update(self.needs(number))
        self.due = sorted(due)
        if context.dry_run:
            for number, task in enumerate(self._tasks):
                say(f"{task.name}: {'would run' if number in due else 'up to date'}")

    def name(self, task: int) -> str:
        return self._tasks[task].name

    def needs(self, task: int) -> list[int]:
        return [self._numbers[name] for name in self._tasks[task].needs]

    def stages(self, task: int) -> Stages:
        return self._stages[task]

    def is_waiting(self, task: int) -> bool:
        return self._stages[task].outcome is None

    def advance(self, number: int, folder: Path) -> None:
        task, key = self._tasks[number], self._keys[number]
        if number not in self._stages:
            outcomes = [self._stages[needed].outcome for needed in self.needs(number)]
            steps = task.steps(key, *(outcome.value for outcome in outcomes if outcome))
            self._stages[number] = Stages(steps, self._context, _KEPT / key, self._inline)
        stages = self._stages[number]
        stages.advance(folder)
        if stages.outcome is not None:
            issue_receipt(self._results, task, key, stages.outcome)

    def conclude(self) -> None:
        """Say what was found and where it is."""
        index = self._results / "index.html"
        if self.due or not index.exists():
            write_index(index)
        shutil.rmtree(_KEPT, ignore_errors=True)
        say("" if self.due else "Nothing to do: the results are up to date.")
        for task in self._tasks:
            if receipt := receipt_of(self._results, task.name):
                report = [f"Report: {self._results / receipt.report}"] if receipt.report else []
                say(f"{task.name}: " + "\n  ".join([*receipt.summary, *report]))
        say(f"All results: {index}")

    def _is_current(self, number: int) -> bool:
        receipt = receipt_of(self._results, self._tasks[number].name)
        return (
            receipt is not None
            and receipt.key == self._keys[number]
            and receipt.is_intact(self._results)
            and not self._context.catalog.is_absent
        )


def _source_digest() -> str:
    """Results of other code are not current, even under the same version number."""
    digest = xxhash.xxh3_128()
    for source in sorted(Path(genomill.__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()
