"""List the genome files that the settings name. This happens once a run, and reads none of them."""

import os
from collections import Counter

from genomill.catalog.records import recorded_genomes
from genomill.config.genomes import GenomeSettings
from genomill.errors import GenomillError, some_of
from genomill.genomes.collection import Excluded, GenomeFile
from genomill.io.discovery import (
    FASTA_SUFFIXES,
    InputFile,
    distinct_names,
    find_files,
    read_sheet,
    without_suffixes,
)
from genomill.steps.context import Context


def list_genomes(
    settings: GenomeSettings, context: Context
) -> tuple[list[GenomeFile], list[Excluded]]:
    """The files by name, and the catalogue's genomes whose files are gone."""
    named = _from_sheet(settings)
    seen = {os.path.abspath(genome.file.path) for genome in named}
    found = [
        GenomeFile(without_suffixes(os.path.basename(file.path), FASTA_SUFFIXES), file, {})
        for file in find_files(settings.paths, FASTA_SUFFIXES, context.own_folders)
        if os.path.abspath(file.path) not in seen
    ]
    gone = []
    if settings.catalog and not context.catalog.is_absent:
        seen.update(os.path.abspath(genome.file.path) for genome in found)
        with context.catalog.transaction() as connection:
            recorded = [row for row in recorded_genomes(connection) if row.path not in seen]
        for row in recorded:
            if os.path.exists(row.path):
                found.append(GenomeFile(row.name, InputFile.at(row.path), row.annotations))
            else:
                gone.append(Excluded(row.name, row.path, "its file no longer exists"))
    everything = named + found
    names = distinct_names(
        [genome.file.path for genome in everything], [genome.name for genome in everything]
    )
    # The sheet's names are the user's own choice, so the others give way.
    renamed = zip(found, names[len(named) :], strict=True)
    genomes = named + [genome._replace(name=name) for genome, name in renamed]
    if not genomes:
        raise GenomillError(f"the catalogue {context.catalog} has no genomes whose files exist")
    _refuse_repeats([genome.name for genome in genomes], str(settings.sheet or "genomes"))
    return sorted(genomes, key=lambda genome: genome.name), gone


def _from_sheet(settings: GenomeSettings) -> list[GenomeFile]:
    if settings.sheet is None:
        return []
    sheet = read_sheet(settings.sheet.expanduser())
    return list(map(GenomeFile, sheet.names, sheet.files, sheet.metadata))


def _refuse_repeats(names: list[str], source: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise GenomillError(f"{source}: more than one genome is named {some_of(repeated)}")
