"""Write Arrow tables in the form of io/tsv.py, by a kernel: there may be many millions of rows.

With Arrow's own number formatting, a whole run on 12 samples by 300,000 variants took a fifth
longer. Its CSV writer also cannot write NA, or quote only the texts that need it.
"""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genomill.compute.arrays import Array, u64
from genomill.compute.borrowing import borrowed
from genomill.compute.intrinsics import load_word
from genomill.compute.jit import kernel
from genomill.compute.memory import store_word
from genomill.compute.threads import thread_map
from genomill.io.atomic import atomic_path
from genomill.io.tsv import MISSING, cell, print_tsv
from genomill.variants.output.decimals import (
    MOST_BYTES,
    SPARE_BYTES,
    round_decimals,
    write_decimal,
    write_integer,
)
from genomill.variants.query.sql import as_varchar
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.ordering import ordered_tables

BATCH_ROWS = 8000
_TEXT, _INTEGER, _DECIMAL = range(1, 4)  # a missing cell is of kind 0
_TAB, _NEWLINE = b"\t\n"
_NOT_PLAIN, _MARKS = r'^[=+\-@]|["\t\r\n]', b'=+-@"\t\r\n'


def write_table(path: Path, table: pa.Table) -> Path:
    batches = (table[start : start + BATCH_ROWS] for start in range(0, len(table), BATCH_ROWS))
    return write_tables(path, table.column_names, batches, 1)


def write_variants(path: Path, dataset: Dataset, names: Sequence[str]) -> Path:
    """These columns of the variants, in the order of the genome."""
    tables = ordered_tables(dataset.views, dataset.contigs, names, BATCH_ROWS)
    return write_tables(path, names, tables, dataset.workspace.threads)


def write_tables(
    path: Path, header: Sequence[str], tables: Iterable[pa.Table], threads: int
) -> Path:
    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        file.write(_as_tsv_writes(header).encode())
        file.writelines(thread_map(tsv_lines, tables, threads))
    return path


def tsv_lines(table: pa.Table, missing: bytes = MISSING.encode()) -> memoryview:
    """A cell is a kind and two numbers: a stretch of `texts`, a value, or digits and a power."""
    kinds = np.empty((table.num_columns, len(table)), np.uint8)
    firsts, seconds = np.empty((2, *kinds.shape), np.int64)
    texts, room = bytearray(missing), kinds.size * (MOST_BYTES + 1) + SPARE_BYTES

    def add_texts(place: int, rows: Array | slice, strings: pa.Array, codes: Array | slice) -> int:
        """These rows get those of the strings. Gives the bytes that they take."""
        offsets = _offsets(strings)
        stretches = offsets + (len(texts) - offsets[0])
        starts, stops = stretches[:-1][codes], stretches[1:][codes]
        kinds[place, rows], firsts[place, rows], seconds[place, rows] = _TEXT, starts, stops
        texts.extend(strings.buffers()[2][offsets[0] : offsets[-1]])
        return int(stops.sum() - starts.sum())

    for place, column in enumerate(table.columns):
        values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        if values.null_count == len(values):
            kinds[place] = 0
            continue
        if pa.types.is_floating(values.type):
            numbers = np.require(values.to_numpy(zero_copy_only=False), float, "W")
            kinds[place] = _DECIMAL * (numbers == numbers)
            if len(hard := round_decimals(numbers, firsts[place], seconds[place])):
                written = pa.array(map(cell, numbers[hard].tolist()), pa.large_string())
                add_texts(place, hard, written, slice(None))
            continue
        if pa.types.is_signed_integer(values.type):
            kinds[place], firsts[place] = _INTEGER, _without_nulls(values)
        else:
            strings, codes = _coded(values)
            room += add_texts(place, slice(None), _as_text(strings), codes)
        if values.null_count:
            kinds[place] *= values.is_valid().to_numpy(zero_copy_only=False)
    padded, lines = np.frombuffer(texts + bytes(8), np.uint8), np.empty(room, np.uint8)
    return lines[: _write_rows(kinds, firsts, seconds, padded, len(missing), lines)].data


def _without_nulls(integers: pa.Array) -> Array:
    return np.asarray(integers.fill_null(0) if integers.null_count else integers)


def _coded(values: pa.Array) -> tuple[pa.Array, Array | slice]:
    """Fewer values, if they are known to repeat, and the place of each row's among them."""
    if pa.types.is_boolean(values.type):
        return pa.array([False, True]), _without_nulls(values.cast(pa.int8())).astype(np.intp)
    if not pa.types.is_dictionary(values.type):
        return values, slice(None)
    if values.dictionary.null_count or len(values.dictionary) > len(values):
        return values.dictionary_decode(), slice(None)
    return values.dictionary, _without_nulls(values.indices).astype(np.intp)


def _offsets(strings: pa.LargeStringArray) -> Array:
    return np.frombuffer(strings.buffers()[1], np.int64, len(strings) + 1, 8 * strings.offset)


def _as_text(values: pa.Array) -> pa.Array:
    if values.type not in (pa.string(), pa.large_string(), pa.bool_()):
        values = as_varchar(values)
    values = values.cast(pa.large_string())
    data = bytes(values.buffers()[2][slice(*_offsets(values)[[0, -1]])])
    if not any(mark in data for mark in _MARKS):  # many times as quick as the pattern
        return values
    odd = pc.match_substring_regex(values, _NOT_PLAIN).fill_null(False)
    if not odd.true_count:
        return values
    written = [_as_tsv_writes([text])[:-1] for text in values.filter(odd).to_pylist()]
    return pc.replace_with_mask(values, odd, pa.array(written, values.type))


def _as_tsv_writes(texts: Sequence[str]) -> str:
    line = io.StringIO()
    print_tsv(line, texts, [])
    return line.getvalue()


@kernel
def _write_rows(
    kinds: Array, firsts: Array, seconds: Array, texts: Array, n_missing: int, lines: Array
) -> int:
    """`texts` begins with the `n_missing` bytes that a missing cell gets."""
    texts, lines, at = borrowed(texts), borrowed(lines), 0
    for row in range(kinds.shape[1]):
        for place in range(len(kinds)):
            kind, first = kinds[place, row], firsts[place, row]
            if kind == _INTEGER:
                at = write_integer(lines, at, first)
            elif kind == _DECIMAL:
                at = write_decimal(lines, at, first, seconds[place, row])
            else:
                first, length = (first, seconds[place, row] - first) if kind else (0, n_missing)
                store_word(lines, at, load_word(texts, first))
                done = 8
                while done < length:
                    store_word(lines, at + done, load_word(texts, first + done))
                    done += 8
                at += length
            lines[u64(at)], at = _TAB, at + 1
        lines[at - 1] = _NEWLINE
    return at
