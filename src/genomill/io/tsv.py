"""Write result tables: UTF-8, tabs, one header row, NA for what is missing."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from genomill.io.atomic import atomic_path

MISSING = "NA"
# Text that a spreadsheet would run as a formula. It gets an apostrophe, which our readers remove.
FORMULA = re.compile(r"[=+\-@](?![\d.]*$)|[=@].")


def cell(value: Any) -> str:
    """One value as it stands in a table. Floats keep 10 significant digits."""
    if type(value) is int:  # the commonest by far
        return str(value)
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) else value
    if value is None or value != value:
        return MISSING
    if isinstance(value, float):
        return f"{value:.10g}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def print_tsv(stream: TextIO, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table to an open stream."""
    writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
    writer.writerow(map(cell, header))
    writer.writerows(map(cell, row) for row in rows)


def write_tsv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> Path:
    """Write a table atomically, and return its path."""
    with atomic_path(path) as temporary, open(temporary, "w", encoding="utf-8", newline="") as out:
        print_tsv(out, header, rows)
    return path
