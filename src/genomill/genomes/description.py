"""Add to the prepared genomes what is known of them: checks, proteomes, tables and lineages."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from genomill.compute.arrays import Array
from genomill.config.genomes import GenomeSettings
from genomill.errors import GenomillError, counted, some_of
from genomill.genomes.checks.results import with_checks
from genomill.genomes.collection import Collection, GenomeFile
from genomill.genomes.columns import Genomes, as_columns, first_known
from genomill.genomes.listing import Listing
from genomill.genomes.metrics import QUALITY_METRICS, Metrics
from genomill.genomes.names import NameIndex
from genomill.genomes.proteomes import Proteome, match_proteomes, proteome_folder
from genomill.genomes.quality import Given, Unmatched, match_quality
from genomill.genomes.sheet import read_genome_sheet
from genomill.genomes.tables.columns import ranked_metrics
from genomill.genomes.tables.formats import read_quality_table
from genomill.genomes.taxonomy.assignment import with_lineages
from genomill.io.discovery import InputFile
from genomill.io.tables import UserTable
from genomill.steps.context import Context

_RECORDED_SHEET = Path("the sheet in the catalogue")


@dataclass
class Description:
    """Read before any genome, so that a mistake in a table is told at once."""

    tables: list[UserTable] = field(default_factory=list)
    sheet: Given = field(default_factory=Given)
    proteomes: dict[str, InputFile] = field(default_factory=dict)
    recorded: dict[str, dict[str, Metrics]] = field(default_factory=dict)  # by name and checksum
    unmatched: list[Unmatched] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stored: list[Path] = field(default_factory=list)


def read_description(
    listed: Sequence[GenomeFile], listing: Listing, settings: GenomeSettings
) -> Description:
    found = Description([read_quality_table(Path(file.path)) for file in listing.quality])
    for table in found.tables:
        Given().add(table, {})  # its numbers are checked now, and matched once sizes are known
    if listing.proteomes:
        index = NameIndex((genome.name, genome.file.path) for genome in listed)
        found.proteomes, found.unmatched = match_proteomes(listing.proteomes, index)
    found.proteomes |= {genome.name: genome.proteome for genome in listed if genome.proteome}
    if settings.sheet:
        sheet = read_genome_sheet(settings.sheet.expanduser())
        found.sheet.add(sheet.table, {name: row for row, name in enumerate(sheet.names)})
    _restore([genome for genome in listed if genome.recorded is not None], found)
    return found


def _restore(genomes: Sequence[GenomeFile], found: Description) -> None:
    """Add what the catalogue remembers of these. What this run is given goes before it."""
    by_header = defaultdict(list)
    for genome in genomes:
        by_header[tuple(genome.annotations)].append(genome)
        found.recorded[genome.name] = genome.recorded or {}
    for header, group in by_header.items():
        rows = [list(genome.annotations.values()) for genome in group]
        table = UserTable(_RECORDED_SHEET, list(header), rows, list(range(2, len(rows) + 2)))
        found.sheet.add(table, {genome.name: row for row, genome in enumerate(group)})


def describe(
    collection: Collection,
    description: Description,
    proteomes: Mapping[InputFile, Proteome],
    gtdb: Sequence[InputFile],
    taxdump: Path | None,
    settings: GenomeSettings,
    context: Context,
) -> Collection:
    """The collection with all its metrics and lineages. Adds to `description`'s notes."""
    sheet = description.sheet
    tables = match_quality(description.tables, collection, sheet, ranked_metrics(context.settings))
    description.unmatched += tables.unmatched
    description.notes += _lone_file(collection)
    if not (settings.per_sequence or collection.genomes) and len(collection.excluded) == 1:
        (row,) = collection.excluded
        cure = "; if each record is a genome, add --per-sequence" * row.reason.startswith(
            "too long"
        )
        collection = replace(collection, excluded=[row._replace(reason=row.reason + cure)])
    annotated = _annotation(collection, description, proteomes, settings, context.settings.store)
    genomes = _with_given(collection.genomes, tables, description)
    if annotated:
        counts = as_columns(annotated.get(name, {}) for name in genomes.names)
        genomes = replace(genomes, metrics=_overlaid(counts, genomes.metrics))
    collection = replace(collection, genomes=genomes)
    if settings.quality:
        known = len({name for values in tables.values.values() for name in values})
        description.notes.append(f"{counted(known, 'genome')} found in the quality tables.")
    collection = replace(collection, not_numbers=sheet.not_numbers | tables.not_numbers)
    collection = with_checks(collection, settings.checks, settings.ssu_identity)
    runs = (context.settings.dereplicate or {}).values()
    if "markers" not in settings.checks and any(run.distance != "sequence" for run in runs):
        description.notes += _unassessed(collection)
    collection, notes = with_lineages(collection, [Path(file.path) for file in gtdb], taxdump)
    description.notes += notes
    return collection


