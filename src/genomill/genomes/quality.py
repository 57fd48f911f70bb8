"""Metrics from users' tables: CheckM's, CheckM2's, or any other with a row for each genome."""

import ast
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from genomill.config.formulas import metric_key
from genomill.errors import GenomillError
from genomill.genomes.metrics import MEASURED, QUALITY_METRICS
from genomill.genomes.names import NameIndex
from genomill.io.tables import Table, read_table, read_text
from genomill.io.workbooks import is_workbook

_NAME_COLUMNS = ("bin id", "name", "genome", "sample", "user_genome", "accession", "bin", "bank")
# Of these tools' many columns, the others repeat the assembly metrics or describe the method.
_CHECKM_COLUMNS = ("marker lineage", "completeness_model_used")
_CHECKM2_MODELS = ("completeness_specific", "completeness_general")
_SYNONYMS = {
    "completeness": ("checkm2_completeness", "checkm_completeness", *_CHECKM2_MODELS),
    "contamination": ("checkm2_contamination", "checkm_contamination"),
    "strain_heterogeneity": ("checkm_strain_heterogeneity",),
}
_FORTY_TWO = ("contam_perc", "added_ali")
_RULE = re.compile(r"^-{40,}\s*$", re.MULTILINE)


class Unmatched(NamedTuple):
    """A row of unmatched.tsv."""

    source: str
    name: str
    problem: str


@dataclass
class Given:
    """Values by metric and then by genome. The first table to give one wins."""

    values: dict[str, dict[str, float]] = field(default_factory=dict)
    unmatched: list[Unmatched] = field(default_factory=list)
    not_numbers: dict[str, str] = field(default_factory=dict)  # why, for a formula that names one

    def add(self, table: Table, genomes: Mapping[int, str]) -> None:
        """`genomes` are those of the table's rows."""
        for metric, column in _metric_columns(table).items():
            try:
                numbers = table.numbers(column)
            except GenomillError as error:
                if metric in (*QUALITY_METRICS, *_FORTY_TWO):  # a ranking would go on without it
                    raise
                self.not_numbers[metric] = str(error)
                continue
            if metric in QUALITY_METRICS:
                _check_percentages(table, metric, numbers)
            own: dict[str, float] = {}
            for row, genome in genomes.items():
                number = numbers[row]
                if number is None or not math.isfinite(number):
                    continue
                if own.setdefault(genome, number) != number:
                    raise GenomillError(
                        f"{table.path}, line {table.lines[row]}: a second row for {genome}, "
                        f"with another {metric}"
                    )
            if own:
                self.values[metric] = own | self.values.get(metric, {})


def read_quality(paths: Iterable[Path], index: NameIndex) -> Given:
    given = Given()
    for path in paths:
        table, genomes = _with_chosen_model(_read(path)), {}
        column = _name_column(table, index)
        for row, name in enumerate(table.texts(column)):
            names = _genomes_meant(name, index)
            if len(names) == 1:
                genomes[row] = names[0]
            else:
                given.unmatched.append(Unmatched(str(path), name, mismatch(names)))
        header = ["" if place == column else name for place, name in enumerate(table.header)]
        table = Table(path, header, table.rows, table.lines)
        given.add(table, genomes)
        if not _metric_columns(table).keys() - given.not_numbers.keys():
            raise GenomillError(f"{path}: found no column of numbers in the header {table.header}")
    return given


def mismatch(names: list[str]) -> str:
    return f"could be any of {', '.join(names)}" if names else "names no genome"


def _genomes_meant(cell: str, index: NameIndex) -> list[str]:
    return index.find(re.sub(r"^(RS|GB)_(?=GC[AF]_)", "", cell))


def _name_column(table: Table, index: NameIndex) -> int:
    """Of several, such as `sample` and `bin`, the one that names the most genomes."""
    columns = [place for name in _NAME_COLUMNS if (place := table.find(name)) is not None] or [0]

    def genomes_named(column: int) -> int:
        found = (_genomes_meant(cell, index) for cell in table.texts(column))
        return len({names[0] for names in found if len(names) == 1})

    return max(columns, key=genomes_named) if len(columns) > 1 else columns[0]


