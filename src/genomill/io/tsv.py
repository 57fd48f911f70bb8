"""Write result tables: UTF-8, tabs, one header row, NA for what is missing."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from genomill.compute.arrays import Array
from genomill.io.atomic import atomic_path

MISSING = "NA"
# Text that a spreadsheet would run as a formula. It gets an apostrophe, which our readers remove.
FORMULA = re.compile(r"[=+\-@](?![\d.]*$)|[=@].")
_NOT_AS_IT_IS = re.compile('["\r\n]|\t[=+@-]')  # in cells that each follow a tab
_ROWS_AT_A_TIME = 10_000

Column = Sequence[str | None] | Array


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


def write_columns(path: Path, columns: Mapping[str, Column]) -> Path:
    """The same table as `write_tsv` gives, several times as fast. It has two columns or more."""
    with atomic_path(path) as temporary, open(temporary, "w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out, delimiter="\t", lineterminator="\n")
        writer.writerow(map(cell, columns))
        for start in range(0, max(map(len, columns.values())), _ROWS_AT_A_TIME):
            parts = [column[start : start + _ROWS_AT_A_TIME] for column in columns.values()]
            rows = zip(*map(_texts, parts), strict=True)
            if all(isinstance(part, np.ndarray) or _are_plain(part) for part in parts):
                out.write("\n".join(map("\t".join, rows)) + "\n")
            else:
                writer.writerows(map(cell, row) for row in zip(*parts, strict=True))
    return path


def _texts(column: Column) -> list[str]:
    if not isinstance(column, np.ndarray):
        return [MISSING if text is None else text for text in column]
    values, places = np.unique(column, return_inverse=True)  # most are shared, or missing
    return list(np.array(list(map(cell, values.tolist())), object)[places].tolist())


def _are_plain(column: Sequence[str | None]) -> bool:
    """Whether no cell may need quotes or an apostrophe."""
    texts = list(filter(None, column))
    joined = "\t".join(["", *texts])
    return joined.count("\t") == len(texts) and not _NOT_AS_IT_IS.search(joined)
