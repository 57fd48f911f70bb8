"""Keep a task from replacing or removing an earlier result that is now its own input."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from genomill.errors import SettingsError
from genomill.io.discovery import InputFile
from genomill.workflow.receipts import Receipt


def input_files(inputs: Any) -> Iterator[InputFile]:
    """Those anywhere within a task's `inputs`."""
    if isinstance(inputs, InputFile):
        yield inputs
    elif isinstance(inputs, list | tuple):
        for part in inputs:
            yield from input_files(part)
    elif isinstance(inputs, Mapping):
        yield from input_files(list(inputs.values()))
    elif is_dataclass(inputs):
        yield from input_files([getattr(inputs, field.name) for field in fields(inputs)])


def refuse_own_results(files: list[InputFile], receipt: Receipt, results: Path) -> None:
    """A file counts if it is one of the receipt's, or a link that ends at one."""
    real_folder = cache(os.path.realpath)

    def place(path: str | Path) -> tuple[str, str]:
        folder, name = os.path.split(path)
        return real_folder(folder), name

    places = {place(results / name) for name in receipt.files}
    # These spare nearly every input a request to the file server.
    names = {name for _, name in places}
    states = {tuple(state) for state in receipt.files.values() if state}
    for file in files:
        is_named = os.path.basename(file.path) in names and place(file.path) in places
        is_alike = (file.size, file.mtime_ns) in states
        if is_named or (is_alike and place(os.path.realpath(file.path)) in places):
            raise SettingsError(
                f"{file.path}: {receipt.task} wrote this, and would now replace or remove "
                "its own input; move it, or choose another results folder (-o)"
            )
