"""What a job reads: one stored part, as the filters so far have left it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genomill.compute.arrays import Array
from genomill.io.atomic import atomic_path
from genomill.variants.storage.calls import FILTERED
from genomill.variants.storage.genotype_chunks import GenotypeFile
from genomill.variants.storage.imported_files import StoredFile, StoredPart
from genomill.variants.storage.site_table import SCHEMA

ROW = "_row"  # a variant's number in the whole cohort, or a sample's or genotype's in its table


@dataclass(frozen=True)
class Layer:
    """Columns about variants that an analysis has added: a file for each part."""

    folder: Path
    schema: pa.Schema

    def write(self, view: "PartView", table: pa.Table) -> None:
        """`table` has a row for each variant of `view`."""
        table = table.cast(self.schema).append_column(ROW, pa.array(view.rows))
        table = pa.table(list(map(_narrowed, table.columns)), table.column_names)
        with atomic_path(self._path(view)) as path, pa.ipc.new_file(path, table.schema) as file:
            file.write(table)

    def read(self, view: "PartView", columns: Sequence[str]) -> pa.Table:
        places = [*map(self.schema.get_field_index, columns), len(self.schema)]
        options = pa.ipc.IpcReadOptions(included_fields=places, use_threads=False)
        with pa.OSFile(str(self._path(view))) as file:
            table = pa.ipc.open_file(file, options=options).read_all()
        rows, table = table[ROW], table.select(columns)
        if len(table) != view.n_variants:
            table = table.filter(view.kept[rows.to_numpy().astype(np.int64) - view.first_row])
        return table.cast(pa.schema(map(self.schema.field, columns)))

    def covers(self, views: Sequence["PartView"]) -> bool:
        return all(self._path(view).exists() for view in views)

    def _path(self, view: "PartView") -> Path:
        return self.folder / f"{view.first_row}.arrow"


def _narrowed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers in as few bytes as hold them, which halves a layer of QC."""
    if column.type != pa.int64():
        return column
    least, most = (end or 0 for end in pc.min_max(column).as_py().values())
    kind = np.min_scalar_type(min(least, -1 - most, -1))
    return column.cast(pa.from_numpy_dtype(kind), safe=False)


@dataclass(frozen=True)
class PartView:
    stored: StoredFile
    part: StoredPart
    first_row: int
    stored_samples: int
    columns: Array | None  # the samples in use, if not all in their stored order; -1 if absent
    kept_bits: Array
    filtered_calls: Path | None = None  # a copy of the calls, with some marked FILTERED
    filtered_digest: str = ""  # of those calls
    layers: tuple[Layer, ...] = ()

    @property
    def kept(self) -> Array:
        return np.unpackbits(self.kept_bits, count=self.part.rows).view(bool)

    @property
    def rows(self) -> Array:
        if self.n_variants == self.part.rows:
            return np.arange(self.first_row, self.first_row + self.part.rows)
        return self.first_row + np.flatnonzero(self.kept)

    @property
    def n_variants(self) -> int:
        return int(np.bitwise_count(self.kept_bits).sum())

    @property
    def n_samples(self) -> int:
        return self.stored_samples if self.columns is None else len(self.columns)

    def with_variants(self, chosen: Array) -> "PartView":
        """`chosen` has a flag for each kept variant."""
        kept = self.kept
        kept[kept.nonzero()] = chosen
        return replace(self, kept_bits=np.packbits(kept))

    def with_samples(self, columns: Array) -> "PartView":
        """`columns` counts among the samples in use."""
        return replace(self, columns=columns if self.columns is None else self.columns[columns])

    def table(self, names: Sequence[str], coded: bool = False) -> pa.Table:
        """These columns of the sites and layers, for the kept variants, and ROW."""
        columns = {ROW: pa.array(self.rows)}
        for layer in reversed(self.layers):
            if wanted := [n for n in names if n in layer.schema.names and n not in columns]:
                columns |= zip(wanted, layer.read(self, wanted).columns, strict=True)
        if wanted := [name for name in names if name in SCHEMA.names]:
            sites = self.stored.read_sites(self.part, wanted, coded)
            if self.n_variants < len(sites):
                sites = sites.filter(self.kept)
            columns |= {name: sites[name] for name in wanted}
        return pa.table({name: columns[name] for name in (*names, ROW)})

    def by_value(self, name: str, function: Callable[[pa.Array], Array]) -> Array:
        """`function` of a column of CODED, for the kept variants. It gets each value only once."""
        column = self.table([name], coded=True)[name].combine_chunks()
        values = pa.concat_arrays([column.dictionary, pa.nulls(1, column.dictionary.type)])
        results: Array = function(values).take(column.indices.fill_null(-1).to_numpy())
        return results

    def places_in(self, name: str, values: Sequence[str]) -> Array:
        """Where each kept variant's value in a column of CODED stands among these, or else -1."""
        known = pa.array(values, pa.string())
        return self.by_value(name, lambda own: pc.index_in(own, known).fill_null(-1).to_numpy())

    def chunks(self, names: Sequence[str] = ()) -> Iterator[dict[str, Array]]:
        """GT and these matrices for the kept variants, a few rows at a time."""
        reader, kept = ChunkReader(self), self.kept
        for chunk in range(reader.n_chunks):
            rows = kept[reader.rows_of(chunk)]
            if rows.all():
                yield reader.read(chunk, names)
            elif rows.any():
                yield {name: matrix[rows] for name, matrix in reader.read(chunk, names).items()}


