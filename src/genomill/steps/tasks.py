"""A task is one set of results, such as a named dereplication run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from genomill.steps.jobs import Steps


@dataclass(frozen=True)
class Outcome:
    """What a finished task has written and found."""

    files: Sequence[Path]  # all under the results folder
    summary: Sequence[str]  # shown at the end of the run and in index.html
    report: Path | None = None
    value: Any = None  # for the tasks that need this one
    # What it used of the store, which keeps that from being freed: files, folders, and arrays in
    # shards as `folder / checksum`. None keeps all of store/PIPELINE.
    stored: Iterable[Path] | None = None


@dataclass(frozen=True)
class Task:
    """It is skipped when its inputs and settings are those of its results, and these are intact."""

    name: str  # "genomes", "dereplicate/main"
    # steps(key, *values): `key` is a digest of everything below, and the values are of `needs`.
    steps: Callable[..., Steps[Outcome]]
    settings: Mapping[str, Any] = field(default_factory=dict)  # shown in index.html: no secrets
    inputs: Any = None  # whatever else decides the results, such as a list of InputFile
    needs: Sequence[str] = ()  # names of other tasks, which run whenever this one does
    always: bool = False  # it depends on something outside, such as a server
    # Globs within the results, of files that it may write over and that could be its inputs.
    overwrites: Sequence[str] = ()
