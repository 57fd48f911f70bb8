"""Write Arrow tables in the form of io/tsv.py, a column at a time: there may be many millions."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from genomill.compute.threads import thread_map
from genomill.io.atomic import atomic_path
from genomill.io.tsv import MISSING, print_tsv
from genomill.variants.ordering import genome_order, in_batches, table_reader
from genomill.variants.views import View

_BATCH_ROWS = 10_000
_NOT_PLAIN = r'^[=+\-@]|["\t\r\n]'


def write_table(path: Path, table: pa.Table) -> Path:
    batches = (table[start : start + _BATCH_ROWS] for start in range(0, len(table), _BATCH_ROWS))
    return write_tables(path, table.column_names, batches, 1)


def write_variants(
    path: Path, views: Sequence[View], contigs: Sequence[str], names: Sequence[str], threads: int
) -> Path:
    """These columns of the variants, in the order of the genome."""
    batches = in_batches(genome_order(views, contigs), _BATCH_ROWS)
    tables = (table.select(names) for table in map(table_reader(views, names), batches))
    return write_tables(path, names, tables, threads)


def write_tables(
    path: Path, header: Sequence[str], tables: Iterable[pa.Table], threads: int
) -> Path:
    with (
        duckdb.connect(config={"threads": 1}) as connection,
        atomic_path(path) as temporary,
        open(temporary, "wb") as file,
    ):
        file.write(_as_tsv_writes(header).encode())
        file.writelines(thread_map(lambda t: _lines(t, connection.cursor()), tables, threads))
    return path


def _lines(table: pa.Table, connection: duckdb.DuckDBPyConnection) -> bytes:
    if not len(table):
        return b""
    columns = {f"c{place}": _escaped(column) for place, column in enumerate(table.columns)}
    texts = [
        f"printf('%.10g', nullif({name}, 'NaN'::DOUBLE))"
        if pa.types.is_floating(column.type)
        else f"{name}::VARCHAR"
        for name, column in columns.items()
    ]
    cells = ", ".join(f"coalesce({text}, '{MISSING}')" for text in texts)
    with connection:
        lines = pa.table(
            connection.from_arrow(pa.table(columns)).select(f"concat_ws(chr(9), {cells})")
        )
    return b"\n".join([*lines[0].cast(pa.large_binary()).to_pylist(), b""])


def _escaped(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    odd = pc.match_substring_regex(column, _NOT_PLAIN).fill_null(False).combine_chunks()
    if not odd.true_count:
        return column
    written = [_as_tsv_writes([text])[:-1] for text in column.filter(odd).to_pylist()]
    return pc.replace_with_mask(column.combine_chunks(), odd, pa.array(written, column.type))


def _as_tsv_writes(texts: Sequence[str]) -> str:
    line = io.StringIO()
    print_tsv(line, texts, [])
    return line.getvalue()
