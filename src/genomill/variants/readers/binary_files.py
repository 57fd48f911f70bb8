"""PLINK's .bed and .pgen, through pgenlib, and BGEN, through the bgen library.

Their variants are put as the first columns of VCF lines, and so split and trimmed in the same way.
"""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, dropwhile, islice, takewhile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genomill.compute.arrays import Array
from genomill.compute.jit import kernel
from genomill.compute.threads import even_ranges
from genomill.errors import GenomillError, some_of
from genomill.io.compressed import DamagedFileError, open_input
from genomill.variants.readers.header import parse_header
from genomill.variants.readers.listing import companions, is_plink_file
from genomill.variants.readers.other_fields import nearest_call
from genomill.variants.readers.sections import PADDING, BadLineError, GenotypeSection, section_bytes
from genomill.variants.readers.sites import ALLELE, LINE, N_ALLELES, Sites, parse_sites
from genomill.variants.storage.calls import DOSAGE_UNITS, HET, HOM_REF, HOM_VAR, MISSING
from genomill.variants.storage.header import COLUMNS, VcfHeader

_FAM_COLUMNS = [b"FID", b"IID"]
_BIM_COLUMNS = [b"CHROM", b"ID", b"CM", b"POS", b"ALT", b"REF"]
_SITE_COLUMNS = [name.lstrip("#").encode() for name in COLUMNS[:8]]
_MOST_BLOCK_ROWS = 20_000
_BGEN_SAMPLES = 2000  # for each section
_LINES_BYTES = 1 << 22


class GenotypeBlock(NamedTuple):
    sites: Sites
    # GT and any DS for some rows of the sites. Any thread may ask, while the library reads on.
    matrices: Callable[[range], dict[str, Array]]


def read_binary_header(path: str) -> VcfHeader:
    if path.lower().endswith(".bgen"):
        meta, samples = [b"##source=BGEN"], _bgen_samples(path)
    else:
        variants_file, samples_file = companions(path)
        declared = takewhile(lambda line: line.startswith(b"##"), _lines(variants_file))
        meta = [b"##source=PLINK", *declared]
        columns, rows = _table(samples_file, _FAM_COLUMNS)
        samples = _sample_names(samples_file, columns, [row.split() for row in rows])
    names = b"\t".join([*map(str.encode, COLUMNS), *samples])
    return parse_header(path, [*meta, names + b"\n"])


