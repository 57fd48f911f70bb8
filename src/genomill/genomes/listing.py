"""List the genome files that the settings name. This happens once a run, and reads no genome."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from genomill.catalog.records import recorded_genomes
from genomill.config.genomes import GenomeSettings
from genomill.errors import GenomillError, some_of
from genomill.genomes.borrowing import Lender, lender_of
from genomill.genomes.collection import Excluded, GenomeFile
from genomill.genomes.metrics import MEASURED, QUALITY_METRICS, Metrics
from genomill.genomes.proteomes import PROTEIN_SUFFIXES
from genomill.genomes.references import list_references
from genomill.genomes.sheet import read_genome_sheet
from genomill.genomes.tables.columns import ranked_metrics
from genomill.genomes.tables.finding import find_lineage_tables, find_quality_tables
from genomill.genomes.taxonomy.taxdump import taxdump_files
from genomill.io.discovery import (
    FASTA_SUFFIXES,
    InputFile,
    distinct_names,
    find_files,
    find_genome_files,
    sheet_path,
    without_suffixes,
)
from genomill.io.layouts import side_files_of_genomes
from genomill.io.tables import is_missing
from genomill.steps.context import Context


class Listing(NamedTuple):
    """The files on disk when a run begins: genomes by where they come from, and the rest."""

    named: list[GenomeFile]  # by the sheet
    found: list[GenomeFile]
    recorded: list[GenomeFile]
    gone: list[Excluded]  # recorded, but without a file now
    proteomes: list[InputFile]
    quality: list[InputFile]
    gtdb: list[InputFile]
    taxdump: list[InputFile]
    references: list[GenomeFile]
    reference_tables: list[InputFile]
    lenders: list[Lender]


def list_sources(settings: GenomeSettings, context: Context) -> Listing:
    named = _from_sheet(settings)
    found = [
        GenomeFile(without_suffixes(os.path.basename(file.path), FASTA_SUFFIXES), file, {})
        for file in find_genome_files(settings.paths, context.own_folders)
    ]
    recorded, gone = [], []
    if settings.catalog and not context.catalog.is_absent:
        # The run records these too, which must not make it look outdated.
        seen = {os.path.abspath(genome.file.path) for genome in named + found}
        with context.catalog.transaction() as connection:
            rows = [
                row
                for row in recorded_genomes(connection)
                if row.path not in seen and not row.record
            ]
        given = _given_metrics([row.metrics for row in rows], "markers" in settings.checks)
        for row, metrics in zip(rows, given, strict=True):
            if os.path.exists(row.path):
                file, known = InputFile.at(row.path), {row.checksum: metrics} if metrics else {}
                recorded.append(GenomeFile(row.name, file, row.annotations, recorded=known))
            else:
                gone.append(Excluded(row.name, row.path, "its file no longer exists"))
    skip = context.own_folders
    proteomes = find_files(
        settings.proteins, PROTEIN_SUFFIXES, skip, side_files=side_files_of_genomes
    )
    # A folder may hold both, and .fa or .fasta may be either.
    genome_files = {os.path.abspath(genome.file.path) for genome in named + found}
    proteomes = [file for file in proteomes if os.path.abspath(file.path) not in genome_files]
    quality = find_quality_tables(settings.quality, ranked_metrics(context.settings), skip)
    gtdb = find_lineage_tables(settings.gtdb, skip)
    taxdump = taxdump_files(settings.taxdump.expanduser()) if settings.taxdump else []
    references, tables = list_references(settings.references, skip)
    lenders = [lender for table in tables if (lender := lender_of(Path(table.path)))]
    return Listing(
        named, found, recorded, gone, proteomes, quality, gtdb, taxdump, references, tables, lenders
    )


def _given_metrics(recorded: Sequence[Metrics], estimates_follow: bool) -> list[Metrics]:
    """What tables and proteomes gave. All that genomill measures comes from the store again."""

    def estimated(row: Metrics) -> set[str]:
        return {name for name in QUALITY_METRICS if row.get(name) == row.get(f"marker_{name}")}

    # A table may agree with an estimate, so where one was used these go only if they come again.
    keep = not estimates_follow and any(set(QUALITY_METRICS) - estimated(row) for row in recorded)
    return [
        {
            name: row[name]
            for name in sorted(row.keys() - MEASURED - (set() if keep else estimated(row)))
            if not isinstance(row[name], str)
        }
        for row in recorded
    ]


def name_genomes(
    listing: Listing, fetched: Sequence[GenomeFile], settings: GenomeSettings
) -> list[GenomeFile]:
    """Every genome once, under a name of its own, in the order of these names."""
    absolute, on_disk = os.path.abspath, listing.found + listing.recorded
    references = {absolute(genome.file.path): genome for genome in listing.references}
    in_sheet = [absolute(genome.file.path) for genome in listing.named]
    for genome in chain(fetched, on_disk) if references else ():
        if (path := absolute(genome.file.path)) in references:
            references[path] = references[path]._replace(is_query=True)
    seen = {*in_sheet, *references}
    # References keep their names, as the sheet's genomes do. One that is in the sheet has its row.
    named = [
        genome._replace(is_reference=True, is_query=True) if references.pop(path, None) else genome
        for genome, path in zip(listing.named, in_sheet, strict=True)
    ]
    named += references.values()
    others = [genome for genome in fetched if absolute(genome.file.path) not in seen]
    seen |= {absolute(genome.file.path) for genome in fetched}
    others += [genome for genome in on_disk if absolute(genome.file.path) not in seen]
    everything = named + others
    names = distinct_names(
        [genome.file.path for genome in everything], [genome.name for genome in everything]
    )
    # The sheet's names are the user's own choice, so the others give way.
    renamed = zip(others, names[len(named) :], strict=True)
    genomes = named + [genome._replace(name=name) for genome, name in renamed]
    if not genomes:
        raise GenomillError("none of the genomes that `genomes` names has a file")
    _refuse_repeats([genome.name for genome in genomes], str(settings.sheet or "genomes"))
    return sorted(genomes, key=lambda genome: genome.name)


def _from_sheet(settings: GenomeSettings) -> list[GenomeFile]:
    if settings.sheet is None:
        return []
    sheet = read_genome_sheet(settings.sheet.expanduser())
    column = sheet.table.find("proteins", "proteome")
    cells = [""] * len(sheet.names) if column is None else sheet.table.texts(column)
    # A column of that name may as well count them.
    proteomes = [
        None
        if is_missing(cell) or cell.isdecimal()
        else InputFile.at(sheet_path(sheet.table.path, cell))
        for cell in cells
    ]
    return list(map(GenomeFile, sheet.names, sheet.files, sheet.metadata, proteomes))


def _refuse_repeats(names: list[str], source: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise GenomillError(f"{source}: more than one genome is named {some_of(repeated)}")
