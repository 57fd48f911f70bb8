"""What each project's tasks need of a store, written into the store for all projects to see."""

import errno
import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from genomill.digests import digest_of
from genomill.errors import GenomillError
from genomill.io.atomic import write_atomically
from genomill.store.heartbeat_lock import HeartbeatLock

USAGES, RUNNING, FREEING = ".claims", ".running", ".freeing"
_WITNESSES = 20


@dataclass(frozen=True)
class Usage:
    """Paths outside the store are relative to it if it lies in the project, so both can move."""

    project: str
    results: str
    task: str
    witnesses: list[str] = field(default_factory=list)  # some of its files, within `results`
    entries: dict[str, list[str]] = field(default_factory=dict)  # names, by folder of the store
    folders: list[str] = field(default_factory=list)  # of the store, needed whole
    unfinished_since: float | None = None  # a time; what was stored later may be this task's

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(**json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise GenomillError(f"{path}: damaged; delete it") from None

    def has_lapsed(self, store: Path) -> bool:
        """Whether its results were deleted. A project that is out of sight may just have moved."""
        if self.unfinished_since is not None or not self.is_in_sight(store):
            return False
        for name in self.witnesses:
            with suppress(FileNotFoundError):
                with suppress(PermissionError):
                    os.lstat(store / self.results / name)
                return False
        return bool(self.witnesses)

    def is_in_sight(self, store: Path) -> bool:
        return os.path.isdir(store / self.project / ".genomill")


class StoreUser:
    """A run's side of sharing a store. Where it may only read the store, it records nothing."""

    def __init__(self, store: Path, results: Path, home: Path = Path()) -> None:
        self._store, self._given_store = store.resolve(), store
        self._project, self._results = self._place(home), self._place(results)
        self._given_results = results
        self._folder = store / USAGES / digest_of(self._results)
        self._lock: HeartbeatLock | None = None

    def enter(self, tell: Callable[[str], None]) -> None:
        """Keep the store from being freed until `leave`, and wait if it is being freed now."""
        try:
            self._lock = HeartbeatLock(self._store / RUNNING)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
                return
            raise
        if others := self._lock.others(tell, self._store / FREEING):
            tell(f"Waiting for {others[0]}, which is freeing the store")
            while self._lock.others(lambda _message: None, self._store / FREEING):
                time.sleep(1)

    def leave(self) -> None:
        if self._lock:
            self._lock.release()

    def begin(self, task: str) -> None:
        """Until the task has finished, it keeps what it had and whatever is stored from now on."""
        if not self._lock:
            return
        usage = Usage(self._project, self._results, task)
        with suppress(FileNotFoundError, GenomillError):
            usage = Usage.read(self._path(task))
        if usage.unfinished_since is None:
            self._write(replace(usage, unfinished_since=self._lock.now()))

    def finish(
        self,
        task: str,
        pipeline: str,
        files: Sequence[Path],
        stored: Iterable[str | Path] | None,
        arrays: Iterable[tuple[list[Path], list[str]]] = (),
    ) -> None:
        """Note what the task used, as its `Outcome` has it."""
        if not self._lock:
            return
        names: defaultdict[str, set[str]] = defaultdict(set)
        for path in stored or ():
            folder, name = os.path.split(path)
            names[folder].add(name)
        groups = [(folder, sorted(some)) for folder, some in names.items()]
        groups += [(str(folder), checksums) for folders, checksums in arrays for folder in folders]
        entries: dict[str, list[str]] = {}
        for folder, own in groups:
            entries.setdefault(os.path.relpath(folder, self._given_store), []).extend(own)
        witnesses = [str(file.relative_to(self._given_results)) for file in files[:_WITNESSES]]
        folders = [pipeline] if stored is None else []
        self._write(Usage(self._project, self._results, task, witnesses, entries, folders))

    def keep_only(self, tasks: Iterable[str]) -> None:
        """Give up the usages of all other tasks in this results folder."""
        for path in set(self._folder.glob("*.json")) - set(map(self._path, tasks)):
            with suppress(OSError):
                path.unlink()

    def _place(self, path: Path) -> str:
        project, path = Path.cwd(), path.resolve()
        move_together = self._store.is_relative_to(project) and path.is_relative_to(project)
        return os.path.relpath(path, self._store) if move_together else str(path)

    def _path(self, task: str) -> Path:
        return self._folder / f"{digest_of(task)}.json"

    def _write(self, usage: Usage) -> None:
        write_atomically(self._path(usage.task), json.dumps(vars(usage)))


def all_usages(store: Path) -> dict[Path, Usage]:
    """By their files. One that cannot be read is an error, since it may name anything."""
    folders = list((store / USAGES).iterdir()) if (store / USAGES).exists() else []
    files = [file for folder in folders if folder.is_dir() for file in folder.iterdir()]
    return {file: Usage.read(file) for file in sorted(files) if file.suffix == ".json"}
