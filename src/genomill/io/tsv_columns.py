"""Write a long table from its columns: the same text as `write_tsv`, several times as fast."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from genomill.compute.arrays import Array
from genomill.io.atomic import atomic_path
from genomill.io.tsv import MISSING, cell

_MAY_BE_FORMULA = re.compile("\t[=+@-]")
_ROWS_AT_A_TIME = 10_000

Column = Sequence[str | None] | Array  # text or numbers


def write_columns(path: Path, columns: Mapping[str, Column]) -> Path:
    """Atomically. There must be two columns or more, or a row could be an empty line."""
    with atomic_path(path) as temporary, open(temporary, "w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out, delimiter="\t", lineterminator="\n")
        writer.writerow(map(cell, columns))
        for start in range(0, max(map(len, columns.values())), _ROWS_AT_A_TIME):
            parts = [column[start : start + _ROWS_AT_A_TIME] for column in columns.values()]
            if all(isinstance(part, np.ndarray) or _are_plain(part) for part in parts):
                out.write("\n".join(map("\t".join, zip(*map(_texts, parts), strict=True))) + "\n")
            else:
                writer.writerows(map(cell, row) for row in zip(*parts, strict=True))
    return path


def _texts(column: Column) -> list[str]:
    if not isinstance(column, np.ndarray):
        return [MISSING if text is None else text for text in column]
    # Each distinct number is spelled once. They are told apart by their bits, as 0 from -0.
    values, places = np.unique(column.view(f"u{column.itemsize}"), return_inverse=True)
    texts = np.array(list(map(cell, values.view(column.dtype).tolist())), object)
    return list(texts[places].tolist())


def _are_plain(column: Sequence[str | None]) -> bool:
    """Whether no cell needs quotation marks or an apostrophe."""
    texts = list(filter(None, column))
    joined = "\t".join(["", *texts])
    needs_quotes = joined.count("\t") > len(texts) or any(mark in joined for mark in '"\r\n')
    return not (needs_quotes or _MAY_BE_FORMULA.search(joined))
