"""A cohort at some point of an analysis. Every step gives a new one and leaves the old usable."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.errors import counted
from genomill.variants.storage.chromosomes import Chromosomes
from genomill.variants.storage.header import VcfHeader
from genomill.variants.storage.imported_files import SectionContents, StoredFile
from genomill.variants.storage.site_table import SCHEMA
from genomill.variants.storage.views import Layer, PartView
from genomill.variants.storage.workspace import Workspace

Result = TypeVar("Result")
# Minimac3 says in FILTER which variants were on the array.
_PASSING = {"PASS", ".", "GENOTYPED", "GENOTYPED_ONLY"}


@dataclass(frozen=True)
class Dataset:
    workspace: Workspace
    header: VcfHeader  # the first file's, with the declarations and samples of all
    contigs: list[str]  # in the order of the results
    keys: list[str]  # the FORMAT fields that the files have
    counts: Counter[str]  # from the import
    views: list[PartView]  # none of them empty
    samples: pa.Table  # `sample`, then QC and annotations
    layers: tuple[Layer, ...] = ()
    # Why a column of a user's table, most of it numbers, was read as text.
    doubts: Mapping[str, str] = field(default_factory=dict)
    chromosomes: Chromosomes = field(default_factory=Chromosomes)
    include_failed: bool = False  # variants that failed their FILTER are analysed too
    # The user's own tables, which are read once SQL is run.
    tables: Mapping[str, Callable[[], pa.Table]] = field(default_factory=dict)

    @classmethod
    def open(cls, files: Sequence[StoredFile], workspace: Workspace) -> Self:
        """A sample that a file lacks is missing at its variants."""
        loaded = [file.load_whole() for file in files]
        meta = dict.fromkeys(line for header, _ in loaded for line in header.meta)
        names = dict.fromkeys(name for header, _ in loaded for name in header.samples)
        first = replace(loaded[0][0], meta=list(meta), samples=list(names))
        whole, views, row = SectionContents(), [], 0
        for file, (header, contents) in zip(files, loaded, strict=True):
            whole.add(contents)
            columns = None
            if header.samples != first.samples:
                places = {name: place for place, name in enumerate(header.samples)}
                columns = np.array([places.get(name, -1) for name in first.samples], np.int64)
            for part in contents.parts:
                everything = np.packbits(np.ones(part.rows, bool))
                views.append(PartView(file, part, row, len(header.samples), columns, everything))
                row += part.rows
        used = dict.fromkeys(whole.contigs)
        contigs = [
            name for name in dict.fromkeys([*first.declared("contig"), *used]) if name in used
        ]
        samples = pa.table({"sample": pa.array(first.samples, pa.string())})
        return cls(workspace, first, contigs, whole.keys, whole.counts, views, samples)

    def __str__(self) -> str:
        return f"{counted(self.n_samples, 'sample')} and {counted(self.n_variants, 'variant')}"

    @property
    def n_samples(self) -> int:
        return len(self.samples)

    @property
    def n_variants(self) -> int:
        return sum(view.n_variants for view in self.views)

    @property
    def sample_names(self) -> list[str]:
        names: list[str] = self.samples["sample"].to_pylist()
        return names

    @cached_property
    def rows(self) -> Array:
        """The kept variants' numbers."""
        return np.concatenate([np.zeros(0, np.int64), *(view.rows for view in self.views)])

    @property
    def variant_schema(self) -> pa.Schema:
        """A later layer's column replaces an earlier one's of that name."""
        fields = [*SCHEMA, *(column for layer in self.layers for column in layer.schema)]
        return pa.schema({column.name.casefold(): column for column in fields}.values())

    def variant_tables(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """These columns, a part at a time, in the stored order."""
        return (view.table(names) for view in self.views)

    def share(self, share: int, shares: int) -> Self:
        """The parts that fall to one of several jobs. Samples' tallies add up over shares."""
        return replace(self, views=self.views[share::shares])

    def each_view(self, function: Callable[[PartView], Result]) -> Iterator[Result]:
        return thread_map(function, self.views, self.workspace.threads)

    def keep_samples(self, places: Array) -> Self:
        """`places` is in ascending order."""
        if len(places) == self.n_samples:
            return self
        narrowed: dict[StoredFile, Array | None] = {}  # shared, so that a job gets one copy
        for view in self.views:
            if view.stored not in narrowed:
                narrowed[view.stored] = view.with_samples(places).columns
        views = [replace(view, columns=narrowed[view.stored]) for view in self.views]
        return replace(self, views=views, samples=self.samples.take(places))

    def keep_variants(self, rows: Array) -> Self:
        """`rows` is some of `self.rows`, in ascending order."""
        firsts, views = [view.first_row for view in self.views], []
        starts = np.searchsorted(rows, firsts)
        stops = np.searchsorted(rows, [view.first_row + view.part.rows for view in self.views])
        for place in np.flatnonzero(stops > starts):
            view = self.views[place]
            kept = np.zeros(view.part.rows, bool)
            kept[rows[starts[place] : stops[place]] - view.first_row] = True
            views.append(replace(view, kept_bits=np.packbits(kept)))
        return replace(self, views=views)

    def variants_where(self, flags: Callable[[PartView], Array]) -> Self:
        """`flags` gives one for each kept variant of a part."""
        views = self.each_view(lambda view: view.with_variants(flags(view)))
        return replace(self, views=[view for view in views if view.n_variants])

    def is_usable(self, view: PartView) -> Array:
        """Whether each variant may be analysed, as far as its FILTER column goes."""
        if self.include_failed:
            return np.ones(view.n_variants, bool)
        return view.by_value("filters", passing)

    def usable(self) -> Self:
        return self.variants_where(self.is_usable)

    def autosomal(self) -> Self:
        if not (others := list(self.chromosomes.non_autosomes)):
            return self
        return self.variants_where(lambda view: view.places_in("contig", others) < 0)

    def with_sample_columns(self, table: pa.Table) -> Self:
        """Add columns, or replace those of the same names."""
        columns = {
            name.casefold(): (name, source[name])
            for source in (self.samples, table)
            for name in source.column_names
        }
        return replace(self, samples=pa.table(dict(columns.values())))

    def new_layer(self, schema: pa.Schema) -> Layer:
        return Layer(self.workspace.new_path(), schema)

    def with_layer(self, layer: Layer) -> Self:
        """Add a layer that has been written for every view."""
        layers = (*self.layers, layer)
        return replace(self, layers=layers, views=[replace(v, layers=layers) for v in self.views])

    def with_variant_columns(self, table: pa.Table, places: pa.Array | None = None) -> Self:
        """Add columns: for each variant in the stored order, the row of `table` at its place."""
        layer, start = self.new_layer(table.schema), 0
        for view in self.views:
            rows = slice(start, start + view.n_variants)
            layer.write(view, table[rows] if places is None else table.take(places[rows]))
            start = rows.stop
        return self.with_layer(layer)


def nullable(values: Array) -> pa.Array:
    """NaN becomes NULL, since in SQL it would be greater than every number."""
    return pa.array(values, from_pandas=True)


def passing(filters: pa.Array) -> Array:
    """Whether each of these values of the FILTER column says that nothing failed."""
    coded = filters.dictionary_encode()
    passes = [set(text.split(";")) <= _PASSING for text in coded.dictionary.to_pylist()]
    flags: Array = np.array([*passes, True])[coded.indices.fill_null(-1).to_numpy()]
    return flags
