"""The include, exclude and priority lists of a run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from genomill.config.dereplicate import RunSettings
from genomill.errors import GenomillError, SettingsError, some_of
from genomill.genomes.collection import Collection, Excluded, Genome
from genomill.genomes.names import NameIndex
from genomill.io.discovery import FASTA_SUFFIXES, has_suffix
from genomill.io.tables import column_key, read_list

# For each list that a run has, its entries, each with its possible readings.
Lists = dict[str, list[list[str]]]
_HEADERS = {"name", "genome", "sample", "path", "accession", "assembly_accession"}
_LIST_SUFFIXES = (".txt", ".tsv", ".csv", ".xlsx", ".list", ".lst")


@dataclass(frozen=True)
class Selection:
    genomes: list[Genome]
    left_out: list[Excluded]
    priority: set[str]
    warnings: list[str]


def read_lists(run: RunSettings) -> Lists:
    """An item of a list is a genome, or a file that lists genomes."""
    given = {"include": run.include, "exclude": run.exclude, "priority": run.priority}
    return {
        kind: [entry for item in items for entry in _entries(kind, item)]
        for kind, items in given.items()
        if items
    }


def select(collection: Collection, lists: Lists) -> Selection:
    """Apply the lists. `exclude` wins over `include`."""
    chosen: dict[str, set[str]] = {}
    warnings = []
    if lists:
        usable = [(genome.name, genome.path) for genome in collection.genomes]
        index = NameIndex(usable + [(row.genome, row.path) for row in collection.excluded])
        for kind, entries in lists.items():
            chosen[kind], unmatched = _match(kind, entries, index)
            if unmatched:
                warnings.append(f"Warning: `{kind}` names no known genome in: {some_of(unmatched)}")
    genomes, left_out = [], []
    for genome in collection.genomes:
        if genome.name in chosen.get("exclude", ()):
            left_out.append(Excluded(genome.name, genome.path, "on the exclude list"))
        elif "include" in chosen and genome.name not in chosen["include"]:
            left_out.append(Excluded(genome.name, genome.path, "not on the include list"))
        else:
            genomes.append(genome)
    return Selection(genomes, left_out, chosen.get("priority", set()), warnings)


def _entries(kind: str, item: str) -> list[list[str]]:
    path = os.path.expanduser(item)
    if os.path.isfile(path) and not has_suffix(item, FASTA_SUFFIXES):
        return read_list(Path(path))
    if has_suffix(item, _LIST_SUFFIXES):
        raise SettingsError(f"{item}: no such file (the `{kind}` list)")
    return [[item]]


def _match(kind: str, entries: Sequence[list[str]], index: NameIndex) -> tuple[set[str], list[str]]:
    names, unmatched = set(), []
    for readings in entries:
        found = next(filter(None, map(index.find, readings)), [])
        if len(found) > 1:
            raise GenomillError(
                f"`{kind}`: {readings[0]!r} could be any of {some_of(found)}; use one of these"
            )
        names.update(found)
        is_remark = readings[0].startswith("#") or _HEADERS & set(map(column_key, readings))
        if not found and not is_remark:
            unmatched.append(readings[0])
    if unmatched and not names and kind != "exclude":
        raise GenomillError(f"`{kind}` names none of the genomes: {some_of(unmatched)}")
    return names, unmatched