def _with_given(genomes: Genomes, listed: Given, description: Description) -> Genomes:
    """The sheet goes before the tables, unless it is only remembered."""
    sheet, tables = (
        {metric: genomes.column(values) for metric, values in given.values.items()}
        for given in (description.sheet, listed)
    )
    recorded = description.recorded
    is_recorded = np.array([name in recorded for name in genomes.names], bool)
    quality = {metric: sheet[metric] for metric in QUALITY_METRICS if metric in sheet}
    stated = {metric: np.where(is_recorded, np.nan, values) for metric, values in quality.items()}
    keys = zip(genomes.names, genomes.checksums, strict=True)
    earlier = (
        as_columns(recorded.get(name, {}).get(checksum, {}) for name, checksum in keys)
        if any(recorded.values())
        else {}
    )
    given = _overlaid(stated, tables, quality, earlier)
    given = {metric: values for metric, values in given.items() if not np.isnan(values).all()}
    sources = {}
    for place in np.flatnonzero(np.isfinite(given.get("completeness", []))).tolist():
        if (name := genomes.names[place]) in recorded:
            sources[name] = listed.sources.get(name, "earlier run")
        else:
            sources[name] = "sheet" if name in description.sheet.sources else listed.sources[name]
    metrics = _overlaid(given, genomes.metrics)
    return replace(genomes, metrics=metrics, sheet_values=sheet, labels={"quality_source": sources})


def _overlaid(*layers: Mapping[str, Array]) -> dict[str, Array]:
    """For each metric and genome, the value of the first layer that has one."""
    return {
        metric: first_known(*(layer[metric] for layer in layers if metric in layer))
        for metric in dict.fromkeys(chain(*layers))
    }


def _lone_file(collection: Collection) -> list[str]:
    """One file of many records is more often a set of genomes than one draft."""
    if len(collection.genomes) != 1 or collection.excluded:
        return []
    (genome,) = collection.genomes
    if (records := int(genome.metrics["contigs_0bp"] or 0)) < 2:
        return []
    return [
        f"Warning: {genome.path} is the only file, and its {records:,} records were taken as the "
        "contigs of one genome. If each is a genome, add --per-sequence (`per_sequence: true`)."
    ]


def _unassessed(collection: Collection) -> list[str]:
    """A warning if the tables cover some genomes, and nothing speaks for the others."""
    names = collection.genomes.take(np.isnan(collection.genomes.metric("completeness"))).names
    if len(names) in (0, len(collection.genomes)):
        return []
    return [
        f"Warning: no completeness is given for {some_of(names, 3)}. The median stands in, so a "
        "partial genome may outrank a whole one; the `markers` check would fill the gaps."
    ]


def _annotation(
    collection: Collection,
    description: Description,
    proteomes: Mapping[InputFile, Proteome],
    settings: GenomeSettings,
    store: Path,
) -> dict[str, Metrics]:
    names = set(collection.genomes.names)
    files = {name: file for name, file in description.proteomes.items() if name in names}
    if lost := [file.path for file in files.values() if file not in proteomes]:
        raise GenomillError(f"the store has lost the counts of {some_of(lost)}; run again")
    found = {name: proteomes[file] for name, file in files.items()}
    damage = list(dict.fromkeys(one.damage for one in found.values() if one.damage))
    if damage and not settings.skip_damaged:
        cure = "Mend or remove them, or set `skip_damaged: true` (--skip-damaged)."
        raise GenomillError(
            "\n  ".join([f"{counted(len(damage), 'damaged proteome')}:", *damage, cure])
        )
    if damage:
        description.notes.append(f"Warning: damaged proteomes were skipped: {some_of(damage)}")
    sound = {name: one for name, one in found.items() if one.checksum}
    description.stored += [proteome_folder(store) / str(one.checksum) for one in sound.values()]
    return {name: one.metrics for name, one in sound.items()}
