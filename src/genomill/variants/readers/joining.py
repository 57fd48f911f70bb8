"""Make one cohort of several imported files, whatever samples and variants each has."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import xxhash

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.config.variants import CohortOptions
from genomill.digests import digest_of
from genomill.errors import GenomillError
from genomill.variants.readers import importing
from genomill.variants.readers.overlaps import find_overlaps, site_keys, without_repeats
from genomill.variants.storage.calls import MATRICES, PLOIDY, UNPHASED
from genomill.variants.storage.chromosomes import find_chromosomes
from genomill.variants.storage.dataset import Dataset, passing
from genomill.variants.storage.genotype_chunks import GenotypeChunk, pack, write_chunks
from genomill.variants.storage.imported_files import SectionContents, StoredFile, StoredPart
from genomill.variants.storage.ordering import genome_order, matrix_reader, table_reader
from genomill.variants.storage.site_table import SCHEMA
from genomill.variants.storage.views import PartView, column_of
from genomill.variants.storage.workspace import Workspace


def join_files(
    files: Mapping[str, StoredFile], options: CohortOptions, workspace: Workspace
) -> Dataset:
    """The cohort in these files, by their paths."""
    paths: dict[StoredFile, str] = {}
    for path, stored in files.items():
        paths.setdefault(stored, path)
    dataset = without_repeats(Dataset.open(list(paths), workspace), paths)
    _refuse_two_spellings(paths)
    lacking = {view.stored for view in dataset.views if view.stored_samples < dataset.n_samples}
    cells = sum(view.n_variants * view.stored_samples for view in dataset.views)
    overlaps = find_overlaps(dataset.views, of_same_samples=False)
    if shared := {v.first_row: v for view, others in overlaps for v in (view, *others)}:
        both = replace(dataset, views=[shared[row] for row in sorted(shared)])
        whole = Dataset.open([*paths, merged := _merged(both, paths)], workspace)
        views = [view for view in dataset.views if view.first_row not in shared]
        views += [view for view in whole.views if view.stored == merged]
        dataset = replace(dataset, views=views)
    has_gaps = cells < dataset.n_variants * dataset.n_samples  # batches may fill each other's
    counts = Counter(
        repeated_files=len(files) - len(paths), files_lacking_samples=len(lacking) * has_gaps
    )
    return replace(
        dataset,
        counts=dataset.counts + counts,
        keys=[key for key in dataset.keys if options.dosages or key != "DS"],
        chromosomes=find_chromosomes(dataset.header, dataset.contigs, dataset.views, options),
        include_failed=options.include_failed,
    )


def _refuse_two_spellings(paths: Mapping[StoredFile, str]) -> None:
    """A batch with chr1 beside one with 1 would give each variant two rows, both half empty."""
    firsts: dict[str, tuple[str, str]] = {}
    for stored, path in paths.items() if len(paths) > 1 else ():
        for contig in dict.fromkeys(stored.load_whole()[1].contigs):
            spelling, other = firsts.setdefault(contig.removeprefix("chr"), (contig, path))
            if spelling != contig and other != path:
                raise GenomillError(
                    f"{path} has the contig {contig}, and {other} has {spelling}; give both the "
                    "same names (`bcftools annotate --rename-chrs`)"
                )


def _merged(dataset: Dataset, paths: Mapping[StoredFile, str]) -> StoredFile:
    """A further folder in the store, where each of these variants has one row for all samples."""
    views, n = dataset.views, dataset.n_samples
    kept = xxhash.xxh3_128_hexdigest(dataset.rows.tobytes())
    key = digest_of([stored.folder.name for stored in paths], kept)
    target = StoredFile.of(views[0].stored.folder.parents[1], key)
    if target.load():
        return target
    order = genome_order(views, dataset.contigs)
    positions = column_of(views, "position")[np.searchsorted(dataset.rows, order)]
    starts = np.r_[0, np.flatnonzero(np.diff(positions)) + 1]  # no locus is cut in two
    step = min(max(importing.PART_CELLS // n, importing.LEAST_PART_ROWS), importing.MOST_PART_ROWS)
    _, firsts = np.unique(starts // (step * 2), return_index=True)
    names = [name for name in MATRICES[1:] if name[:2] in dataset.keys]

    def write(numbered: tuple[int, Array]) -> StoredPart:
        name, rows = f"00000-{numbered[0]:05d}", numbered[1]
        sites = table_reader(views, SCHEMA.names)(rows).select(SCHEMA.names)
        files = [views[place].stored for place in _places(views, rows)]
        numbers = _variant_numbers(site_keys(sites).to_pylist(), files)
        chunks = _merged_chunks(dataset, names, rows, numbers, sites, [paths[f] for f in files])
        write_chunks(target.genotypes_path(name), chunks)
        # The first file gives the site, unless the variant failed its FILTER in another.
        ranked = np.lexsort((rows, passing(sites["filters"].combine_chunks()), numbers))
        chosen = ranked[np.unique(numbers[ranked], return_index=True)[1]]
        return target.write_sites(name, sites.take(chosen))

    batches = enumerate(np.split(order, starts[firsts[1:]]))
    parts = list(thread_map(write, batches, dataset.workspace.threads))
    target.write_header(replace(dataset.header, meta=[]), 1)
    target.write_section(0, SectionContents(parts))
    return target


def _places(views: Sequence[PartView], rows: Array) -> Array:
    return np.searchsorted([view.first_row for view in views], rows, "right") - 1


def _variant_numbers(keys: Sequence[str], files: Sequence[StoredFile]) -> Array:
    """Copies in different files get one number. Within a file, every line counts."""
    numbers: dict[tuple[str, int], int] = {}
    seen, found = Counter[tuple[str, StoredFile]](), []
    for key, file in zip(keys, files, strict=True):
        seen[key, file] += 1
        found.append(numbers.setdefault((key, seen[key, file]), len(numbers)))
    return np.array(found)


def _merged_chunks(
    dataset: Dataset,
    names: Sequence[str],
    rows: Array,
    numbers: Array,
    sites: pa.Table,
    paths: Sequence[str],
) -> Iterator[GenotypeChunk]:
    """`numbers`, `sites` and `paths` are those of `rows`. The first file with a call gives it."""
    read, total = matrix_reader(dataset.views, names), numbers.max() + 1
    step = max(importing.CHUNK_CELLS // dataset.n_samples, 1)
    for start in range(0, total, step):
        some = np.flatnonzero((numbers >= start) & (numbers < start + step))
        some = some[np.argsort(rows[some])]
        copies, shape = read(rows[some]), (min(step, total - start), dataset.n_samples)
        merged = {name: np.zeros(shape, matrix.dtype) for name, matrix in copies.items()}
        places = _places(dataset.views, rows[some])
        for own in np.split(np.arange(len(some)), np.flatnonzero(np.diff(places)) + 1):
            targets, calls = numbers[some[own]] - start, copies["GT"][own]
            held = merged["GT"][targets]
            is_held, is_called = PLOIDY[held] > 0, PLOIDY[calls] > 0
            for row, sample in np.argwhere(
                is_held & is_called & (UNPHASED[held] != UNPHASED[calls])
            ):
                place = some[own[row]]
                raise GenomillError(
                    f"{paths[place]}: {dataset.sample_names[sample]} has another call at "
                    f"{site_keys(sites)[place]} than in an earlier file; keep the sample in one"
                )
            for name, matrix in merged.items():
                old = matrix[targets]
                matrix[targets] = np.where(
                    is_held | (~is_called & (old > 0)), old, copies[name][own]
                )
        yield pack(merged)
