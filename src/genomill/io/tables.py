"""Read the tables and lists that users type, or save from a spreadsheet."""

import csv
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from genomill.errors import GenomillError
from genomill.io.compressed import open_input
from genomill.io.tsv import FORMULA

MAX_TABLE_BYTES = 2 << 30
_SEPARATORS = "\t,;|"
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "."}
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_DECIMAL_OR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
# A cell that shows a point to mark thousands in its column: 2,5 and 1.200,5 and 1.200.000.
_NO_DECIMAL_POINT = re.compile(r"[+-]?([\d. ]*,\d+([eE][+-]?\d+)?|\d+(\.\d{3}){2,})")
# Thousands that no decimal could be mistaken for: 1,200.5 and 1.200,5 and 1 200 and 1,200,000.
_CLEAR_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([., ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_HEAD_ROWS = 50

Row = tuple[int, list[str]]  # a line number and its cells


def column_key(name: str) -> str:
    """A column's name without letter case, blanks and punctuation at its edges."""
    return re.sub(r"[\s_-]+", "_", name.strip("# \t").casefold())


def is_missing(text: str) -> bool:
    """Whether a cell is one of the usual spellings of 'no value'."""
    return text.casefold() in _MISSING


@dataclass(frozen=True)
class Table:
    """Cells as text, so that 007 stays 007. Every row is as wide as the header."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]  # of each row, for messages

    def find(self, *names: str) -> int | None:
        """The place of the first of these columns that the table has, in any letter case."""
        keys = [column_key(name) for name in self.header]
        return next((keys.index(key) for key in map(column_key, names) if key in keys), None)

    def texts(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def numbers(self, column: int) -> list[float | None]:
        """A column as numbers. A decimal comma or point is read unless it could mark thousands."""
        cells = self.texts(column)
        texts = list(map(_ungrouped, cells))
        with_comma = [text for text in texts if _DECIMAL_COMMA.fullmatch(text)]
        comma_in_doubt = all(map(_DECIMAL_OR_THOUSANDS.fullmatch, with_comma))
        point_in_doubt = any(map(_NO_DECIMAL_POINT.fullmatch, cells))
        numbers: list[float | None] = []
        for line, cell, text in zip(self.lines, cells, texts, strict=True):
            where = f"{self.path}, line {line}: {text!r} in column {self.header[column]!r}"
            in_doubt = comma_in_doubt if "," in text else point_in_doubt
            if in_doubt and _DECIMAL_OR_THOUSANDS.fullmatch(cell):
                raise GenomillError(
                    f"{where} could be a decimal or thousands; "
                    "write the column with decimal points and no thousands separator"
                )
            if _DECIMAL_COMMA.fullmatch(text):
                text = text.replace(",", ".")
            try:
                numbers.append(None if is_missing(text) else float(text.replace("_", " ")))
            except ValueError:
                raise GenomillError(f"{where} is not a number") from None
        return numbers


def _ungrouped(text: str) -> str:
    grouped = _CLEAR_THOUSANDS.fullmatch(text)
    if not grouped or (grouped[1] != " " and text.count(".") + text.count(",") == 1):
        return text
    return text.replace(grouped[1], "").replace(",", ".")


def read_text(path: Path) -> str:
    """A user's text file, compressed or not."""
    with open_input(path) as stream:
        data = stream.read(MAX_TABLE_BYTES + 1)
    if len(data) > MAX_TABLE_BYTES:
        raise GenomillError(f"{path}: holds more than {MAX_TABLE_BYTES:,} bytes, the limit")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise GenomillError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None


def read_table(path: Path, required: Sequence[Sequence[str]] = ()) -> Table:
    """Read TSV, CSV or .xlsx, passing over empty rows and titles above the header.

    Each entry of `required` lists the accepted names of a column that must be there. Without
    any, the header is the first row that fills more than one cell.
    """
    rows = _read_rows(path)
    if not rows:
        raise GenomillError(f"{path}: the table is empty")
    start = _header_row(path, rows, required)
    header, body = rows[start][1], rows[start + 1 :]
    for line, cells in body:
        if len(cells) > len(header):
            raise GenomillError(
                f"{path}, line {line}: {len(cells)} cells under a header of {len(header)}; "
                "quote values that hold the separator"
            )
    named = [place for place, name in enumerate(header) if name or place == 0]
    for key, count in Counter(column_key(header[place]) for place in named).items():
        if count > 1:
            raise GenomillError(f"{path}: the column {key!r} appears {count} times")
    if not header[0] and not any(cells[0] for _, cells in body):
        named = named[1:]
    return Table(
        path,
        [header[place] for place in named],
        [[cells[place] if place < len(cells) else "" for place in named] for _, cells in body],
        [line for line, _ in body],
    )


def read_list(path: Path) -> list[list[str]]:
    """A list with one entry a line. Each comes with its possible readings, the likeliest first.

    A line may be one name that holds commas, or a table's row whose first cell is the name.
    """
    if _is_workbook(path):
        return [[next(filter(None, cells))] for _, cells in _read_rows(path)]
    entries = []
    for line in read_text(path).splitlines():
        firsts = (cells[0] for mark in _SEPARATORS for _, cells in _split(path, line, mark))
        if line.strip(_SEPARATORS + ' "'):
            entries.append(list(dict.fromkeys(filter(None, [line.strip(), *firsts]))))
    return entries


def _header_row(path: Path, rows: list[Row], required: Sequence[Sequence[str]]) -> int:
    head = [cells for _, cells in rows[:_HEAD_ROWS]]
    if not required:
        wide = (row for row, cells in enumerate(head) if len(cells) > 1 and cells[0][:2] != "##")
        return next(wide, 0)
    absent = [
        [names for names in required if not set(map(column_key, cells)) & {*map(column_key, names)}]
        for cells in head
    ]
    best = min(range(len(head)), key=lambda row: len(absent[row]))
    if absent[best]:
        wanted = " or ".join(map(repr, absent[best][0]))
        raise GenomillError(f"{path}: found no column {wanted} in the header {head[best]}")
    return best


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _read_rows(path: Path) -> list[Row]:
    if _is_workbook(path):
        return _workbook_rows(path)
    text = read_text(path)

    def rows_of_one_width(separator: str) -> int:
        head = islice(csv.reader(io.StringIO(text[: 1 << 16], ""), delimiter=separator), _HEAD_ROWS)
        return max(Counter(len(cells) for cells in head if len(cells) > 1).values(), default=0)

    separator = max(_SEPARATORS, key=rows_of_one_width)
    # Blanks, as in PLINK's files, separate only where nothing else does: names hold them too.
    return list(_split(path, text, separator if rows_of_one_width(separator) else " "))


def _split(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, ""), delimiter=separator, skipinitialspace=True)
    try:
        for line, cells in enumerate(reader, 1):
            # An unclosed quote would otherwise swallow the rows below it without a word.
            if any(separator in cell and "\n" in cell for cell in cells):
                raise csv.Error(f"a quotation mark in row {line} is not closed")
            if tidy := _tidy(cells):
                yield reader.line_num, tidy
    except csv.Error as error:
        raise GenomillError(f"{path}, line {reader.line_num}: {error}") from None


def _workbook_rows(path: Path) -> list[Row]:
    import openpyxl

    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            sheet = workbook.worksheets[0]
            sheet.reset_dimensions()  # some programs state too few rows, which would be dropped
            values = sheet.iter_rows(values_only=True)
            rows = [_tidy(["" if value is None else str(value) for value in row]) for row in values]
    # The XML parsers' errors are SyntaxErrors.
    except (zipfile.BadZipFile, zlib.error, KeyError, OSError, SyntaxError) as error:
        raise GenomillError(f"{path}: cannot be read as a workbook ({error})") from None
    return [(line, cells) for line, cells in enumerate(rows, 1) if cells]


def _tidy(cells: list[str]) -> list[str]:
    cells = [cell.replace("\N{NO-BREAK SPACE}", " ").strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return [cell[1:] if cell[:1] == "'" and FORMULA.match(cell[1:]) else cell for cell in cells]
