"""Snakemake deletes a rule's outputs before it runs. So a run first moves them to `outdated`.

That folder is laid out like the results. A run that fails or is killed thus loses no earlier
result, and leaves none looking current.
"""

import os
import shutil
from collections.abc import Collection, Container
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from genomill.config.settings import WORK_FOLDER
from genomill.steps.files import load
from genomill.steps.tasks import Outcome, Task
from genomill.workflow.summaries import summary_file
from genomill.workflow.written import Written, remove_empty_folders, state_of

OUTDATED = "outdated"


def named_results(results: Path, task: Task) -> list[str]:
    """The outputs of the task's rules, and the other files that its last outcome names."""
    others: list[Path] = []
    with suppress(FileNotFoundError, ValidationError):
        others = load(results / WORK_FOLDER / task.name / "outcome.json", Outcome).other_files
    within = (file for file in others if file.is_relative_to(results))
    return [*task.results, *(str(file.relative_to(results)) for file in within)]


def earlier_results(results: Path, task: Task) -> list[str]:
    """Every file that the task may have written, even in a run that was killed."""
    noted = [*Written(results, task.name).states, *Written(results / OUTDATED, task.name).states]
    found = (file for pattern in task.overwrites for file in results.glob(pattern))
    unnamed = [str(file.relative_to(results)) for file in found if not file.is_dir()]
    return list(dict.fromkeys([*noted, *named_results(results, task), *unnamed]))


def set_aside(results: Path, task: Task, names: Collection[str], read: Container[Path]) -> None:
    """Files that another task reads are copied. The summary moves last, in case of a kill."""
    written, waiting = Written(results, task.name), Written(results / OUTDATED, task.name)
    written.note({*named_results(results, task)} - written.states.keys())
    edited = {name for name in waiting.states if waiting.is_touched(name)}
    # Never move a result over a file in `outdated` that the user has edited.
    moved = [
        name
        for name in names
        if state_of(results / name) and not (name in edited and state_of(waiting.folder / name))
    ]
    waiting.states |= {name: written.states.get(name) for name in moved}
    waiting.save()
    for name in [*moved, str(summary_file(Path(), task.name))]:
        source, target = results / name, waiting.folder / name
        if os.path.lexists(source):
            target.parent.mkdir(parents=True, exist_ok=True)
            if source in read:
                target.unlink(missing_ok=True)
                shutil.copy2(source, target, follow_symlinks=False)
            else:
                shutil.move(source, target)
                remove_empty_folders(results, Path(name))
    # A file that another task reads has stayed in place, so its record stays until it is replaced.
    written.remove(name for name in names if results / name not in read)
    written.save()


def remove_outdated(results: Path, task: Task, only_replaced: bool = False) -> list[Path]:
    """Remove a task's outdated results. Returns those that stay, since they may be the user's."""
    waiting = Written(results / OUTDATED, task.name)
    names = [name for name in waiting.states if not only_replaced or state_of(results / name)]
    waiting.remove(names)
    if not waiting.states:
        summary_file(waiting.folder, task.name).unlink(missing_ok=True)
    waiting.save()
    with suppress(OSError):
        waiting.folder.rmdir()
    return [waiting.folder / name for name in names if state_of(waiting.folder / name)]
