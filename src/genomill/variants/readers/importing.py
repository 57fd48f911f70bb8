"""Bring genotype files into the store, a section of a file at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path

import pyarrow as pa

from genomill.compute.allocator import keep_freed_memory
from genomill.compute.arrays import Array
from genomill.compute.threads import Item, thread_map
from genomill.digests import digest_of
from genomill.errors import GenomillError, counted
from genomill.io.checksums import checksum_files
from genomill.io.discovery import InputFile
from genomill.steps.progress import counting, say
from genomill.store.files import open_store
from genomill.variants.readers.bcf import BcfFile
from genomill.variants.readers.binary_files import (
    GenotypeBlock,
    read_binary_header,
    read_binary_layout,
    read_blocks,
)
from genomill.variants.readers.genotypes import parse_genotypes
from genomill.variants.readers.header import parse_header
from genomill.variants.readers.listing import companions, is_binary, with_companions
from genomill.variants.readers.sections import (
    BadLineError,
    GenotypeSection,
    first_text,
    malformed,
    read_vcf_header,
    read_vcf_layout,
)
from genomill.variants.readers.sites import Sites, parse_sites
from genomill.variants.storage.calls import NUMBERS
from genomill.variants.storage.genotype_chunks import GenotypeChunk, pack, write_chunks
from genomill.variants.storage.header import VcfHeader
from genomill.variants.storage.imported_files import SectionContents, StoredFile

CHUNK_CELLS, BLOCK_CELLS = 1 << 19, 1 << 22
# A part is the unit of later work: big enough to be worth a file, with a table that fits in memory.
PART_CELLS, LEAST_PART_ROWS, MOST_PART_ROWS = 1 << 23, 2048, 100_000
_MOST_PART_BYTES = 128 << 20
_SECONDS_PER_MB = {
    "plain": 0.004,
    "bgzf": 0.02,
    "stream": 0.02,
    "bcf": 0.03,
    "plink": 0.02,
    "bgen": 0.1,
}


@dataclass(frozen=True)
class SectionImport:
    file: InputFile
    section: GenotypeSection
    number: int
    n_sections: int

    @property
    def cpu_seconds(self) -> float:
        return self.file.size / self.n_sections / 1e6 * _SECONDS_PER_MB[self.section.container]


@dataclass(frozen=True)
class BadLine:
    """Its number in the file is known only once the sections before it are in the store."""

    item: SectionImport
    line: int  # within the section
    cause: str

    def error(self, stored: StoredFile) -> GenomillError:
        earlier = filter(None, map(stored.section, range(self.item.number)))
        line = self.line + sum(contents.counts["lines"] for contents in earlier)
        return malformed(self.item.section, read_header(self.item.file.path), line, self.cause)


@dataclass(frozen=True)
class _ParsedPiece:
    table: pa.Table
    chunks: list[GenotypeChunk]
    contents: SectionContents


def stored_files(
    files: Sequence[InputFile], checksums: Mapping[str, str], store: Path
) -> dict[str, StoredFile]:
    """The folder of each file whose checksum is known, and its companions' too. All by path."""
    folders = {}
    for file in files:
        paths = [file.path, *companions(file.path)]
        if all(path in checksums for path in paths):
            own, *others = (checksums[path] for path in paths)
            folders[file.path] = StoredFile.of(store, digest_of(own, others) if others else own)
    return folders


def read_header(path: str) -> VcfHeader:
    if _is_bcf(path):
        return parse_header(path, BcfFile(path).header_lines)
    return (read_binary_header if is_binary(path) else read_vcf_header)(path)


def _is_bcf(path: str) -> bool:
    return not is_binary(path) and first_text(path).startswith(b"BCF")


def _sections_of(file: InputFile) -> list[GenotypeSection]:
    if _is_bcf(file.path):  # its records can only be found from the start
        read_header(file.path)
        return [GenotypeSection(file.path, "bcf", 0, file.size, 0)]
    return (read_binary_layout if is_binary(file.path) else read_vcf_layout)(file.path)[1]


def sections_to_import(
    files: Sequence[InputFile], known: Mapping[str, StoredFile]
) -> list[SectionImport]:
    """What the store lacks of the `known` files, and all of the others."""
    work = []
    for file in files:
        stored = known.get(file.path)
        if stored and stored.load():
            continue
        sections = _sections_of(file)
        file.check_unchanged()
        # The first section's job also writes the header, which may be all that is missing.
        work += [
            SectionImport(file, section, number, len(sections))
            for number, section in enumerate(sections)
            if not (stored and number and stored.section(number))
        ]
    return work


