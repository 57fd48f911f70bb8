"""A task is one set of results, such as a named dereplication run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from genomill.steps.files import save


@dataclass(frozen=True)
class Task:
    """What a pipeline's `tasks(context)` returns. Its rules run again when any of this changes."""

    name: str  # "genomes", "dereplicate/main"
    results: Sequence[str]  # the outputs of its rules, within the results folder
    settings: Mapping[str, Any] = field(default_factory=dict)  # shown in index.html: no secrets
    inputs: Any = None  # whatever else decides the results, such as a list of InputFile
    needs: Sequence[str] = ()  # names of other tasks
    always: bool = False  # it depends on something outside, such as a server
    # Globs within the results, of files that it may write over and that could be its inputs.
    overwrites: Sequence[str] = ()
    # The workflow fills these in: a digest of all the above, and one of `inputs` alone.
    key: str = ""
    inputs_key: str = ""


class StoredArrays(NamedTuple):
    """What the shards in each of these folders have under these checksums."""

    folders: list[Path]
    checksums: list[str]


@dataclass(frozen=True)
class Outcome:
    """What a task has found. One of its rules saves this as `outcome.json` in its work folder."""

    summary: list[str]  # shown at the end of the run and in index.html
    report: Path | None = None
    # Results whose names depend on the data, and that therefore are no rule's output. A user can
    # ask for one by name if the pipeline's OTHER_RESULTS, {task: file} as regexes, has it.
    other_files: list[Path] = field(default_factory=list)
    # What it used of the store, which keeps that from being freed: files, folders, and arrays in
    # shards as "folder/checksum". None keeps all of store/PIPELINE.
    stored: list[str] | None = None
    arrays: list[StoredArrays] = field(default_factory=list)  # more of those, many at a time

    def save(self, path: Path) -> None:
        save(path, self)
