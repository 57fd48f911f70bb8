"""Give each genome its lineage, and find the genomes of a taxon."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from genomill.errors import GenomillError, counted, some_of
from genomill.genomes.collection import Collection
from genomill.genomes.taxonomy.gtdb import gtdb_lineages
from genomill.genomes.taxonomy.lineage import (
    LINEAGE_COLUMNS,
    RANKS,
    Lineage,
    lineage_in,
    without_prefix,
)
from genomill.genomes.taxonomy.taxdump import Taxdump
from genomill.io.tables import column_key

_TAXID_COLUMNS = ("taxid", "tax_id", "taxon_id", "ncbi_taxid", "species_taxid")
_TELLING = {*_TAXID_COLUMNS, *LINEAGE_COLUMNS, *RANKS, "superkingdom"}


def with_lineages(
    collection: Collection, gtdb: Sequence[Path], taxdump: Path | None
) -> tuple[Collection, list[str]]:
    """The collection with lineages, and messages for the user.

    A genome's lineage is from the first source that has one: the sheet, GTDB's tables, the taxdump.
    """
    genomes, warnings = collection.genomes, []
    rows = {
        name: genomes.annotations[name] for name in genomes.names if name in genomes.annotations
    }
    # References have a row each, which often holds nothing of this kind.
    telling = {column for column in set(chain(*rows.values())) if column_key(column) in _TELLING}
    rows = {name: row for name, row in rows.items() if not telling.isdisjoint(row)}
    lineages = {name: _stated(name, row) for name, row in rows.items()}
    lineages = {name: lineage for name, lineage in lineages.items() if any(lineage)}
    if gtdb:
        listed = gtdb_lineages(gtdb, collection, lineages.keys())
        lineages = {name: lineage for name, lineage in listed.items() if any(lineage)} | lineages
    taxids = {name: _taxids(row) for name, row in rows.items() if name not in lineages}
    ancestries = {}
    if taxdump and (wanted := {taxid for own in taxids.values() for taxid in own}):
        tree = Taxdump(taxdump)
        known = {taxid: lineage for taxid, lineage in tree.lineages(wanted).items() if any(lineage)}
        above = {taxid: frozenset(tree.ancestry(taxid)) for taxid in known}
        for name, own in taxids.items():
            if taxid := next((taxid for taxid in own if taxid in known), None):
                lineages[name], ancestries[name] = known[taxid], above[taxid]
        if absent := [name for name, own in taxids.items() if own and name not in lineages]:
            warnings.append(f"Warning: {taxdump} lacks the taxid of {some_of(absent)}.")
    if lineages:
        genomes = replace(genomes, lineages=lineages, taxids=ancestries)
        warnings.insert(0, f"{counted(len(lineages), 'genome')} with a lineage.")
    return replace(collection, genomes=genomes, taxdump=taxdump), warnings


def genomes_of(taxa: Sequence[str], collection: Collection) -> dict[str, set[str]]:
    """For each taxon, the names of its genomes. A taxon that is known nowhere is an error."""
    genomes, lineages = collection.genomes, set(collection.genomes.lineages.values())
    named = sorted({name for lineage in lineages for name in lineage if name})
    if not named:
        raise GenomillError(
            "taxa are named, but no genome has a lineage; give `genomes.gtdb`, a sheet with a "
            "`lineage` column, or one with a `taxid` column and `genomes.taxdump`"
        )
    spellings = {taxon: {_key(without_prefix(taxon))} for taxon in taxa}
    taxids: dict[str, int] = {}
    if collection.taxdump:
        tree = Taxdump(collection.taxdump)
        taxids = tree.find(taxa)
        current = tree.ranked_names(taxids.values())
        for taxon, taxid in taxids.items():
            spellings[taxon] |= {_key(current[taxid])} if taxid in current else set()
    members = {}
    for taxon in taxa:
        fitting = {
            line for line in lineages if spellings[taxon] & set(map(_key, filter(None, line)))
        }
        members[taxon] = {
            name
            for name, lineage in genomes.lineages.items()
            if lineage in fitting or taxids.get(taxon) in genomes.taxids.get(name, ())
        }
        if not members[taxon] and taxon not in taxids:
            nearest = difflib.get_close_matches(taxon, named, 1)
            hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
            raise GenomillError(f"no genome's lineage has the taxon {taxon!r}{hint}")
    return members


def _key(name: str) -> str:
    return " ".join(name.casefold().split()).removeprefix("candidatus ")


def _stated(name: str, row: dict[str, str]) -> Lineage:
    try:
        return lineage_in(row)
    except ValueError as error:
        raise GenomillError(f"the sheet's row for {name}: {error}") from None


def _taxids(row: dict[str, str]) -> list[int]:
    cells = {column_key(column): text for column, text in row.items()}
    # A table that has been through pandas writes 562.0.
    texts = [cells.get(column, "").removesuffix(".0") for column in _TAXID_COLUMNS]
    return [int(text) for text in texts if text.isdecimal() and len(text) < 18]
