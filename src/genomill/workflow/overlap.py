"""Keep a task from replacing or removing an earlier result that is now its own input."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from genomill.errors import SettingsError
from genomill.io.discovery import InputFile
from genomill.steps.tasks import Task
from genomill.workflow.outdated import OUTDATED, earlier_results

Part = TypeVar("Part")


def files_read_by(task: Task) -> list[InputFile]:
    """Its listed inputs, and the files that its settings name, such as a sheet."""
    named = map(os.path.expanduser, _parts(task.settings, str))
    return [*_parts(task.inputs, InputFile), *map(InputFile.at, filter(os.path.isfile, named))]


def refuse_own_results(task: Task, files: Iterable[InputFile], results: Path) -> None:
    """`files` are read by the task or by those that it needs."""
    names = earlier_results(results, task)
    doomed = [folder / name for folder in (results, results / OUTDATED) for name in names]
    for file, _ in results_among(files, doomed):
        raise SettingsError(
            f"{file.path}: lies among the results of {task.name}, which would now replace or "
            "remove its own input; move it, or choose another results folder (-o)"
        )


def results_among(
    files: Iterable[InputFile], results: Iterable[Path]
) -> Iterator[tuple[InputFile, Path]]:
    """Pairs of an input file and the result that it is, or that its links lead through."""
    real_folder = cache(os.path.realpath)

    def place(path: str | Path) -> tuple[str, str]:
        folder, name = os.path.split(path)
        return real_folder(folder), name

    places, states = {}, set()
    for result in results:
        with suppress(OSError):
            status = result.stat()
            places[place(result)] = result
            states.add((status.st_size, status.st_mtime_ns))
    for file in files if places else ():
        # This spares nearly every input a request to the file server.
        if (file.size, file.mtime_ns) in states:
            steps = map(place, link_chain(file.path))
            yield from ((file, places[step]) for step in steps if step in places)


def link_chain(path: str) -> Iterator[str]:
    yield path
    while os.path.islink(path):
        yield (path := os.path.join(os.path.dirname(path), os.readlink(path)))


def _parts(value: Any, kind: type[Part]) -> list[Part]:
    """The objects of type `kind`, anywhere within `value`."""
    found = []

    def search(parts: Iterable[Any]) -> None:
        for part in parts:
            if isinstance(part, kind):
                found.append(part)
            elif part is None or isinstance(part, (str, int)):  # most are, so this comes early
                continue
            elif isinstance(part, (list, tuple)):
                search(part)
            elif isinstance(part, Mapping):
                search(part.values())
            elif is_dataclass(part):
                search(getattr(part, field.name) for field in fields(part))

    search([value])
    return found
