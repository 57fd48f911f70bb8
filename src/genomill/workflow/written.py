"""The size and time of each result as a task wrote it. They tell a user's edits apart."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from genomill.config.settings import WORK_FOLDER
from genomill.io.atomic import write_atomically

State = list[int] | None


class Written:
    """Of one task, in the results or in their folder `outdated`. Names are relative to that."""

    def __init__(self, folder: Path, task: str) -> None:
        self.folder, self._file = folder, folder / WORK_FOLDER / task / "written.json"
        self.states: dict[str, State] = {}
        with suppress(FileNotFoundError, ValueError):
            self.states = json.loads(self._file.read_bytes())

    def is_touched(self, name: str) -> bool:
        """Whether a file has been edited or deleted since it was noted."""
        return name in self.states and state_of(self.folder / name) != self.states[name]

    def note(self, names: Iterable[str]) -> None:
        """Take these files, as they are now, for the task's own."""
        self.states |= {name: state for name in names if (state := state_of(self.folder / name))}

    def remove(self, names: Iterable[str]) -> None:
        """Delete these files, but for any that the user has edited."""
        for name in self.states.keys() & {*names}:
            if not self.is_touched(name):
                (self.folder / name).unlink(missing_ok=True)
                remove_empty_folders(self.folder, Path(name))
            del self.states[name]

    def save(self) -> None:
        if self.states:
            write_atomically(self._file, json.dumps(self.states))
        else:
            self._file.unlink(missing_ok=True)
            remove_empty_folders(self.folder, self._file.relative_to(self.folder))


def state_of(file: Path) -> State:
    with suppress(FileNotFoundError, NotADirectoryError):
        status = os.lstat(file)
        return [status.st_size, status.st_mtime_ns]
    return None


def remove_empty_folders(top: Path, name: Path) -> None:
    """Remove the folders that held the file `name`, up to `top`, if they are empty now."""
    for folder in name.parents[:-1]:
        try:
            (top / folder).rmdir()
        except FileNotFoundError:
            continue
        except OSError:  # it still holds something
            return