def read_binary_layout(path: str) -> tuple[VcfHeader, list[GenotypeSection]]:
    header = read_binary_header(path)
    size, n = os.stat(path).st_size, len(header.samples)
    if path.lower().endswith(".bgen"):
        with _open_bgen(path) as file:
            count = file.header.nvariants
        # A section steps over all earlier variants, which must cost little beside reading its own.
        parts = even_ranges(count, min(size // section_bytes(size) + 1, n // _BGEN_SAMPLES))
        return header, [
            GenotypeSection(path, "bgen", r.start, r.stop, 0) for r in parts or [range(0)]
        ]
    starts, is_multiallelic = _find_rows(companions(path)[0])
    with _open_plink(path, n, is_multiallelic, count := len(starts) - 1):
        step = max(count * section_bytes(size) // size, 1)
    return header, [
        GenotypeSection(path, "plink", at, min(at + step, count), int(starts[at]), is_multiallelic)
        for at in range(0, max(count, 1), step)
    ]


def read_blocks(section: GenotypeSection, n_samples: int, cells: int) -> Iterator[GenotypeBlock]:
    """About `cells` bytes of genotypes at a time."""
    read, width = (_bgen_blocks, 4) if section.container == "bgen" else (_plink_blocks, 1)
    rows = min(max(cells // max(width * n_samples, 1), 1), _MOST_BLOCK_ROWS)
    return read(section, n_samples, rows)


def _lines(path: str, start: int = 0) -> Iterator[bytes]:
    with open_input(path) as stream:
        stream.seek(start)
        yield from filter(None, map(bytes.strip, stream))


def _table(path: str, usual: list[bytes]) -> tuple[list[bytes], Iterator[bytes]]:
    """The columns of one of PLINK's tables, which may name them, and its rows."""
    lines = dropwhile(lambda line: line.startswith(b"##"), _lines(path))
    first = next(lines, b"#")
    return (first[1:].split(), lines) if first[:1] == b"#" else (usual, chain([first], lines))


def _find_rows(path: str) -> tuple[Array, bool]:
    """Where each variant of a .bim or .pvar file begins, and the last ends; and whether any has
    several alternate alleles."""
    columns = _table(path, _BIM_COLUMNS)[0]
    if lacking := [name.decode() for name in _BIM_COLUMNS if name not in [*columns, b"CM"]]:
        raise GenomillError(f"{path}: has no column {some_of(lacking)}")
    starts, size, has_comma, place = [], 0, False, columns.index(b"ALT")
    with open_input(path) as stream:
        while lines := stream.readlines(_LINES_BYTES):
            texts = pa.array(lines, pa.large_binary())
            is_row = pc.match_substring_regex(texts, r"^\s*[^\s#]").to_numpy(zero_copy_only=False)
            lengths = pc.binary_length(texts).to_numpy()
            starts.append((size + np.cumsum(lengths) - lengths)[is_row])
            size += lengths.sum()
            with_comma = pc.match_substring_regex(texts, rf"^\s*(\S+\s+){{{place}}}\S*,")
            has_comma |= bool(with_comma.filter(is_row).true_count)
    return np.concatenate([*starts, [size]]), has_comma


def _sample_names(path: str, columns: list[bytes], rows: Sequence[list[bytes]]) -> list[bytes]:
    """IID, or FID_IID if the former alone does not tell the samples apart."""
    if b"IID" not in columns or any(len(row) <= columns.index(b"IID") for row in rows):
        raise GenomillError(f"{path}: every line needs a sample's IID")
    place = columns.index(b"IID")
    if max(Counter(row[place] for row in rows).values(), default=1) > 1:
        return [b"_".join(row[: place + 1]) for row in rows]
    return [row[place] for row in rows]


def _sites(lines: Sequence[bytes]) -> Sites:
    return parse_sites(np.frombuffer(bytearray(b"\n".join([*lines, bytes(PADDING)])), np.uint8), 0)


def _plink_sites(lines: Sequence[bytes], columns: list[bytes]) -> Sites:
    # Bytes are only split here, and checked as text when the sites are read.
    texts = pa.array(lines, pa.binary()).view(pa.string())
    rows = pc.ascii_split_whitespace(texts, max_splits=len(columns) - 1)
    widths = pc.list_value_length(rows).to_numpy()
    for line in np.flatnonzero(widths < len(columns))[:1]:
        raise BadLineError(int(line), f"{widths[line]} columns where {len(columns)} are expected")
    cells = {name: pc.list_element(rows, place) for place, name in enumerate(columns)}
    # 0 is PLINK 1's mark for an allele that no sample has.
    cells[b"ALT"] = pc.if_else(pc.equal(cells[b"ALT"], "0"), ".", cells[b"ALT"])
    joined = pc.binary_join_element_wise(*(cells.get(name, ".") for name in _SITE_COLUMNS), "\t")
    return _sites(joined.view(pa.binary()).to_pylist())


@contextmanager
def _damage_named(path: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, IndexError) as error:
        raise DamagedFileError(path, f"damaged or cut short ({str(error).strip()})") from None


@contextmanager
def _open_plink(
    path: str, n_samples: int, is_multiallelic: bool, n_variants: int | None = None
) -> Iterator[Any]:
    import pgenlib

    if not is_plink_file(path):
        raise GenomillError(f"{path}: not a file of PLINK's genotypes")
    with _damage_named(path):
        needs_alleles = is_multiallelic and not path.lower().endswith(".bed")
        alleles = pgenlib.PvarReader(os.fsencode(companions(path)[0])) if needs_alleles else None
        count = None if alleles else n_variants
        with pgenlib.PgenReader(os.fsencode(path), n_samples, count, pvar=alleles) as reader:
            yield reader


def _may_have_dosages(path: str) -> bool:
    """By the specification of .pgen: the storage mode, and the width of the records' types."""
    with open(path, "rb") as file:
        head = file.read(12)
    return head[2] in (3, 4) or (head[2] >= 0x10 and 4 <= head[11] & 15 <= 7)


def _plink_blocks(section: GenotypeSection, n: int, rows: int) -> Iterator[GenotypeBlock]:
    listing, has_dosages = companions(section.path)[0], _may_have_dosages(section.path)
    columns = _table(listing, _BIM_COLUMNS)[0]
    lines = (line for line in _lines(listing, section.skip) if line[:1] != b"#")
    with _open_plink(section.path, n, section.is_multiallelic) as reader:
        for start in range(section.start, section.stop, rows):
            stop = min(start + rows, section.stop)
            sites = _plink_sites(list(islice(lines, stop - start)), columns)
            counts, amounts = np.empty((stop - start, n), np.int8), None
            reader.read_range(start, stop, counts)
            if not np.array_equal(sites.rows[:, LINE], np.arange(len(counts))):
                counts = counts[sites.rows[:, LINE]]
            is_split = sites.rows[:, N_ALLELES] > 2
            for row in np.flatnonzero(is_split):
                reader.read(start + sites.rows[row, LINE], counts[row], sites.rows[row, ALLELE])
            if has_dosages:
                amounts = np.full(counts.shape, -9, np.float32)
                for row in np.flatnonzero(~is_split):
                    reader.read_dosages(start + sites.rows[row, LINE], amounts[row])
                if not ((amounts != counts) & (amounts >= 0)).any():
                    amounts = None
            yield GenotypeBlock(sites, partial(_plink_matrices, counts, amounts))


def _plink_matrices(counts: Array, amounts: Array | None, rows: range) -> dict[str, Array]:
    some = slice(rows.start, rows.stop)
    dosages = {} if amounts is None else {"DS": _in_units(amounts[some])}
    return {"GT": _as_calls(counts[some])} | dosages


@kernel
def _as_calls(counts: Array) -> Array:
    calls = np.empty(counts.shape, np.uint8)
    source, target = counts.reshape(-1), calls.reshape(-1)
    for place in range(len(source)):
        count = source[place]
        target[place] = (
            MISSING if count < 0 else HOM_VAR if count > 1 else HET if count else HOM_REF
        )
    return calls


@kernel
def _in_units(amounts: Array) -> Array:
    """What is negative or NaN is missing."""
    dosages = np.empty(amounts.shape, np.uint32)
    source, target = amounts.reshape(-1), dosages.reshape(-1)
    for place in range(len(source)):
        target[place] = source[place] * DOSAGE_UNITS + 1.5 if source[place] >= 0 else 0
    return dosages


@contextmanager
def _open_bgen(path: str) -> Iterator[Any]:
    from bgen import BgenReader

    # The library logs to the root logger, which if it had no handler would get one that shows
    # all of Snakemake's messages.
    logging.root.addHandler(handler := logging.StreamHandler())
    handler.setLevel(logging.WARNING)
    try:
        # An absolute path, since the library would take "-" for the standard input.
        with _damage_named(path), BgenReader(os.path.abspath(path), delay_parsing=True) as file:
            yield file
    finally:
        logging.root.removeHandler(handler)


def _bgen_samples(path: str) -> list[bytes]:
    """Those of its .sample file, which UK Biobank's have in place of names of their own."""
    with _open_bgen(path) as file:
        names = [name.encode() for name in file.samples]
        has_names = file.header.has_sample_ids
    for listing in companions(path):
        lines = list(map(bytes.split, _lines(listing)))
        titles, rows = lines[0] if lines else [], lines[2:]  # the second line has the types
        if len(rows) != len(names):
            raise GenomillError(f"{listing}: has {len(rows):,} samples, and {path} {len(names):,}")
        has_two_ids = [title.upper() for title in titles[1:2]] == [b"ID_2"]
        return _sample_names(listing, _FAM_COLUMNS[not has_two_ids :], rows)
    if not has_names:
        raise GenomillError(f"{path}: names no samples, so it needs its .sample file beside it")
    return names


def _bgen_blocks(section: GenotypeSection, n: int, rows: int) -> Iterator[GenotypeBlock]:
    """The first allele is taken as the reference, and the calls are the nearest to the dosages."""
    with _open_bgen(section.path) as file:
        variants = islice(file, section.start, section.stop)
        for start in range(section.start, section.stop, rows):
            count, lines, amounts, ploidies = min(rows, section.stop - start), [], [], []
            for row, variant in enumerate(islice(variants, count)):
                ploidies.append(own := variant.ploidy)
                if n and own[own.argmax()] > 2:  # several times as quick as `max`
                    raise BadLineError(row, "more than two copies; convert the file to VCF")
                name, (ref, *alts) = variant.rsid or variant.varid or ".", variant.alleles
                amounts.append(variant.alt_dosage if len(alts) == 1 else _dosages(variant, own))
                contig = variant.chrom.lstrip("0") or "0"  # UK Biobank writes 01
                alt = ",".join(alts) or "."
                lines.append(f"{contig}\t{variant.pos}\t{name}\t{ref}\t{alt}\t.\t.\t.".encode())
            if len(lines) < count:
                raise DamagedFileError(section.path, "cut short")
            sites = _sites(lines)
            yield GenotypeBlock(sites, partial(_bgen_matrices, sites, amounts, ploidies))


def _bgen_matrices(
    sites: Sites, amounts: list[Array], ploidies: list[Array], rows: range
) -> dict[str, Array]:
    """Of each line, `amounts` has one row, or one for each of several alternate alleles."""
    kept = sites.rows[rows.start : rows.stop, [LINE, ALLELE]].tolist()
    own = [amounts[n] if amounts[n].ndim == 1 else amounts[n][allele - 1] for n, allele in kept]
    dosages = np.array(own, np.float32)
    calls = _nearest_calls(dosages, np.array([ploidies[line] for line, _ in kept]))
    return {"GT": calls, "DS": _in_units(dosages)}


def _dosages(variant: Any, ploidies: Array) -> Array:
    """A row for each alternate allele, with NaN for what is missing."""
    n_alleles = len(variant.alleles)
    chances, one_copy = variant.probabilities, np.eye(n_alleles, dtype=np.float32)
    two_copies = np.vstack([one_copy, one_copy])
    if not variant.is_phased:  # genotype j/k, with j up to k, stands at k(k+1)/2 + j
        two_copies = one_copy[np.transpose(np.tril_indices(n_alleles))].sum(axis=1)
    dosages = np.full((n_alleles, len(ploidies)), np.nan, np.float32)
    for ploidy, copies in enumerate([one_copy, two_copies], 1):
        if (own := ploidies == ploidy).any():
            dosages[:, own] = (chances[own, : len(copies)] @ copies).T
    return dosages[1:]


@kernel
def _nearest_calls(amounts: Array, ploidies: Array) -> Array:
    calls = np.empty(amounts.shape, np.uint8)
    for row in range(len(calls)):
        for sample in range(amounts.shape[1]):
            amount, ploidy = amounts[row, sample], ploidies[row, sample]
            calls[row, sample] = nearest_call(amount, ploidy) if amount >= 0 and ploidy else MISSING
    return calls
