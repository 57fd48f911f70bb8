"""Sequencing and barcoding summaries. Their columns drift, so they are found by name."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from io import TextIOWrapper
from typing import Any, BinaryIO, TextIO, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.io.compressed import DamagedFileError, open_input
from genomill.io.tables import column_key
from genomill.nanopore.barcodes import UNCLASSIFIED, barcode_in, numbered
from genomill.nanopore.readers.labels import Labels
from genomill.nanopore.readers.reads import Reads, Texts
from genomill.nanopore.rows import MAX_READ_LENGTH, QualityOrigin, ReadKind, errors_at

BLOCK_BYTES = 1 << 22
_HEAD_LINES, _MOST_HEADER_BYTES = 50, 1 << 16
_STRANDS = {ReadKind.TEMPLATE: "template", ReadKind.COMPLEMENT: "complement", ReadKind.TWO_D: "2d"}
_BARCODE_COLUMNS = ("barcode_arrangement", "barcode", "barcode_call", "alias")
_DUPLEX_COLUMNS = ("duplex_parent_template", "duplex_parent_complement")
_FACTS = {"flow_cell": "flow_cell_id", "sample": "sample_id"}
_COLUMNS = {
    *("read_id", "parent_read_id", "run_id", "channel", "start_time", "duration"),
    *("passes_filtering", "end_reason", *_BARCODE_COLUMNS, *_DUPLEX_COLUMNS, *_FACTS.values()),
    *(
        f"{of}_{strand}"
        for of in ("sequence_length", "mean_qscore")
        for strand in _STRANDS.values()
    ),
}
_MISSING = ["", "-", "NA", "na", "N/A", "n/a", "nan", "NaN"]
_STATUSES = {"true": "pass", "1": "pass", "false": "fail", "0": "fail", "": ""}
_MOST_QUALITY = 93
_MOST_THREADS = 2  # that parse; labelling takes one more


def read_file(path: str, labels: Labels, threads: int) -> Iterator[Reads]:
    with open_input(path) as binary:
        stream = TextIOWrapper(cast(BinaryIO, binary), "utf-8-sig", errors="replace")
        names, separator = _header(path, stream)
        wanted = [name for name in names if name in _COLUMNS]
        if _lacks_lengths(names):
            raise DamagedFileError(path, "a summary needs the column sequence_length_template")
        options = (
            arrow_csv.ReadOptions(
                use_threads=False, block_size=2 * BLOCK_BYTES, column_names=names
            ),
            arrow_csv.ParseOptions(delimiter=separator, invalid_row_handler=_skip_if_blank),
            arrow_csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
            ),
        )

        def parse(text: str) -> _Rows:
            table = arrow_csv.read_csv(pa.BufferReader(text.encode()), *options)
            return _Rows(table, decimal_comma=separator != ",")

        # Arrow's own streaming reader would read a whole file ahead.
        texts = iter(lambda: stream.read(BLOCK_BYTES) + stream.readline(_MOST_HEADER_BYTES), "")
        try:
            for rows in thread_map(parse, texts, min(threads, _MOST_THREADS)):
                yield from rows.reads(labels)
        except ValueError as error:  # Arrow's included
            raise DamagedFileError(path, f"not a whole summary ({str(error)[:200]})") from None


def _lacks_lengths(names: list[str]) -> bool:
    """Only a barcoding summary, and one of a run that was not basecalled, may do without."""
    if any(f"sequence_length_{strand}" in names for strand in _STRANDS.values()):
        return not {"sequence_length_template", "channel"}.intersection(names)
    if "channel" in names:
        return any(name.startswith(("sequence_length", "mean_qscore")) for name in names)
    return not set(_BARCODE_COLUMNS).intersection(names)


def _skip_if_blank(row: Any) -> str:
    return "error" if row.text.strip("\t,;| ") else "skip"


def _header(path: str, stream: TextIO) -> tuple[list[str], str]:
    for _ in range(_HEAD_LINES):
        line = stream.readline(_MOST_HEADER_BYTES)
        for separator in "\t,;|":
            cells = next(csv.reader([line], delimiter=separator), [])
            names = [column_key(cell) for cell in cells]
            if "read_id" in names and len(names) > 1:
                return names, separator
    raise DamagedFileError(
        path,
        "not FAST5, POD5, FASTQ, BAM, SAM or CRAM, nor a UTF-8 summary with the column read_id",
    )


def _tidied(column: Any) -> Any:
    is_missing = pc.is_in(column, pa.array(_MISSING))
    return pc.if_else(is_missing, "", column) if is_missing.true_count else column


class _Rows:
    """Some rows of a summary, as text."""

    def __init__(self, table: Any, decimal_comma: bool) -> None:
        columns = {
            name: pc.utf8_trim_whitespace(table[name].combine_chunks())
            for name in table.column_names
        }
        # Summaries that were joined with `cat` repeat their header.
        is_no_read = pc.is_in(pc.ascii_lower(columns["read_id"]), pa.array(["", "read_id"]))
        if is_no_read.true_count:
            is_nameless = pc.equal(columns["read_id"], "")
            if any(any(cells.filter(is_nameless).to_pylist()) for cells in columns.values()):
                raise ValueError("a row has no read_id")
            columns = {name: cells.filter(pc.invert(is_no_read)) for name, cells in columns.items()}
        self._columns = {name: _tidied(cells) for name, cells in columns.items()}
        self._count = len(columns["read_id"])
        self._decimal_comma = decimal_comma

    def reads(self, labels: Labels) -> Iterator[Reads]:
        """A block for each strand that the summary has columns for."""
        if not self._count:
            return
        called = np.zeros(self._count, bool)
        for kind, strand in reversed(_STRANDS.items()):
            if f"sequence_length_{strand}" in self._columns or kind is ReadKind.TEMPLATE:
                reads = self._strand(kind, strand, labels)
                absent = reads.rows["length"] == 0
                reads.rows["kind"][absent] = ReadKind.NOTE
                if kind is ReadKind.TEMPLATE and self._lists_reads():
                    reads.rows["kind"][absent & ~called] = ReadKind.NOT_BASECALLED
                called |= ~absent
                yield reads

    def _lists_reads(self) -> bool:
        """A barcoding summary only adds to what other files say."""
        return bool({"sequence_length_template", "channel"}.intersection(self._columns))

    def _strand(self, kind: ReadKind, strand: str, labels: Labels) -> Reads:
        reads = Reads(self._texts("read_id"), labels)
        rows = reads.rows
        reads.label("run", *self._texts("run_id").distinct())
        reads.label("end_reason", *self._texts("end_reason").distinct())
        reads.label("status", *self._statuses())
        self._label_barcodes(reads, labels)
        reads.fill("channel", self._numbers("channel", 2**32 - 1))
        reads.fill("elapsed", self._numbers("start_time", 2**32 - 2) + 1)
        reads.fill("duration", self._numbers("duration", 2**32 - 1))
        reads.fill("length", self._numbers(f"sequence_length_{strand}", MAX_READ_LENGTH))
        quality = self._numbers(f"mean_qscore_{strand}", _MOST_QUALITY)
        rated = (quality >= 0) & (rows["length"] > 0)
        rows["errors"][rated] = errors_at(quality[rated]) * rows["length"][rated]
        rows["rating"][rated] = QualityOrigin.BASECALLER
        reads.split_from(self._texts("parent_read_id"))
        for parents, column in zip(reads.duplex_parents, _DUPLEX_COLUMNS, strict=True):
            hashed, is_uuid, *_ = self._texts(column).identities()
            parents[is_uuid > 0] = hashed[is_uuid > 0]
        rows["kind"] = np.where(reads.duplex_parents.any(axis=0), ReadKind.DUPLEX, kind)
        reads.facts_at = lambda row: {
            name: self._texts(column).at(row) for name, column in _FACTS.items()
        }
        return reads

    def _statuses(self) -> tuple[Array, list[str]]:
        codes, words = self._texts("passes_filtering").distinct()
        if strange := [word for word in words if word.lower() not in _STATUSES]:
            raise ValueError(f"passes_filtering holds {strange[0]!r}, not TRUE or FALSE")
        return codes, [_STATUSES[word.lower()] for word in words]

    def _label_barcodes(self, reads: Reads, labels: Labels) -> None:
        """The first column that names a read's barcode: one may be 'unclassified' throughout."""
        columns = {
            column: self._texts(column).distinct()
            for column in _BARCODE_COLUMNS
            if column in self._columns
        }
        if "barcode_call" in columns:  # Deepbinner's: a number, or none
            codes, names = columns["barcode_call"]
            columns["barcode_call"] = (
                codes,
                [UNCLASSIFIED if name == "none" else numbered(name) for name in names],
            )
        for column, (codes, names) in columns.items():
            before = np.count_nonzero(reads.rows["barcode"])
            named = ("" if name == UNCLASSIFIED else barcode_in(name, name) for name in names)
            reads.label("barcode", codes, named)
            if np.count_nonzero(reads.rows["barcode"]) > before:
                labels.notes.add(f"A summary gave barcodes from its column {column}.")
        for codes, names in columns.values():
            reads.label("barcode", codes, (name * (name == UNCLASSIFIED) for name in names))
        if "alias" in columns:
            reads.note_aliases(self._texts("alias"))

    def _texts(self, name: str) -> Texts:
        count = self._count
        if name not in self._columns:
            return Texts.cut(b"", np.zeros(count + 1, np.int64))
        _, offsets, text = self._columns[name].buffers()
        return Texts.cut(text or b"", np.frombuffer(offsets, np.int32, count + 1))

    def _numbers(self, name: str, most: int) -> Array:
        if name not in self._columns:
            return np.full(self._count, np.nan)
        column = self._columns[name]
        decimal = name.startswith(("mean_", "start_", "duration"))
        try:
            numbers: Array = self._as_numbers(column, decimal).to_numpy()
        except ValueError as error:
            raise ValueError(f"column {name}: {error}") from None
        if not decimal and (odd := numbers[numbers % 1 > 0]).size:
            raise ValueError(f"column {name} holds {odd[0]:g}, not a whole number")
        if name.startswith("sequence_length") and (numbers < 0).any():
            raise ValueError(f"column {name} holds {np.nanmin(numbers):g}, which is no length")
        if (numbers > most).any():
            raise ValueError(f"column {name} holds {np.nanmax(numbers):g}; the limit is {most:,}")
        return numbers

    def _as_numbers(self, column: Any, decimal: bool) -> Any:
        with suppress(ValueError):  # as the sequencer writes them, they need no mending
            return column.cast("double")
        if decimal and self._decimal_comma:
            column = pc.replace_substring(column, ",", ".")
        return pc.if_else(pc.equal(column, ""), "nan", column).cast("double")
