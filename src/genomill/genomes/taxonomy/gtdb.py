"""GTDB's taxonomy and metadata tables, and GTDB-Tk's summaries."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from genomill.errors import GenomillError
from genomill.genomes.collection import Genome
from genomill.genomes.names import ACCESSION, NameIndex
from genomill.genomes.taxonomy.lineage import LINEAGE_COLUMNS, Lineage, parse_lineage
from genomill.io.tables import open_lines, read_table, split_rows
from genomill.io.workbooks import is_workbook

_GTDB_ACCESSION = re.compile(r"(?:RS_|GB_)GC[AF]_(\d{9})")
# The taxonomy has no header. A spreadsheet may have saved it with quotes or another separator.
_TAXONOMY_ROW = re.compile(r'(?:[^\t]+(\t)|[^,;]+([,;])) *"?d__')


def gtdb_lineages(path: Path, genomes: Sequence[Genome]) -> dict[str, Lineage]:
    """By name, for those genomes that the table has."""
    index = NameIndex((genome.name, genome.path) for genome in genomes)
    # GTDB lists an assembly once: in one version, and as RefSeq's or as GenBank's.
    by_number = defaultdict(list)
    for genome in genomes:
        if match := ACCESSION.search(f"{genome.name} {Path(genome.path).name}"):
            by_number[match[1][4:]].append(genome.name)
    found: dict[str, Lineage] = {}
    for name, text in _rows(path):
        listed = _GTDB_ACCESSION.match(name)
        names = by_number.get(listed[1], []) if listed else index.find(name)
        if names and (listed or len(names) == 1):
            try:
                found |= dict.fromkeys(names, parse_lineage(text))
            except ValueError as error:
                raise GenomillError(f"{path}: {error}") from None
    return found


def _rows(path: Path) -> Iterator[tuple[str, str]]:
    # A release has a gigabyte of metadata, so GTDB's own tables are read line by line.
    if not is_workbook(path):
        with open_lines(path) as (lines, _):
            first = next(filter(str.strip, lines), "")
            header = first.rstrip().split("\t")
            if header[0] == "accession" and "gtdb_taxonomy" in header:
                column = header.index("gtdb_taxonomy")
                for line in lines:
                    if len(cells := line.split("\t", column + 1)) > column:
                        yield cells[0].strip(' "'), cells[column].strip(' "\n')
                return
            if row := _TAXONOMY_ROW.match(first):
                for _, cells in split_rows(path, chain([first], lines), row[1] or row[2]):
                    yield cells[0], ";".join(cells[1:] if row[2] == ";" else cells[1:2])
                return
    table = read_table(path, [LINEAGE_COLUMNS])
    lineages = table.find(*LINEAGE_COLUMNS)
    assert lineages is not None
    names = table.find("user_genome", "genome", "name", "accession") or 0
    yield from zip(table.texts(names), table.texts(lineages), strict=True)