def batches_of(
    views: Sequence[PartView], names: Sequence[str], cells: int
) -> Iterator[dict[str, Array]]:
    """GT and these matrices for the kept variants, in batches of `cells` cells or one row."""
    rows, count = max(cells // max(views[0].n_samples, 1), 1), 0
    held: list[dict[str, Array]] = []
    for view in views:
        for chunk in view.chunks(names):
            held.append(chunk)
            if (count := count + len(chunk["GT"])) >= rows:
                whole, rest = _stacked(held), count % rows
                for start in range(0, count - rest, rows):
                    yield {name: matrix[start : start + rows] for name, matrix in whole.items()}
                held, count = [{name: m[count - rest :] for name, m in whole.items()}], rest
    if count:
        yield _stacked(held)


def calls_of(views: Sequence[PartView], cells: int) -> Iterator[Array]:
    return (batch["GT"] for batch in batches_of(views, (), cells))


def _stacked(chunks: Sequence[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def column_of(views: Sequence[PartView], name: str) -> Array:
    """A column of numbers in the stored order, with NaN for what is missing."""
    return np.concatenate([np.zeros(0), *(view.table([name])[name].to_numpy() for view in views)])


class ChunkReader:
    """Any chunk of a view, with all of its rows."""

    def __init__(self, view: PartView) -> None:
        self._view = view
        self._numbers = GenotypeFile(
            view.stored.genotypes_path(view.part.name), view.stored_samples, view.stored.n_matrices
        )
        filtered = view.filtered_calls
        self._calls = GenotypeFile(filtered, view.stored_samples) if filtered else self._numbers
        self.first_rows = self._calls.first_rows
        self.n_chunks = len(self.first_rows) - 1

    def rows_of(self, chunk: int) -> slice:
        return slice(self.first_rows[chunk], self.first_rows[chunk + 1])

    def read(self, chunk: int, names: Sequence[str]) -> dict[str, Array]:
        columns = self._view.columns
        calls = self._calls.read(chunk, ["GT"], columns)
        numbers = self._numbers.read(chunk, [name for name in names if name != "GT"], columns)
        if self._view.filtered_calls and numbers:
            present = calls["GT"] != FILTERED
            for matrix in numbers.values():
                matrix *= present
        return calls | numbers

    def stored_calls(self, chunk: int) -> Array:
        """GT for every sample of the file."""
        return self._calls.read(chunk, ["GT"], None)["GT"]
