"""The rules of rules/ani.smk: screen all pairs of a collection, and align those that are left."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from pathlib import Path

import numpy as np

from genomill.ani.aligner import Source, aligning, is_stored
from genomill.ani.pair_jobs import WANTED, alignment_jobs
from genomill.ani.result import COLUMNS, COVERING, MIN_ALIGNED
from genomill.compute.arrays import Array
from genomill.config.ani import AniSettings
from genomill.errors import SettingsError, counted
from genomill.genomes.collection import load_collection
from genomill.genomes.columns import Genomes
from genomill.genomes.products import ANI_SKETCH
from genomill.io.atomic import atomic_path
from genomill.io.tsv import write_tsv
from genomill.steps.arrays import Packed
from genomill.steps.context import Context
from genomill.steps.files import load, save
from genomill.steps.plans import Job, work_of, write_plan
from genomill.steps.progress import say
from genomill.steps.tasks import Outcome
from genomill.store.shards import Blobs

MOST_IN_MATRIX = 2000  # genomes
_BLOCK = 2000  # genomes that are screened against as many others
_SCREEN_SECONDS_A_BYTE, _SCREEN_SECONDS_A_PAIR, _SCREEN_BYTES_A_PAIR = 1e-8, 3e-7, 60
_TABLE_SECONDS_A_PAIR, _TABLE_BYTES_A_PAIR = 2e-5, 200
_NEAREST_COLUMNS = ("query", "reference", "ani", "aligned_query", "aligned_reference", "lineage")


@dataclass(frozen=True)
class PairedGenomes:
    store: Path
    settings: AniSettings
    genomes: Genomes  # any references come last. One that is also a query is there twice
    queries: int

    def among(self, pairs: Array) -> tuple[list[Source], Array, Array]:
        """The genomes of these pairs, and the places of `a` and of `b` in that list."""
        some, places = np.unique([pairs["a"], pairs["b"]], return_inverse=True)
        return list(map(Source.of, self.genomes.take(some))), places[0], places[1]


@dataclass(frozen=True)
class PairBlock:
    """The sketches of its rows, and of its columns unless those are the same."""

    first_row: int  # in PairedGenomes
    first_column: int
    shards: list[str]  # these three as in Blobs
    rows: Packed
    columns: Packed
    min_ani: float


def plan_screening(context: Context, collection: Path, genomes: Path, plan: Path) -> None:
    store, settings = context.settings.store, context.settings.ani
    assert settings is not None
    found = load_collection(collection, store, [ANI_SKETCH])
    both = set(found.queried_references)
    if (size := len(found.genomes)) + len(both) < 2:
        listed = context.settings.results / "genomes/excluded.tsv"
        why = f"; {listed} says why the others were excluded" if found.excluded else ""
        raise SettingsError(f"ani: needs two genomes, and has {size}{why}")
    is_reference = found.genomes.is_reference
    queries = np.flatnonzero(~is_reference | [name in both for name in found.genomes.names])
    if not len(queries):
        raise SettingsError("ani: every genome is a reference, so none is left as a query")
    ordered = found.genomes.take(np.append(queries, np.flatnonzero(is_reference)))
    sketches = found.blobs[ANI_SKETCH].of(ordered.checksums)
    save(genomes, PairedGenomes(store, settings, ordered, len(queries)))
    jobs = []
    for across, down in _blocks(len(queries), len(ordered)):
        rows, columns = sketches[across], sketches[down if down != across else slice(0)]
        places = rows.places, columns.places
        block = PairBlock(across.start, down.start, sketches.shards, *places, settings.min_ani)
        read = int(rows.sizes.sum() + columns.sizes.sum())
        pairs = len(rows) * len(columns) or len(rows) ** 2 // 2
        seconds = read * _SCREEN_SECONDS_A_BYTE + pairs * _SCREEN_SECONDS_A_PAIR
        mem_mb = 3 * read + pairs * _SCREEN_BYTES_A_PAIR >> 20
        jobs.append(Job("screen_pairs", block, seconds, mem_mb, context.job_threads))
    write_plan(plan, jobs)


def screen_pairs(done: Path, threads: int) -> None:
    """Write the pairs of a block that may reach `min_ani`, with their estimates."""
    from genomill.ani.screening import screen

    block = work_of(done, PairBlock)
    rows, columns = (list(Blobs(block.shards, places)) for places in (block.rows, block.columns))
    found = screen(rows, columns, block.min_ani, threads)
    found["a"] += block.first_row
    found["b"] += block.first_column
    with atomic_path(done) as partial, open(partial, "wb") as file:
        np.save(file, found)


def plan_alignments(context: Context, blocks: list[Path], genomes: Path, plan: Path) -> None:
    paired, pairs = load(genomes, PairedGenomes), _screened(blocks)
    cells = len(pairs) + min(paired.queries, MOST_IN_MATRIX) ** 2 // 2
    jobs = [
        Job("write_ani", None, cells * _TABLE_SECONDS_A_PAIR, cells * _TABLE_BYTES_A_PAIR >> 20)
    ]
    if paired.settings.align != "never":
        sources, firsts, seconds = paired.among(pairs)
        wanted = np.empty(len(pairs), WANTED)
        wanted["a"], wanted["b"], wanted["least"] = firsts, seconds, paired.settings.min_ani
        known = is_stored(paired.store, paired.settings.min_ani)
        is_new = [not known(sources[a], sources[b]) for a, b, _ in wanted.tolist()]
        wanted = wanted[np.array(is_new, bool)]
        say(f"Aligning {counted(len(wanted), 'new pair')}")
        jobs += alignment_jobs("align_pairs", sources, wanted, context)
    write_plan(plan, jobs)


def write_ani(genomes: Path, blocks: list[Path], pairs: Path, report: Path, outcome: Path) -> None:
    """The tables and the report, of the pairs that reach `min_ani`."""
    from genomill.ani.report import write_report

    paired, found = load(genomes, PairedGenomes), _screened(blocks)
    names, least, notes = paired.genomes.names, paired.settings.min_ani, np.full(len(found), None)
    if paired.settings.align == "never":
        notes[:] = "estimated from sketches"
        found["ani"][np.maximum(found["aligned_a"], found["aligned_b"]) < MIN_ALIGNED] = 0
    else:
        _take_alignments(paired, found, notes)
    listed = ~(found["ani"] < least)
    rows = zip(found[listed].tolist(), notes[listed], strict=True)
    write_tsv(pairs, COLUMNS, ((names[a], names[b], *rest, note) for (a, b, *rest), note in rows))
    related, square, other_files = found[found["ani"] >= least], None, []
    if references := len(names) - paired.queries:
        other_files.append(pairs.with_name("nearest.tsv"))
        write_tsv(other_files[0], _NEAREST_COLUMNS, _nearest_references(paired, related))
    elif len(names) <= MOST_IN_MATRIX:
        square = np.where(np.eye(len(names)), 100, np.nan)
        square[related["a"], related["b"]] = square[related["b"], related["a"]] = related["ani"]
        lines = ([name, *row.tolist()] for name, row in zip(names, square, strict=True))
        other_files.append(pairs.with_name("matrix.tsv"))
        write_tsv(other_files[0], ["genome", *names], lines)
    total = paired.queries * references or len(names) * (len(names) - 1) // 2
    write_report(report, names, paired.queries, total, related, square, paired.settings)
    summary = f"{len(related):,} of {counted(total, 'pair')} with an ANI of {least:g}% or more."
    Outcome([summary], report, other_files).save(outcome)


def _blocks(queries: int, size: int) -> list[tuple[slice, slice]]:
    """The queries with the references after them, or without those with each other."""
    rows, columns = (
        [slice(start, min(start + _BLOCK, stop)) for start in range(first, stop, _BLOCK)]
        for first, stop in ((0, queries), (queries, size))
    )
    return list(product(rows, columns) if columns else combinations_with_replacement(rows, 2))


def _nearest_references(paired: PairedGenomes, related: Array) -> Iterator[list[object]]:
    """A shared plasmid can give a high ANI, so pairs go first in which half of one aligns."""
    covers = np.maximum(related["aligned_a"], related["aligned_b"]) >= COVERING
    names, lineages = paired.genomes.names, paired.genomes.lineage_texts()
    is_itself = [names[a] == names[b] for a, b in related[["a", "b"]].tolist()]
    nearest = {
        a: [names[b], *figures, lineages[b]]
        for a, b, *figures in related[np.lexsort((related["ani"], covers, is_itself))].tolist()
    }
    for query in range(paired.queries):
        yield [names[query], *nearest.get(query, [None] * 5)]


def _screened(blocks: Sequence[Path]) -> Array:
    pairs = np.concatenate([np.load(block) for block in blocks])
    return np.asarray(pairs[np.lexsort((pairs["b"], pairs["a"]))])


def _take_alignments(paired: PairedGenomes, pairs: Array, notes: Array) -> None:
    """Replace the estimates. The ANI is 0 for a distant pair, and NaN for one that is too short."""
    sources, firsts, seconds = paired.among(pairs)
    with aligning(paired.store, 1) as aligner:
        for place, (a, b) in enumerate(pairs[["a", "b"]].tolist()):
            both = sources[firsts[place]], sources[seconds[place]]
            [pair] = aligner.align([(*both, paired.settings.min_ani)])
            ani = np.nan if pair.is_too_short else pair.ani or 0
            pairs[place], notes[place] = (a, b, ani, pair.aligned_a, pair.aligned_b), pair.note
