"""Match the rows of tables to genomes, although every sample may have a bin.1.

Genomes of one name are *namesakes*. A row goes to one of them by this evidence, strongest first:

1. The row's size is the genome's, to the base.
2. The row names the genome's sample.
3. The table's path is nearer to that genome's than to the others' (see places.py).

Nothing is guessed: if a genome is left without a row although one may be its own, the run stops.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from genomill.errors import GenomillError, some_of
from genomill.genomes.collection import Collection
from genomill.genomes.metrics import metric_values
from genomill.genomes.names import ACCESSION, NameIndex, is_bin_number, shorter_names
from genomill.genomes.tables.places import Marks, Places, path_marks, word_marks
from genomill.io.discovery import FASTA_SUFFIXES, without_suffixes
from genomill.io.tables import UserTable

# Polishing, or dropping short contigs, changes a genome's size by less than this share.
_SIZE_TOLERANCE = 0.05
_SAMPLE_COLUMNS = ("sample", "sample_id", "sample_name", "assembly", "binner", "folder")
_GTDB_ACCESSION = re.compile(r"(?:RS|GB)_GC[AF]_(\d{9})")
_CURE = (
    "Name the genome in the table as in metrics.tsv or by its path, add a column `genome_size`, "
    "or keep each sample's table in that sample's folder."
)


@dataclass(frozen=True, eq=False)
class TableSource:
    """The table that a row comes from."""

    path: Path
    gives: frozenset[str]  # what its rows provide, such as "lineage"
    program: Hashable  # two tables of one program should not disagree about a genome

    @cached_property
    def marks(self) -> Marks:
        return path_marks(os.path.abspath(self.path))


class Row(NamedTuple):
    """One line of a table, with what it says about its genome."""

    source: TableSource
    line: int
    name: str
    values: tuple[str, ...]  # rows that agree in these need not be told apart
    size: float | None = None
    sample: str = ""

    def __str__(self) -> str:
        return f"{self.source.path}, line {self.line}"

    @property
    def marks(self) -> Marks:
        """The words of the row's sample, and of the folders in its genome's name."""
        return word_marks(os.path.join(self.sample, os.path.dirname(self.name).lstrip(os.sep)))


def sample_cells(table: UserTable, name_column: int) -> list[str]:
    """For each row, its cells that name a sample or folder, joined as a path."""
    columns = sorted({table.find(name) for name in _SAMPLE_COLUMNS} - {None, name_column}, key=str)
    return [os.sep.join(row[at] for at in columns if at is not None) for row in table.rows]


class Matcher:
    """Matches rows to a run's genomes. Excluded ones take part, lest a namesake get their rows."""

    def __init__(self, collection: Collection) -> None:
        genomes = collection.genomes
        self._paths = dict(zip(genomes.names, genomes.paths, strict=True))
        self._paths |= {row.genome: row.path for row in collection.excluded}
        if any(genomes.records):
            # With per_sequence, a record's file tells its sample, as a bin's folder does.
            self._paths = {
                name: os.path.join(without_suffixes(path, FASTA_SUFFIXES), os.path.basename(name))
                for name, path in self._paths.items()
            }
        self._index = NameIndex(self._paths.items())
        # Each genome's length with and without short contigs. An excluded genome has no entry.
        lengths = (
            metric_values(one, genomes.metric(one)) for one in ("total_length_0bp", "total_length")
        )
        self._sizes = {
            name: list(filter(None, sizes))
            for name, *sizes in zip(genomes.names, *lengths, strict=True)
        }
        self._by_size: dict[float | None, set[str]] = defaultdict(set)
        for name, sizes in self._sizes.items():
            for size in sizes:
                self._by_size[size].add(name)
        self._references = set(genomes.take(genomes.is_reference).names)
        self._namesakes: dict[tuple[str, int], Places[str]] = {}
        self._homes: dict[TableSource, Set[str]] = {}

    def named_by(self, text: str) -> list[str]:
        """The genomes whose name, path, file name or accession this is."""
        if listed := _GTDB_ACCESSION.match(text):
            # GTDB lists an assembly once: in one version, and as RefSeq's or as GenBank's.
            return self._index.find(text) or self._index.of_assembly(listed[1])
        accession = ACCESSION.match(text)
        return self._index.find(text) or (self._index.find(accession[0]) if accession else [])

    def match(
        self, rows: Sequence[Row], known: Callable[[str], Set[str]]
    ) -> tuple[dict[str, list[Row]], list[tuple[Row, str]]]:
        """Each genome's rows in their order, and the rows of no genome, each with the reason.

        `known(genome)` says what the genome already has from elsewhere, as in `TableSource.gives`.
        """
        claims: dict[str, list[Row]] = defaultdict(list)
        spare = []
        for row in rows:
            if not (owners := self._owners(row)):
                spare.append(row)
            for genome in owners:
                claims[genome].append(row)
        own = {genome: self._without_rivals(genome, found) for genome, found in claims.items()}
        self._refuse_doubts(spare, own, known)
        taken = {id(row) for found in own.values() for row in found}
        return own, [(row, self._why_spare(row)) for row in rows if id(row) not in taken]

    def _owners(self, row: Row) -> list[str]:
        """The genomes that a row describes: one, none, or several that are copies of each other."""
        named = self.named_by(row.name)
        if _GTDB_ACCESSION.match(row.name):
            return named
        if as_long := self._by_size.get(row.size):
            # Bins are often renamed after their check: bin.1 becomes S1_bin.1.
            same = [one for one in as_long if one in named]
            same = same or [one for one in as_long if self._is_alike(row.name, one)]
            if same:
                places = Places({one: self._marks(one) for one in same})
                return sorted(places.nearest(row.marks | row.source.marks))
        if not named or self._is_away(row, named):
            return []
        fitting = [one for one in self._nearest(row, named) if self._fits(row, one)]
        return fitting if len(fitting) == 1 else []

    def _without_rivals(self, genome: str, rows: list[Row]) -> list[Row]:
        """Where one program has several rows for a genome, drop those of other samples' bins."""
        if len(rows) == 1 or genome not in self._sizes:
            return rows
        kept = set()
        for program in {row.source.program for row in rows}:
            rivals = [row for row in rows if row.source.program == program]
            exact = [row for row in rivals if row.size in self._sizes[genome]]
            # Among a thousand samples, two bins of one name may even have one size.
            rivals = exact or rivals
            rivals = [row for row in rivals if genome in self._home(row.source)] or rivals
            is_numbered = not exact and self._is_numbered(rivals[0], self.named_by(rivals[0].name))
            places = Places(
                {row: row.marks | (row.source.marks if is_numbered else set()) for row in rivals}
            )
            nearest = places.nearest(self._marks(genome))
            first: dict[TableSource | None, Row] = {}
            for row in filter(nearest.__contains__, rivals):
                # Tables may disagree about a genome whose name is unique: the first one wins.
                other = first.setdefault(None if is_numbered else row.source, row)
                if other.values != row.values:
                    raise GenomillError(
                        f"{row}: a second row for {genome}, with other values than in {other}. "
                        f"Remove one, or tell them apart. {_CURE}"
                    )
                kept.add(row)
        return [row for row in rows if row in kept]

    def _refuse_doubts(
        self, spare: list[Row], own: Mapping[str, list[Row]], known: Callable[[str], Set[str]]
    ) -> None:
        """Stop if a genome lacks a value that one of the unmatched (`spare`) rows may hold."""
        for gives in dict.fromkeys(row.source.gives for row in spare):
            lacking = {
                genome
                for genome in self._sizes.keys() - self._references  # no filter applies to those
                if gives.difference(
                    known(genome), *(one.source.gives for one in own.get(genome, ()))
                )
            }
            rows = [row for row in spare if row.source.gives == gives] if lacking else []
            for row, genome, doubt in self._doubts(rows, lacking):
                raise GenomillError(
                    f"{row}: {row.name} may be {self._paths[genome]}, which has no other "
                    f"{' and '.join(sorted(gives))}, but {doubt}. {_CURE}"
                )

    def _doubts(self, rows: list[Row], lacking: set[str]) -> Iterator[tuple[Row, str, str]]:
        """Each row that may describe a `lacking` genome, that genome, and why it failed."""
        whole, shortened = defaultdict(list), defaultdict(list)
        for genome in sorted(lacking) if rows else ():
            for spellings in map(shorter_names, {genome, os.path.basename(self._paths[genome])}):
                whole[spellings[0]].append(genome)
                for spelling in spellings:
                    shortened[spelling].append(genome)
        for row in rows:
            if _GTDB_ACCESSION.match(row.name):
                continue
            named = self.named_by(row.name)
            if not lacking.isdisjoint(named):
                nearest, is_away = self._nearest(row, named), self._is_away(row, named)
                for genome in sorted(lacking.intersection(nearest)):
                    if self._fits(row, genome) or not is_away:
                        yield row, genome, self._why_not(row, genome, sorted(nearest))
            spellings = shorter_names(row.name)
            alike = [shortened.get(spellings[0], []), *(whole.get(one, []) for one in spellings)]
            if accession := ACCESSION.match(row.name):
                alike.append(self._index.of_assembly(accession[1][4:]))
            for genome in (one for found in alike for one in found if one in lacking):
                if genome not in named and self._fits(row, genome):
                    yield row, genome, "the names differ"

    def _why_not(self, row: Row, genome: str, nearest: list[str]) -> str:
        if not self._fits(row, genome):
            return f"the row has {row.size:,.0f} bases and the file {self._sizes[genome][0]:,.0f}"
        if len(nearest) > 1:
            return f"it could be any of {some_of(nearest)}"
        return "the table lies with the genomes of another folder"

    def _why_spare(self, row: Row) -> str:
        named = self.named_by(row.name)
        return f"not {some_of(named, 3)}, by its size or place" if named else "names no genome"

    def _nearest(self, row: Row, named: list[str]) -> Set[str]:
        """Of the `named` genomes, those that the row's sample, or else its table's path, fits."""
        if len(named) == 1:
            return set(named)
        if (key := (named[0], len(named))) not in self._namesakes:
            self._namesakes[key] = Places({genome: self._marks(genome) for genome in named})
        by_row = self._namesakes[key].nearest(row.marks)
        if len(by_row) == 1:
            return by_row
        return self._namesakes[key].nearest(row.marks | row.source.marks)

    def _is_away(self, row: Row, named: list[str]) -> bool:
        """Whether a row such as bin.1 is from another sample than the `named` genomes."""
        if not self._is_numbered(row, named):
            return False
        if len(home := self._everywhere.nearest(row.marks)) == len(self._paths):
            home = self._home(row.source)
        return home.isdisjoint(self._nearest(row, named))

    def _home(self, source: TableSource) -> Set[str]:
        """The genomes whose paths are nearest to this table's. All, if none stands out."""
        if source not in self._homes:
            self._homes[source] = self._everywhere.nearest(source.marks)
        return self._homes[source]

    @cached_property
    def _everywhere(self) -> Places[str]:
        return Places({genome: self._marks(genome) for genome in self._paths})

    def _marks(self, genome: str) -> Marks:
        return path_marks(os.path.dirname(os.path.abspath(self._paths[genome])))

    def _fits(self, row: Row, genome: str) -> bool:
        """Whether the row's size, if it has one, is close to the genome's."""
        size, sizes = row.size, self._sizes.get(genome)
        return not (size and sizes) or any(abs(size / own - 1) <= _SIZE_TOLERANCE for own in sizes)

    def _is_alike(self, name: str, genome: str) -> bool:
        """Whether one name is a shortened form of the other, as bin.1 is of S1_bin.1."""
        theirs, ours = shorter_names(name), shorter_names(os.path.basename(self._paths[genome]))
        return theirs[0] in ours or ours[0] in theirs

    @staticmethod
    def _is_numbered(row: Row, named: list[str]) -> bool:
        """Whether other samples may use the row's name too."""
        return len(named) > 1 or is_bin_number(row.name)
