"""A receipt says which inputs a task's results came from, and which files they are.

While a task is being redone, its earlier receipt and files lie in the folder `outdated`, which is
laid out like the results. So a run that fails or is killed leaves none of them looking current.
"""

import json
import os
import shutil
from collections.abc import Container
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from genomill import __version__
from genomill.digests import digest_of
from genomill.io.atomic import write_atomically
from genomill.steps.tasks import Outcome, Task

OUTDATED = "outdated"
_FOLDER = ".receipts"


@dataclass(frozen=True)
class Receipt:
    task: str
    key: str
    version: str
    finished: str
    settings: dict[str, Any]
    summary: list[str]
    report: str | None  # this and the files are relative to the results folder
    files: dict[str, list[int] | None]  # size and time

    @classmethod
    def read(cls, path: Path) -> Self | None:
        with suppress(FileNotFoundError, ValueError, TypeError):
            return cls(**json.loads(path.read_bytes()))
        return None

    def intact_files(self, results: Path) -> list[str]:
        return [name for name, state in self.files.items() if _state(results / name) == state]

    def is_intact(self, results: Path) -> bool:
        return len(self.intact_files(results)) == len(self.files)


def receipt_of(results: Path, task: str) -> Receipt | None:
    return Receipt.read(_path(results, task))


def all_receipts(results: Path) -> list[Receipt]:
    receipts = filter(None, map(Receipt.read, (results / _FOLDER).glob("*.json")))
    return sorted(receipts, key=lambda receipt: receipt.task)


def is_newer_than_receipts(file: Path) -> bool:
    """For a file at the top of the results. It is not if a run was killed just before its end."""
    with suppress(FileNotFoundError):
        return file.stat().st_mtime_ns >= (file.parent / _FOLDER).stat().st_mtime_ns
    return False


def earlier_files(results: Path, task: str) -> list[Path]:
    """Every place where a file of the task's last finished run may be."""
    receipt = receipt_of(results, task) or receipt_of(results / OUTDATED, task)
    names = receipt.files if receipt else ()
    return [folder / name for folder in (results, results / OUTDATED) for name in names]


def mark_outdated(results: Path, receipt: Receipt, spared: Container[Path]) -> None:
    """The receipt moves last, so that the next run finishes what a killed one began."""
    for name in [*map(Path, receipt.files), _path(Path(), receipt.task)]:
        if os.path.lexists(results / name) and results / name not in spared:
            (results / OUTDATED / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(results / name, results / OUTDATED / name)
            _remove_empty_folders(results, name)


def issue_receipt(results: Path, task: Task, key: str, outcome: Outcome) -> list[Path]:
    """Record an outcome and remove the earlier results, but for those that the user has changed.

    Returns these, which stay in `outdated`.
    """
    receipt = Receipt(
        task=task.name,
        key=key,
        version=__version__,
        finished=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        settings=dict(task.settings),
        summary=list(outcome.summary),
        report=str(outcome.report.relative_to(results)) if outcome.report else None,
        files={str(file.relative_to(results)): _state(file) for file in outcome.files},
    )
    outdated, changed = results / OUTDATED, []
    if earlier := receipt_of(results, task.name) or receipt_of(outdated, task.name):
        gone = [Path(name) for name in earlier.intact_files(results) if name not in receipt.files]
        gone += [Path(OUTDATED, name) for name in earlier.intact_files(outdated)]
        for name in [*gone, _path(Path(OUTDATED), task.name)]:
            (results / name).unlink(missing_ok=True)
            _remove_empty_folders(results, name)
        changed = [outdated / name for name in earlier.files if os.path.lexists(outdated / name)]
    write_atomically(_path(results, task.name), json.dumps(asdict(receipt)))
    return changed


def _remove_empty_folders(results: Path, name: Path) -> None:
    with suppress(OSError):  # at the first that still holds something
        for folder in name.parents[:-1]:
            (results / folder).rmdir()


def _path(results: Path, task: str) -> Path:
    return results / _FOLDER / f"{digest_of(task)}.json"


def _state(file: Path) -> list[int] | None:
    with suppress(FileNotFoundError):
        status = os.lstat(file)
        return [status.st_size, status.st_mtime_ns]
    return None