def _with_chosen_model(table: Table) -> Table:
    """CheckM2's --allmodels gives two completeness columns, and says which suits each genome."""
    specific, general = map(table.find, _CHECKM2_MODELS)
    used = table.find("completeness_model_used")
    if specific is None or general is None or used is None or table.find("completeness"):
        return table
    rows = [
        [*row, row[general if "general" in row[used].lower() else specific]] for row in table.rows
    ]
    return Table(table.path, [*table.header, "Completeness"], rows, table.lines)


def _metric_columns(table: Table) -> dict[str, int]:
    columns = {metric_key(name): place for place, name in enumerate(table.header)}
    for metric, synonyms in _SYNONYMS.items():
        # Also "Completeness (%)", which loses its sign.
        known = [name for name in (metric, f"{metric}_percent", *synonyms) if name in columns]
        columns |= {metric: columns[known[0]]} if known else {}
    is_checkm = table.find(*_CHECKM_COLUMNS) is not None
    return {
        metric: place
        for metric, place in columns.items()
        if metric in QUALITY_METRICS or not (is_checkm or metric in ("", *MEASURED))
    }


def _check_percentages(table: Table, metric: str, numbers: list[float | None]) -> None:
    known = [number for number in numbers if number is not None]
    if metric == "completeness" and known and 0 < max(known) <= 1:
        raise GenomillError(f"{table.path}: no completeness is above 1; give it in percent")
    most = math.inf if metric == "contamination" else 100
    for line, number in zip(table.lines, numbers, strict=True):
        if number is not None and not 0 <= number <= most:
            raise GenomillError(f"{table.path}, line {line}: {number:g} is not a {metric} in %")


def _read(path: Path) -> Table:
    text = "" if is_workbook(path) else read_text(path)
    is_screen = _RULE.search(text)
    if is_screen or re.match(r"[^\t\n]*\t\{'", text):
        lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
        return _checkm_screen(path, lines) if is_screen else _checkm_statistics(path, lines)
    del text
    try:
        return read_table(path, [_NAME_COLUMNS])
    except GenomillError:
        return read_table(path)  # the first column names the genomes, or the error comes again


def _checkm_screen(path: Path, lines: list[tuple[int, str]]) -> Table:
    """What CheckM prints without --tab_table: aligned columns between rules, amid its log."""
    rules = [place for place, (_, line) in enumerate(lines) if _RULE.match(line)]
    if not rules or len(rules) % 3:
        raise GenomillError(f"{path}: CheckM's table is cut short")
    header = re.split(r"\s{2,}", lines[rules[0] + 1][1])
    # The logs of several runs may have been joined.
    spans = zip(rules[1::3], rules[2::3], strict=True)
    rows = (row for start, end in spans for row in lines[start + 1 : end])
    body = [(number, re.split(r"\s{2,}", line)) for number, line in rows if line]
    for number, cells in body:
        if len(cells) != len(header):
            raise GenomillError(f"{path}, line {number}: does not fit the header of CheckM's table")
    return Table(path, header, [cells for _, cells in body], [number for number, _ in body])


def _checkm_statistics(path: Path, lines: list[tuple[int, str]]) -> Table:
    """storage/bin_stats_ext.tsv: a name and a Python dictionary."""
    header, rows = ["Bin Id", "Completeness", "Contamination"], {}
    for number, line in lines:
        name, _, literal = line.partition("\t")
        try:
            if line:
                values = ast.literal_eval(literal)
                rows[number] = [name, *(str(values[column]) for column in header[1:])]
        except (ValueError, SyntaxError, KeyError, TypeError, RecursionError, MemoryError):
            raise GenomillError(f"{path}, line {number}: not a row of bin_stats_ext.tsv") from None
    return Table(path, header, list(rows.values()), list(rows))
