"""GTDB's taxonomy and metadata tables, and GTDB-Tk's summaries."""

import re
from collections.abc import Iterator, Sequence, Set
from itertools import chain
from pathlib import Path

from genomill.errors import GenomillError, some_of
from genomill.genomes.collection import Collection
from genomill.genomes.tables.columns import NAME_COLUMNS
from genomill.genomes.tables.matching import Matcher, Row, TableSource, sample_cells
from genomill.genomes.taxonomy.lineage import (
    LINEAGE_COLUMNS,
    RANKS,
    UNCLASSIFIED,
    Lineage,
    lineage_in,
    lineage_text,
    parse_lineage,
)
from genomill.io.tables import is_missing, open_lines, read_table, split_rows
from genomill.io.workbooks import is_workbook

_GIVES = frozenset({"lineage"})
# The taxonomy has no header. A spreadsheet may have saved it with quotes or another separator.
_TAXONOMY_ROW = re.compile(r'(?:[^\t]+(\t)|[^,;]+([,;])) *"?(?:d__|Unclassified\b)')


def gtdb_lineages(
    paths: Sequence[Path], collection: Collection, stated: Set[str]
) -> dict[str, Lineage]:
    """The lineages by genome name, each from the first table that classifies the genome.

    The genomes in `stated` have a lineage from the sheet, so it is no error if they lack a row.
    """
    matcher = Matcher(collection)
    rows = [
        row
        for path in paths
        for row in _rows(TableSource(path, _GIVES, "GTDB"))
        # A release lists most of a million genomes, of which few are ours.
        if not row.name.startswith(("RS_", "GB_")) or matcher.named_by(row.name)
    ]
    own, _ = matcher.match(rows, lambda genome: _GIVES if genome in stated else set())
    is_used = any(row.values[0] for found in own.values() for row in found)
    if not is_used and any(name not in stated for name in collection.genomes.names):
        raise GenomillError(
            f"{some_of(list(map(str, paths)), 3)}: no row has a lineage for a genome of this "
            f"run, such as {some_of(collection.genomes.names, 3)}"
        )
    return {
        name: next(filter(any, map(_lineage, own[name])), UNCLASSIFIED)
        for name in collection.genomes.names
        if name in own
    }


def _lineage(row: Row) -> Lineage:
    try:
        return parse_lineage(row.values[0])
    except ValueError as error:
        raise GenomillError(f"{row}: {error}") from None


def _rows(source: TableSource) -> Iterator[Row]:
    # A release has a gigabyte of metadata, so GTDB's own tables are read line by line.
    if not is_workbook(path := source.path):
        with open_lines(path) as (lines, _):
            first = next(filter(str.strip, lines), "")
            header = first.rstrip().split("\t")
            if header[0] == "accession" and "gtdb_taxonomy" in header:
                column = header.index("gtdb_taxonomy")
                for number, line in enumerate(lines, 2):
                    if len(cells := line.split("\t", column + 1)) > column:
                        name, text = cells[0].strip(' "'), cells[column].strip(' "\n')
                        yield Row(source, number, name, (text,))
                return
            if form := _TAXONOMY_ROW.match(first):
                for number, cells in split_rows(path, chain([first], lines), form[1] or form[2]):
                    text = ";".join(cells[1:] if form[2] == ";" else cells[1:2])
                    yield Row(source, number, cells[0], (text,))
                return
    yield from _rows_under_header(source)


def _rows_under_header(source: TableSource) -> Iterator[Row]:
    """The rows of a table that has a column of lineages, or a column for each rank."""
    table = read_table(source.path, [(*LINEAGE_COLUMNS, *RANKS)])
    others = (name for name in NAME_COLUMNS if name != "sample")
    names = table.find("user_genome", "genome", "name", *others, "sample") or 0
    columns = [place for name in LINEAGE_COLUMNS if (place := table.find(name)) is not None]
    for line, cells, sample in zip(
        table.lines, table.rows, sample_cells(table, names), strict=True
    ):
        try:
            lineage = lineage_text(lineage_in(dict(zip(table.header, cells, strict=True))))
        except ValueError:
            lineage = None  # reported later, and only if the row belongs to one of our genomes
        unread = next((cells[place] for place in columns if not is_missing(cells[place])), "")
        yield Row(source, line, cells[names], (lineage or unread,), sample=sample)
