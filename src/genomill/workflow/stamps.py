"""A task's stamp is the input of its first rule. It is written anew whenever the task changes.

Snakemake could tell that from `params` alone. But it keeps their record in the project, where it
may be deleted, and where a second project that writes the same results does not see it.
"""

import graphlib
import importlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import xxhash
from pydantic import ValidationError

import genomill
from genomill.config.settings import WORK_FOLDER, Settings
from genomill.digests import digest_of
from genomill.errors import SettingsError
from genomill.steps.context import Context
from genomill.steps.files import load, save
from genomill.steps.tasks import Task
from genomill.store import MARKER
from genomill.workflow.job import STORE_CHANGED
from genomill.workflow.summaries import Summary


@dataclass(frozen=True)
class Stamp:
    task: str
    settings: dict[str, Any]
    key: str
    store: str  # changes when the store is made anew, or found damaged
    made: datetime


def stamp_file(results: Path, task: str) -> Path:
    return results / WORK_FOLDER / task / "stamp.json"


def read_stamp(results: Path, task: str) -> Stamp | None:
    with suppress(FileNotFoundError, ValidationError):
        return load(stamp_file(results, task), Stamp)
    return None


def is_current(results: Path, summary: Summary) -> bool:
    """Whether a summary matches its task's stamp. A run for one file renews only the stamp."""
    return (stamp := read_stamp(results, summary.task)) is not None and stamp.key == summary.key


def write_stamp(settings: Settings, task: Task) -> None:
    stamp = Stamp(
        task.name, dict(task.settings), task.key, _store_state(settings), datetime.now(UTC)
    )
    save(stamp_file(settings.results, task.name), stamp)


def list_tasks(context: Context) -> dict[str, Task]:
    """The tasks that the settings ask for, with their keys. Each follows those that it needs."""
    listed = {
        task.name: task for name in context.settings.pipelines for task in _tasks_of(name, context)
    }
    shared = _source_digest(), str(context.catalog)
    tasks: dict[str, Task] = {}
    for task in needed_first(listed):
        needed = [tasks[name].key for name in task.needs]
        inputs_key = digest_of(task.inputs)
        key = digest_of(shared, task.name, task.settings, inputs_key, needed)
        tasks[task.name] = replace(task, key=key, inputs_key=inputs_key)
    return tasks


def changed_tasks(tasks: Mapping[str, Task], unfinished: set[str], context: Context) -> set[str]:
    """Those whose stamps must be written anew."""
    stamps = {name: read_stamp(context.settings.results, name) for name in tasks}
    changed: set[str] = set()
    for name, task in tasks.items():
        is_same = (stamp := stamps[name]) is not None and stamp.key == task.key
        if not is_same or task.always or changed & {*task.needs} or context.catalog.is_absent:
            changed.add(name)
    # Finished results outlive the store, but work that is still to do relies on it.
    store, relied_on = _store_state(context.settings), changed | unfinished
    for name in reversed(list(tasks)):
        if name in relied_on:
            relied_on.update(tasks[name].needs)
    return changed | {name for name in relied_on if (old := stamps[name]) and old.store != store}


def needed_first(tasks: Mapping[str, Task]) -> list[Task]:
    """The tasks in their own order, except that each follows those it needs."""
    for task in tasks.values():
        if absent := [name for name in task.needs if name not in tasks]:
            raise SettingsError(f"{task.name} needs {absent[0]}, which is not turned on")
    try:
        graphlib.TopologicalSorter({name: task.needs for name, task in tasks.items()}).prepare()
    except graphlib.CycleError as cycle:
        raise SettingsError(f"these need each other: {' -> '.join(cycle.args[1])}") from None

    def with_needs(name: str) -> list[str]:
        return [*(each for needed in tasks[name].needs for each in with_needs(needed)), name]

    return [tasks[name] for name in dict.fromkeys(n for name in tasks for n in with_needs(name))]


def _tasks_of(pipeline: str, context: Context) -> list[Task]:
    tasks: Callable[..., list[Task]] = importlib.import_module(
        f"genomill.{pipeline}.pipeline"
    ).tasks
    if pipeline != "genomes":
        return tasks(context)
    from genomill.dereplicate.indexes import products_for

    return tasks(context, products_for(context.settings))  # a genome is read once for all its uses


def _store_state(settings: Settings) -> str:
    marks = settings.store / MARKER, settings.work / STORE_CHANGED
    times = [os.stat(mark).st_mtime_ns if os.path.exists(mark) else None for mark in marks]
    return digest_of(settings.store, times)


def _source_digest() -> str:
    """Results of other code are not current, even under the same version number."""
    digest = xxhash.xxh3_128()
    for source in sorted(Path(genomill.__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()
