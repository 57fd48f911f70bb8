"""What the main process does around Snakemake's work: lock, stamp, set aside, and sum up."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path

from genomill import __version__
from genomill.errors import counted, some_of
from genomill.io.discovery import InputFile
from genomill.report.multiqc import write_multiqc
from genomill.report.provenance import MOST_INPUTS, Provenance
from genomill.steps.context import Context
from genomill.steps.files import load
from genomill.steps.progress import say
from genomill.steps.tasks import Outcome, Task
from genomill.store.usage import StoreUser
from genomill.workflow.cleanup import at_end
from genomill.workflow.index import write_index
from genomill.workflow.job import STORE_DAMAGED
from genomill.workflow.outdated import (
    OUTDATED,
    earlier_results,
    named_results,
    remove_outdated,
    set_aside,
)
from genomill.workflow.overlap import files_read_by, refuse_own_results, results_among
from genomill.workflow.stamps import changed_tasks, is_current, list_tasks, stamp_file, write_stamp
from genomill.workflow.summaries import Summary, summary_of
from genomill.workflow.written import State, Written, state_of


class Invocation:
    """One run of the workflow over some settings."""

    def __init__(self, context: Context) -> None:
        self.context, self._results = context, context.settings.results
        self.tasks = list_tasks(context)
        self.changed: set[str] = set()
        self._index = self._results / "index.html"

    def stamp(self) -> None:
        """Tell Snakemake which tasks have changed. Any refusal comes before anything is written."""
        unfinished = {name for name in self.tasks if summary_of(self._results, name) is None}
        tasks = {
            name: replace(task, always=task.always or self._has_been_touched(task))
            for name, task in self.tasks.items()
        }
        self.changed = changed = changed_tasks(tasks, unfinished, self.context)
        self._protect_inputs(changed | unfinished)
        if self.context.dry_run or not (changed or unfinished):
            return
        self._open_store_and_catalogue()
        self._check_store_if_damaged()
        for name, task in self.tasks.items():
            if name in changed:
                self._store_user.begin(name)
                self._provenance(name).save(self._results, name)
                write_stamp(self.context.settings, task)

    def begin(
        self, due: Collection[Path], current: Collection[Path], read: Collection[Path]
    ) -> None:
        """Set aside what is about to be replaced.

        The arguments are the outputs of the jobs that Snakemake will run, the outputs of the jobs
        that it will not, and the inputs of those that it will.
        """
        replaced = {}
        for name, task in self.tasks.items():
            if stamp_file(self._results, name) in read:
                names = earlier_results(self._results, task)
                replaced[name] = [one for one in names if self._results / one not in current]
            elif remade := [one for one in task.results if self._results / one in due]:
                replaced[name] = remade
        before = {
            (task, name): state_of(self._results / name)
            for task in self.tasks
            for name in Written(self._results, task).states
        }
        at_end(partial(self._note_written, before))
        if not replaced:
            return
        self._protect_inputs(replaced)
        self._open_store_and_catalogue()
        files = [self._results / one for names in replaced.values() for one in names]
        inputs = (file for some in self._files_read.values() for file in some)
        spared = {result for _, result in results_among(inputs, files)}
        for name, names in replaced.items():
            self._store_user.begin(name)  # keeps its part of the store while its files are away
            set_aside(self._results, self.tasks[name], names, spared)
        if self._index.exists():
            write_index(self._index)

    def finish_task(self, task: Task, outcome_file: Path, summary: Path) -> None:
        outcome = load(outcome_file, Outcome)
        files = [*(self._results / name for name in task.results), *outcome.other_files]
        names = [str(file.relative_to(self._results)) for file in files]
        pipeline = task.name.partition("/")[0]
        self._store_user.finish(task.name, pipeline, files, outcome.stored, outcome.arrays)
        written = Written(self._results, task.name)
        written.remove(written.states.keys() - {*names})
        written.note(names)
        written.save()
        self._remove_outdated(task)
        Summary(
            task=task.name,
            key=task.key,
            version=__version__,
            finished=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
            settings=dict(task.settings),
            lines=outcome.summary,
            report=str(outcome.report.relative_to(self._results)) if outcome.report else None,
            files=names,
        ).write(summary)

    def remove_replaced(self) -> None:
        """After a run that has made some of a task's files, and so has not finished it."""
        for task in self.tasks.values():
            self._remove_outdated(task, only_replaced=True)

    def delete_results(self) -> None:
        """Snakemake's --delete-all-output knows only those that are a rule's output."""
        for name in self.tasks:
            written = Written(self._results, name)
            written.remove([*written.states])
            written.save()
        write_multiqc(self._results, [])

    def paths_of_jobs(self) -> list[str | Path]:
        """The folders and files that they read or write."""
        inputs = (file.path for files in self._files_read.values() for file in files)
        return [*self.context.own_folders, *inputs]

    def release_other_tasks(self) -> None:
        """Let the store free what tasks used that the settings no longer have."""
        self._store_user.keep_only(self.tasks)

    def conclude(self) -> None:
        """Say what was found and where it is."""
        for name in self.tasks:
            if (summary := summary_of(self._results, name)) and is_current(self._results, summary):
                report = [f"Report: {self._results / summary.report}"] if summary.report else []
                say(f"{name}: " + "\n  ".join([*summary.lines, *report]))
        if self._index.exists():
            say(f"All results: {self._index}")

    def conclude_failure(self) -> None:
        """List the tasks that did finish, and say where the earlier results of the others are."""
        outdated = self._results / OUTDATED
        if names := [name for name in self.tasks if Written(outdated, name).states]:
            say(f"The earlier results of {some_of(names)} are in {outdated} until a run finishes.")
            with suppress(OSError):  # the disk may be full
                write_index(self._index)

    def _check_store_if_damaged(self) -> None:
        """After a run has met a damaged file, find all others, so that no more runs fail."""
        if (mark := self.context.settings.work / STORE_DAMAGED).exists():
            from genomill.workflow.store_check import set_aside_damaged_files

            say("The last run met damage in the store, so all of it is read through first")
            if damaged := set_aside_damaged_files(self.context.settings.store):
                say(f"{counted(len(damaged), 'more damaged file')} set aside")
            mark.unlink()

    def _has_been_touched(self, task: Task) -> bool:
        """Snakemake misses an edited result, and a deleted one that is no rule's output."""
        written = Written(self._results, task.name)
        touched = filter(written.is_touched, written.states)
        return any(name not in task.results or (self._results / name).exists() for name in touched)

    def _note_written(self, before: Mapping[tuple[str, str], State]) -> None:
        """What this run has written, even if it has not finished a task."""
        for name, task in self.tasks.items():
            written = Written(self._results, name)
            is_unfinished = summary_of(self._results, name) is None
            names = named_results(self._results, task) if is_unfinished else written.states
            if new := [
                one for one in names if state_of(self._results / one) != before.get((name, one))
            ]:
                written.note(new)
                written.save()

    def _remove_outdated(self, task: Task, only_replaced: bool = False) -> None:
        if kept := remove_outdated(self._results, task, only_replaced):
            names = some_of([*map(str, kept)])
            say(f"Changed since the last run, and so kept until the next one: {names}")

    def _open_store_and_catalogue(self) -> None:
        """Now, so that they cannot refuse after hours of work."""
        if "_store_user" not in vars(self):
            _ = self._store_user
            with self.context.catalog.transaction():
                pass

    @cached_property
    def _store_user(self) -> StoreUser:
        from genomill.store.files import open_store

        open_store(self.context.settings.store)
        user = StoreUser(self.context.settings.store, self._results, self.context.settings.home)
        at_end(user.leave)
        user.enter(say)
        return user

    @cached_property
    def _files_read(self) -> dict[str, list[InputFile]]:
        return {name: files_read_by(task) for name, task in self.tasks.items()}

    def _with_needed(self, name: str) -> list[str]:
        """A task, then those that it needs, and those that they need."""
        needed = (each for one in self.tasks[name].needs for each in self._with_needed(one))
        return list(dict.fromkeys([name, *needed]))

    def _provenance(self, name: str) -> Provenance:
        tasks = [self.tasks[each] for each in self._with_needed(name)]
        sizes = {file.path: file.size for task in tasks for file in self._files_read[task.name]}
        return Provenance(
            {task.name: dict(task.settings) for task in tasks},
            [one for task in tasks for one in task.results if not one.endswith(".json")],
            list(sizes.items())[:MOST_INPUTS],
            len(sizes),
            sum(sizes.values()),
        )

    def _protect_inputs(self, due: Iterable[str]) -> None:
        for name in sorted(due):
            read = (file for source in self._with_needed(name) for file in self._files_read[source])
            refuse_own_results(self.tasks[name], read, self._results)
