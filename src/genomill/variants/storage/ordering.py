"""Read variants in the order of the genome, which trimming alleles or the input may have upset."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from genomill.compute.arrays import Array
from genomill.variants.storage.views import ROW, ChunkReader, PartView


def genome_order(views: Sequence[PartView], contigs: Sequence[str]) -> Array:
    """The variants' numbers by contig, position, ref and alt, and then as they were stored."""
    ranks = [view.places_in("contig", contigs) for view in views]
    positions = [view.table(["position"])[0].to_numpy() for view in views]
    rank, position, row = (
        np.concatenate([np.zeros(0, np.int64), *parts])
        for parts in (ranks, positions, [view.rows for view in views])
    )
    same_contig = rank[1:] == rank[:-1]
    if np.where(same_contig, position[1:] < position[:-1], rank[1:] < rank[:-1]).any():
        order = np.lexsort((position, rank))
        rank, position, row = rank[order], position[order], row[order]
    starts_locus = np.r_[True, (rank[1:] != rank[:-1]) | (position[1:] != position[:-1])]
    if len(shared := np.flatnonzero(~(starts_locus & np.r_[starts_locus[1:], True]))):
        alleles = table_reader(views, ["ref", "alt"])(row[shared])
        alleles = alleles.append_column("locus", pa.array(np.cumsum(starts_locus[shared])))
        keys = [(name, "ascending") for name in ("locus", "ref", "alt")]
        row[shared] = alleles.sort_by(keys)[ROW].to_numpy()
    return row


def in_batches(rows: Array, size: int) -> Iterator[Array]:
    return (rows[start : start + size] for start in range(0, len(rows), max(size, 1)))


def ordered_tables(
    views: Sequence[PartView], contigs: Sequence[str], names: Sequence[str], size: int
) -> Iterator[pa.Table]:
    """These columns, some of them coded, in the order of the genome and `size` rows at a time."""
    batches, read = in_batches(genome_order(views, contigs), size), table_reader(views, names, True)
    return (read(rows).select(names) for rows in batches)


def table_reader(
    views: Sequence[PartView], names: Sequence[str], coded: bool = False
) -> Callable[[Array], pa.Table]:
    """A function from variants' numbers to their columns, quick when they mostly ascend."""
    starts = np.array([view.first_row for view in views])

    @lru_cache(2)
    def table_of(view: int) -> tuple[pa.Table, Array]:
        """And where each row of the part is in it."""
        return views[view].table(names, coded), np.cumsum(views[view].kept) - 1

    def of_one(view: int, rows: Array) -> pa.Table:
        table, places = table_of(view)
        return _taken(table, places[rows - starts[view]])

    def read(rows: Array) -> pa.Table:
        first, last = np.searchsorted(starts, [rows.min(), rows.max()], "right") - 1
        if first == last:
            return of_one(int(first), rows)
        back, groups = _grouped(rows, starts)
        return _taken(pa.concat_tables(of_one(*group) for group in groups), back)

    return read


def matrix_reader(
    views: Sequence[PartView], names: Sequence[str]
) -> Callable[[Array], dict[str, Array]]:
    """The same for GT and these matrices."""
    starts = np.array([view.first_row for view in views])

    @lru_cache(2)
    def reader_of(view: int) -> ChunkReader:
        return ChunkReader(views[view])

    @lru_cache(2)
    def chunk_of(view: int, chunk: int) -> dict[str, Array]:
        return reader_of(view).read(chunk, names)

    def read(rows: Array) -> dict[str, Array]:
        back, groups = _grouped(rows, starts)
        pieces = []
        for view, some in groups:
            firsts = starts[view] + reader_of(view).first_rows
            for chunk, few in _grouped(some, firsts)[1]:
                matrices = chunk_of(view, chunk)
                pieces.append({name: matrices[name][few - firsts[chunk]] for name in matrices})
        return {name: np.concatenate([p[name] for p in pieces])[back] for name in pieces[0]}

    return read


def _taken(table: pa.Table, places: Array) -> pa.Table:
    is_a_run = (np.diff(places) == 1).all()
    return table.slice(places[0], len(places)) if is_a_run else table.take(places)


def _grouped(rows: Array, starts: Array) -> tuple[Array, list[tuple[int, Array]]]:
    """`rows` in ascending order by the range that they fall in, and how to undo that order."""
    ascending, back = np.unique(rows, return_inverse=True)
    ranges, firsts = np.unique(np.searchsorted(starts, ascending, "right") - 1, return_index=True)
    return back, list(zip(ranges.tolist(), np.split(ascending, firsts[1:]), strict=True))
