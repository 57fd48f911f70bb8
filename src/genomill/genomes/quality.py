"""Metrics from users' tables: CheckM's, CheckM2's, or any other with a row for each genome."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from genomill.config.formulas import metric_key
from genomill.errors import GenomillError, some_of
from genomill.genomes.collection import Collection
from genomill.genomes.metrics import QUALITY_METRICS
from genomill.genomes.names import ACCESSION
from genomill.genomes.tables.columns import (
    CHECKM2_COLUMN,
    CHECKM_COLUMN,
    FORTY_TWO,
    NAME_COLUMNS,
    SIZE_COLUMNS,
    metric_columns,
)
from genomill.genomes.tables.matching import Matcher, Row, TableSource, sample_cells
from genomill.io.tables import UserTable

_LEAST_BASES = 50_000  # a column whose sizes are all below this is in kbp or Mbp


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
    sources: dict[str, str] = field(default_factory=dict)  # by genome, whose completeness it has

    def add(self, table: UserTable, rows: Mapping[str, int]) -> None:
        """`rows` has each genome's row of the table."""
        programs = {CHECKM2_COLUMN: "CheckM2", CHECKM_COLUMN: "CheckM"}
        known = (name for column, name in programs.items() if table.find(column) is not None)
        source = next(known, table.path.name)
        for metric, column in metric_columns(table.header).items():
            try:
                numbers = table.numbers(column)
            except GenomillError as error:
                if metric in (*QUALITY_METRICS, *FORTY_TWO):  # a ranking would go on without it
                    raise
                self.not_numbers[metric] = str(error)
                continue
            if metric in QUALITY_METRICS:
                _check_percentages(table, metric, numbers)
            for genome, row in rows.items():
                if (number := numbers[row]) is not None and math.isfinite(number):
                    self.values.setdefault(metric, {}).setdefault(genome, number)
                    if metric == "completeness":
                        self.sources.setdefault(genome, source)


def match_quality(
    tables: Sequence[UserTable], collection: Collection, sheet: Given, usable: Set[str]
) -> Given:
    """The tables' values for these genomes. Each table must have one of the `usable` metrics."""
    given = Given()
    if not tables:
        return given
    matcher = Matcher(collection)
    rows: list[Row] = []
    sources: dict[TableSource, UserTable] = {}
    for table in tables:
        column = _name_column(table, matcher)
        header = ["" if place == column else name for place, name in enumerate(table.header)]
        if not (gives := frozenset(usable & metric_columns(header).keys())):
            raise GenomillError(
                f"{table.path}: has no column of completeness or contamination, nor one that the "
                f"ranking names; its columns are {some_of(table.header, 30)}"
            )
        source = TableSource(table.path, gives, tuple(map(metric_key, header)))
        sources[source] = replace(table, header=header)
        rows += _rows(table, source, column)
    own, spare = matcher.match(
        rows, lambda genome: {metric for metric, known in sheet.values.items() if genome in known}
    )
    if not own and collection.genomes:
        raise GenomillError(
            f"{some_of([str(table.path) for table in tables], 3)}: no row is of a genome of this "
            f"run. The rows are of {some_of([row.name for row in rows], 3) or 'none'}, and the "
            f"genomes are {some_of(collection.genomes.names, 3)}; the "
            f"columns are {some_of(tables[0].header, 30)}"
        )
    lines: dict[TableSource, dict[str, int]] = defaultdict(dict)
    for genome, found in own.items():
        for row in found:
            lines[row.source].setdefault(genome, row.line)
    for source, table in sources.items():
        places = {line: place for place, line in enumerate(table.lines)}
        given.add(table, {genome: places[line] for genome, line in lines[source].items()})
    if own and usable.isdisjoint([*given.values, *given.not_numbers]):
        raise GenomillError(
            f"{tables[0].path}: has no value for any genome of this run; its columns are "
            f"{some_of(tables[0].header, 30)}"
        )
    given.unmatched = [Unmatched(str(row.source.path), row.name, why) for row, why in spare]
    return given


def mismatch(names: list[str]) -> str:
    return f"could be any of {', '.join(names)}" if names else "names no genome"


def _rows(table: UserTable, source: TableSource, column: int) -> Iterator[Row]:
    metrics = metric_columns(table.header)
    compared = [metrics[metric] for metric in sorted(source.gives)]
    described = zip(
        table.lines, table.rows, _sizes(table), sample_cells(table, column), strict=True
    )
    for line, cells, size, sample in described:
        # An accession is of one genome, with or without its plasmids.
        name = cells[column]
        size = None if ACCESSION.search(name) else size
        yield Row(source, line, name, tuple(cells[place] for place in compared), size, sample)


def _sizes(table: UserTable) -> Sequence[float | None]:
    """Each row's size in bases, if the table has them."""
    columns = {metric_key(name): place for place, name in enumerate(table.header)}
    for name in filter(columns.__contains__, SIZE_COLUMNS):
        # Bases are whole numbers, so any mark in them is one of thousands.
        cells = [re.sub(r"[., ](?=\d{3}\b)|\.0$", "", cell) for cell in table.texts(columns[name])]
        sizes = [int(cell) if cell.isdecimal() and len(cell) < 15 else None for cell in cells]
        if max(filter(None, sizes), default=0) >= _LEAST_BASES or name == "contig_length":
            return sizes
    return [None] * len(table.rows)


def _name_column(table: UserTable, matcher: Matcher) -> int:
    """Of several, such as `sample` and `bin`, the one that names the most genomes."""
    columns = [place for name in NAME_COLUMNS if (place := table.find(name)) is not None] or [0]

    def genomes_named(column: int) -> tuple[int, int]:
        cells = set(table.texts(column))
        return sum(bool(matcher.named_by(cell)) for cell in cells), len(cells)

    return max(columns, key=genomes_named) if len(columns) > 1 else columns[0]


def _check_percentages(table: UserTable, metric: str, numbers: list[float | None]) -> None:
    known = [number for number in numbers if number is not None]
    if metric == "completeness" and known and 0 < max(known) <= 1:
        raise GenomillError(f"{table.path}: no completeness is above 1; give it in percent")
    most = math.inf if metric == "contamination" else 100
    for line, number in zip(table.lines, numbers, strict=True):
        if number is not None and not 0 <= number <= most:
            raise GenomillError(f"{table.path}, line {line}: {number:g} is not a {metric} in %")
