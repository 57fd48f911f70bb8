"""Which genomes take part in a run: its lists, its taxa and its demands on quality."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from genomill.compute.arrays import Array
from genomill.config.dereplicate import RunSettings
from genomill.errors import GenomillError, some_of
from genomill.genomes.checks.models import MARKERS
from genomill.genomes.checks.results import are_chimeras
from genomill.genomes.collection import Collection, Excluded
from genomill.genomes.columns import Genomes
from genomill.genomes.names import NameIndex, read_entries
from genomill.genomes.taxonomy.assignment import genomes_of
from genomill.io.tables import column_key

# For each list that a run has, its entries, each with its possible readings.
Lists = dict[str, list[list[str]]]
_HEADERS = {"name", "genome", "sample", "path", "accession", "assembly_accession"}
_SEPARATOR = re.compile(r"\s*[\t,;|]\s*")


@dataclass(frozen=True)
class Selection:
    genomes: Genomes
    left_out: list[Excluded]
    priority: set[str]
    warnings: list[str]


def read_lists(run: RunSettings) -> Lists:
    """An item of a list is a genome, or a file that lists genomes."""
    given = {"include": run.include, "exclude": run.exclude, "priority": run.priority}
    return {
        kind: [entry for item in items for entry in read_entries(kind, item)]
        for kind, items in given.items()
        if items
    }


def select(
    collection: Collection, run: RunSettings, lists: Lists, earlier: set[str] | None = None
) -> Selection:
    """All but references must pass every filter. `earlier` represent `run.from_run`."""
    chosen: dict[str, set[str]] = {}
    genomes, warnings = collection.genomes, []
    if lists:
        usable = list(zip(genomes.names, genomes.paths, strict=True))
        index = NameIndex(usable + [(row.genome, row.path) for row in collection.excluded])
        for kind, entries in lists.items():
            chosen[kind], unmatched = _match(kind, entries, index)
            if unmatched:
                warnings.append(f"Warning: `{kind}` names no known genome in: {some_of(unmatched)}")
    if run.taxa or run.exclude_taxa:
        members = genomes_of([*run.taxa, *run.exclude_taxa], collection)
        for kind, taxa in (("taxa", run.taxa), ("exclude_taxa", run.exclude_taxa)):
            chosen[kind] = {name for taxon in taxa for name in members[taxon]}
        if empty := [taxon for taxon in run.taxa if not members[taxon]]:
            warnings.append(f"Warning: no genome belongs to {some_of(empty)}")

    def unwanted(name: str) -> str | None:
        if name in chosen.get("exclude", ()):
            return "on the exclude list"
        if "include" in chosen and name not in chosen["include"]:
            return "not on the include list"
        if earlier is not None and name not in earlier:
            return f"not a representative of the run {run.from_run}"
        if name in chosen.get("exclude_taxa", ()):
            return "of an excluded taxon"
        if run.taxa and name not in chosen["taxa"]:
            return "not of the chosen taxa" if name in genomes.lineages else "has no lineage"
        return None

    problems = dict(reversed(list(_quality_problems(genomes, run))))  # each genome's first
    is_kept, left_out, unfit = np.ones(len(genomes), bool), [], []
    for place in np.flatnonzero(~genomes.is_reference).tolist():
        name = genomes.names[place]
        if not (reason := unwanted(name)) and (reason := problems.get(place)):
            unfit.append(name)
        if reason:
            is_kept[place] = False
            left_out.append(Excluded(name, genomes.paths[place], reason))
    if unfit:
        warnings.append(
            f"Left out for their quality or too few markers (see excluded.tsv): {some_of(unfit, 3)}"
        )
    return Selection(genomes.take(is_kept), left_out, chosen.get("priority", set()), warnings)


def marker_problems(genomes: Genomes, run: RunSettings) -> Iterator[tuple[int, str]]:
    """The places of the genomes that have too few universal proteins to be placed."""
    found = np.nan_to_num(genomes.metric("universal_markers"))
    for place, count in _where(found < run.min_markers, found):
        share = f"{count:g} of {len(MARKERS)} universal proteins"
        yield place, f"too few markers: {share}; {run.min_markers} are needed"


def _quality_problems(genomes: Genomes, run: RunSettings) -> Iterator[tuple[int, str]]:
    """The place of each genome that fails a demand, and how."""
    if run.require_rrna:
        for place in np.flatnonzero(~(genomes.metric("ssu_count") > 0)).tolist():
            yield place, "has no full-length 16S gene"
    if run.exclude_chimeras:
        for place, count in _where(are_chimeras(genomes), genomes.metric("ssu_clusters")):
            yield place, f"a likely chimera: its 16S genes fall into {count:g} clusters"
    least, most = run.min_completeness, run.max_contamination
    if least or most is not None:
        notes = enumerate(genomes.label("quality_note"))
        yield from ((place, f"its quality is unknown: {note}") for place, note in notes if note)
    if least:
        values = genomes.metric("completeness")
        for place, value in _where(~(values >= least), values):
            found = (
                "its completeness is unknown" if np.isnan(value) else f"incomplete: {value:.4g}%"
            )
            yield place, f"{found}; the minimum is {least:g}%"
    if most is not None:
        values = genomes.metric("contamination")
        for place, value in _where(values > most, values):
            yield place, f"contaminated: {value:.4g}%; the maximum is {most:g}%"
    if run.distance == "markers":
        yield from marker_problems(genomes, run)


def _where(fails: Array, values: Array) -> Iterator[tuple[int, float]]:
    return zip(np.flatnonzero(fails).tolist(), values[fails].tolist(), strict=True)


def _match(kind: str, entries: Sequence[list[str]], index: NameIndex) -> tuple[set[str], list[str]]:
    names, unmatched = set(), []
    for readings in _spread(entries, index):
        # "# genomes/a.fa" must not find a by its file name, but a name may begin with #.
        is_comment = readings[0].startswith("#")
        # Nor may the row "a,genomes/b.fa" find b before its first cell is tried.
        tried = sorted(readings, key=lambda text: bool(_SEPARATOR.search(text.rpartition("/")[0])))
        found = next(filter(None, map(index.named if is_comment else index.find, tried)), [])
        if len(found) > 1:
            raise GenomillError(
                f"`{kind}`: {readings[0]!r} could be any of {some_of(found)}; use one of these"
            )
        names.update(found)
        is_remark = is_comment or _HEADERS & set(map(column_key, readings))
        if not found and not is_remark:
            unmatched.append(readings[0])
    if unmatched and not names and kind != "exclude":
        cure = "; a table's first column must name them" * bool(_SEPARATOR.search(unmatched[0]))
        raise GenomillError(f"`{kind}` names none of the genomes: {some_of(unmatched)}{cure}")
    return names, unmatched


def _spread(entries: Sequence[list[str]], index: NameIndex) -> Sequence[list[str]]:
    """A list of one line, "a,b,c", is no table's row if several of its cells are genomes."""
    if len(entries) != 1 or (line := entries[0][0]).startswith("#") or index.named(line):
        return entries
    cells = [cell.strip('"') for cell in _SEPARATOR.split(line) if cell]
    genomes = {found[0] for found in map(index.find, cells) if len(found) == 1}
    return [[cell] for cell in cells] if len(genomes) > 1 else entries