def import_sections(
    work: Sequence[SectionImport], stored: Mapping[str, StoredFile], threads: int
) -> BadLine | None:
    """`stored` is by the files' paths. Sections that are there already are passed over."""
    paths = {item.file.path for item in work}
    lacking = {path for path in paths if not stored[path].load()}  # a known file may have moved
    if work := [item for item in work if item.file.path in lacking]:
        say(f"Importing {counted(len(lacking), 'file')}")
    side_by_side, header_of = min(threads, len(work)), lru_cache(threads)(read_header)
    keep_freed_memory()

    def attempt(item: SectionImport) -> BadLine | None:
        target, header = stored[item.file.path], header_of(item.file.path)
        try:
            if not item.number:
                item.file.check_unchanged()
                target.write_header(header, item.n_sections)
            if target.section(item.number) is None:
                _import_section(item, header, target, threads // side_by_side)
        except BadLineError as error:
            return BadLine(item, error.line, error.cause)
        return None

    outcomes = counting(thread_map(attempt, work, side_by_side), len(work), "sections")
    return next(filter(None, outcomes), None)


def import_files(files: Sequence[InputFile], store: Path, threads: int) -> dict[str, StoredFile]:
    """All of the above in this process. Gives the files' folders in the store by their paths."""
    open_store(store)
    every = with_companions(files)
    checksums = zip((file.path for file in every), checksum_files(every, threads), strict=True)
    stored = stored_files(files, dict(checksums), store)
    work = sections_to_import(files, stored)
    if bad := import_sections(work, stored, threads):
        raise bad.error(stored[bad.item.file.path])
    return stored


def _import_section(
    item: SectionImport, header: VcfHeader, stored: StoredFile, threads: int
) -> None:
    contents = SectionContents()
    pieces = _parsed_pieces(item.section, header, contents, threads)
    for first in pieces:
        name = f"{item.number:05d}-{len(contents.parts):05d}"
        tables: list[pa.Table] = []
        chunks = _one_part(chain([first], pieces), tables, len(header.samples))
        write_chunks(stored.genotypes_path(name), chunks)
        contents.parts.append(stored.write_sites(name, pa.concat_tables(tables)))
    contents.contigs = list(dict.fromkeys(contents.contigs))
    item.file.check_unchanged()
    stored.write_section(item.number, contents)


def _one_part(
    pieces: Iterator[_ParsedPiece], tables: list[pa.Table], n_samples: int
) -> Iterator[GenotypeChunk]:
    """The chunks of as many pieces as fill a part. Their tables are added to `tables`."""
    wanted = min(max(PART_CELLS // max(n_samples, 1), LEAST_PART_ROWS), MOST_PART_ROWS)
    rows = size = 0
    for piece in pieces:
        tables.append(piece.table)
        yield from piece.chunks
        rows, size = rows + len(piece.table), size + piece.table.nbytes
        if rows >= wanted or size >= _MOST_PART_BYTES:
            return


def _parsed_pieces(
    section: GenotypeSection, header: VcfHeader, contents: SectionContents, threads: int
) -> Iterator[_ParsedPiece]:
    """The pieces that have rows. `contents` is kept up to date."""
    if is_binary(section.path):
        blocks = read_blocks(section, len(header.samples), BLOCK_CELLS)
        pieces = _in_turn(partial(_packed_block, len(header.samples)), blocks, threads)
    elif section.container == "bcf":
        file = BcfFile(section.path)
        pieces = _in_turn(
            lambda run: _parse_piece(header, file.text(run)), file.runs(threads), threads
        )
    else:
        pieces = _in_turn(partial(_parse_piece, header), section.pieces(), threads)
    try:
        for piece in pieces:
            contents.add(piece.contents)
            if len(piece.table):
                yield piece
    except BadLineError as error:
        raise BadLineError(contents.counts["lines"] + error.line, error.cause) from None


def _in_turn(
    parse: Callable[[Item], _ParsedPiece], items: Iterator[Item], threads: int
) -> Iterator[_ParsedPiece]:
    """A bad line that `items` finds is raised only once the lines before it have been counted."""
    failures = []

    def until_failure() -> Iterator[Item]:
        try:
            yield from items
        except BadLineError as error:
            failures.append(error)

    yield from thread_map(parse, until_failure(), threads)
    for error in failures:
        raise error


def _parse_piece(header: VcfHeader, text: Array) -> _ParsedPiece:
    sites = parse_sites(text, len(header.samples))
    chunks, keys, counts = [], set(), Counter[str]()
    for rows in _chunk_rows(sites, len(header.samples)):
        genotypes = parse_genotypes(text, sites, rows, header)
        numbers = dict(zip(NUMBERS, genotypes.numbers, strict=True))
        chunks.append(pack({"GT": genotypes.calls, "DS": genotypes.dosages, **numbers}))
        keys |= genotypes.keys
        counts.update(half_calls=genotypes.half_calls, empty_calls=genotypes.empty_calls)
    return _piece(sites, chunks, keys, counts)


def _packed_block(n_samples: int, block: GenotypeBlock) -> _ParsedPiece:
    chunks, keys = [], {"GT"}
    for matrices in map(block.matrices, _chunk_rows(block.sites, n_samples)):
        chunks.append(pack(matrices))
        keys.update(matrices)
    return _piece(block.sites, chunks, keys, Counter())


def _chunk_rows(sites: Sites, n_samples: int) -> Iterator[range]:
    rows, step = range(len(sites.rows)), max(CHUNK_CELLS // max(n_samples, 1), 1)
    return (rows[start : start + step] for start in rows[::step])


def _piece(
    sites: Sites, chunks: list[GenotypeChunk], keys: set[str], counts: Counter[str]
) -> _ParsedPiece:
    counts.update(
        lines=sites.n_lines,
        records=len(sites.lines),
        spanning_alleles=sites.spanning_alleles,
        records_without_alt=sites.lines_without_alt,
    )
    contigs = sites.table["contig"].unique().to_pylist()
    return _ParsedPiece(sites.table, chunks, SectionContents([], contigs, sorted(keys), counts))
