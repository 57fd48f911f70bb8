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
from genomill.io.compressed import open_input
from genomill.io.tables import read_table

_GTDB_ACCESSION = re.compile(r"(?:RS_|GB_)GC[AF]_(\d{9})")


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
    with open_input(path) as stream:
        first = stream.readline(1 << 16)
        header = first.rstrip().split(b"\t")
        is_metadata = header[0] == b"accession" and b"gtdb_taxonomy" in header
        if is_metadata or (len(header) == 2 and header[1].startswith(b"d__")):
            column = header.index(b"gtdb_taxonomy") if is_metadata else 1
            for line in chain([] if is_metadata else [first], stream):
                if len(cells := line.split(b"\t", column + 1)) > column:
                    name, text = (
                        cells[place].decode("utf-8-sig", "replace") for place in (0, column)
                    )
                    yield name.strip(), text.strip()
            return
    table = read_table(path, [LINEAGE_COLUMNS])
    lineages = table.find(*LINEAGE_COLUMNS)
    assert lineages is not None
    names = table.find("user_genome", "genome", "name", "accession") or 0
    yield from zip(table.texts(names), table.texts(lineages), strict=True)
