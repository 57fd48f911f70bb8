"""List the genome files that the settings name. This happens once a run, and reads none of them."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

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


class Listing(NamedTuple):
    """The genomes on disk when a run begins, by where they come from."""

    named: list[GenomeFile]  # by the sheet
    found: list[GenomeFile]
    recorded: list[GenomeFile]
    gone: list[Excluded]  # recorded, but without a file now


def list_genomes(
    settings: GenomeSettings, context: Context
) -> tuple[list[GenomeFile], list[Excluded]]:
    """The files by name, and the catalogue's genomes whose files are gone."""
    listing = list_sources(settings, context)
    return name_genomes(listing, [], settings), listing.gone


def list_sources(settings: GenomeSettings, context: Context) -> Listing:
    named = _from_sheet(settings)
    found = [
        GenomeFile(without_suffixes(os.path.basename(file.path), FASTA_SUFFIXES), file, {})
        for file in find_files(settings.paths, FASTA_SUFFIXES, context.own_folders)
    ]
    recorded, gone = [], []
    if settings.catalog and not context.catalog.is_absent:
        # The run records these too, which must not make it look outdated.
        seen = {os.path.abspath(genome.file.path) for genome in named + found}
        with context.catalog.transaction() as connection:
            rows = [row for row in recorded_genomes(connection) if row.path not in seen]
        for row in rows:
            if os.path.exists(row.path):
                recorded.append(GenomeFile(row.name, InputFile.at(row.path), row.annotations))
            else:
                gone.append(Excluded(row.name, row.path, "its file no longer exists"))
    return Listing(named, found, recorded, gone)


def name_genomes(
    listing: Listing, fetched: Sequence[GenomeFile], settings: GenomeSettings
) -> list[GenomeFile]:
    """Every genome once, under a name of its own, in the order of these names."""
    named, others = listing.named, []
    seen = {os.path.abspath(genome.file.path) for genome in named}
    fetched_paths = {os.path.abspath(genome.file.path) for genome in fetched}
    others += [genome for genome in fetched if os.path.abspath(genome.file.path) not in seen]
    seen |= fetched_paths
    on_disk = listing.found + listing.recorded
    others += [genome for genome in on_disk if os.path.abspath(genome.file.path) not in seen]
    everything = named + others
    names = distinct_names(
        [genome.file.path for genome in everything], [genome.name for genome in everything]
    )
    # The sheet's names are the user's own choice, so the others give way.
    renamed = zip(others, names[len(named) :], strict=True)
    genomes = named + [genome._replace(name=name) for genome, name in renamed]
    if not genomes:
        raise GenomillError(
            "the sources of the `genomes` section have no genomes whose files exist"
        )
    _refuse_repeats([genome.name for genome in genomes], str(settings.sheet or "genomes"))
    return sorted(genomes, key=lambda genome: genome.name)


def _from_sheet(settings: GenomeSettings) -> list[GenomeFile]:
    if settings.sheet is None:
        return []
    sheet = read_sheet(settings.sheet.expanduser())
    return list(map(GenomeFile, sheet.names, sheet.files, sheet.metadata))


def _refuse_repeats(names: list[str], source: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise GenomillError(f"{source}: more than one genome is named {some_of(repeated)}")
