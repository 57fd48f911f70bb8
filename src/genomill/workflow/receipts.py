"""A receipt says which inputs a task's results came from, and which files they are."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from genomill import __version__
from genomill.digests import digest_of
from genomill.io.atomic import write_atomically
from genomill.steps.tasks import Outcome, Task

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


def issue_receipt(results: Path, task: Task, key: str, outcome: Outcome) -> Receipt:
    """Record an outcome, and remove what the task wrote last time but not now."""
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
    if previous := receipt_of(results, task.name):
        # A file that the user has changed since is theirs now.
        for name in set(previous.intact_files(results)) - set(receipt.files):
            (results / name).unlink()
            with suppress(OSError):
                (results / name).parent.rmdir()
    write_atomically(_path(results, task.name), json.dumps(asdict(receipt)))
    return receipt


def _path(results: Path, task: str) -> Path:
    return results / _FOLDER / f"{digest_of(task)}.json"


def _state(file: Path) -> list[int] | None:
    with suppress(FileNotFoundError):
        status = os.lstat(file)
        return [status.st_size, status.st_mtime_ns]
    return None
