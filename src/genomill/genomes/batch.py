"""The preparation job: read each genome of a batch once, and store what derives from it."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from genomill.compute.allocator import keep_freed_memory
from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.config.genomes import GenomeSettings
from genomill.genomes.metrics import Metrics, assembly_row
from genomill.genomes.products import Assembly, Product, product_from_json, stored_blobs
from genomill.genomes.records import Record, id_problem, pack_records
from genomill.io.compressed import DamagedFileError
from genomill.io.discovery import InputFile
from genomill.steps.files import save
from genomill.steps.plans import work_of
from genomill.steps.progress import counting
from genomill.store.methods import RECORD_LIST
from genomill.store.shards import ShardWriter, write_shard

if TYPE_CHECKING:
    from genomill.io.fasta import Sequences
    from genomill.io.multifasta import RecordBlock

# These bound a shard's size, and the work that a killed job loses.
_FILES_A_SHARD, _RECORDS_A_SHARD = 500, 20_000


@dataclass(frozen=True)
class Reading:
    """What came of reading one file: a checksum, or the reason for none."""

    checksum: str | None = None
    problem: str = ""
    damaged: bool = False


@dataclass(frozen=True)
class SizeLimits:
    min_length: int
    max_length: int

    @classmethod
    def of(cls, settings: GenomeSettings) -> Self:
        return cls(settings.min_length, settings.max_length)


@dataclass(frozen=True)
class GenomeBatch:
    store: Path
    products: list[dict[str, Any]]
    # Whether the store had any of each product when the run began. If not, it is not listed: each
    # of thousands of jobs would open the shards of all before it.
    had_any: list[bool]
    limits: SizeLimits
    files: list[InputFile]
    per_sequence: bool = False


Readings = list[tuple[InputFile, Reading]]


def size_problem(metrics: Metrics, limits: SizeLimits) -> str | None:
    """Why the size filter excludes a genome, if it does."""
    length, records = metrics["total_length"] or 0, metrics["total_length_0bp"] or 0
    measured = f"{length:,} bp" + (" in contigs of 500 bp or more" if records > length else "")
    if not records:
        return "empty: it holds no sequence"
    if not length:
        return f"too short: {records:,} bp, with no contig of 500 bp or more"
    if length < limits.min_length:
        return f"too short: {measured}; the minimum is {limits.min_length:,}"
    if length > limits.max_length:
        return f"too long: {measured}; max_length is {limits.max_length:,}"
    return "empty: it holds only N" if metrics["gc_percent"] is None else None


def text_limit(limits: SizeLimits) -> int:
    """A file with more text than this is excluded without being read to its end."""
    return max(64 << 20, 2 * limits.max_length)


def prepare_genomes(done: Path, threads: int) -> None:
    """Add a shard for each product, with the genomes of the batch that the store lacks."""
    batch = work_of(done, GenomeBatch)
    with _Shards(batch) as shards:
        readings = list((_read_records if batch.per_sequence else _read_files)(shards, threads))
    save(done, list(zip(batch.files, readings, strict=True)), Readings)


class _Shards(ExitStack):
    """Derives the products that the store lacks, and writes them."""

    def __init__(self, batch: GenomeBatch) -> None:
        super().__init__()
        self.batch = batch
        products = map(product_from_json, batch.products)
        # A new file may be a renamed or touched one, or another project's.
        self._stored = {
            product: stored_blobs(batch.store, product) if had_any else {}
            for product, had_any in zip(products, batch.had_any, strict=True)
        }
        self._writers: dict[Product, ShardWriter] = {}
        self._written: set[str] = set()

    def derive(self, sequences: "Sequences") -> tuple[str, dict[Product, Array]]:
        """Any thread may call this."""
        checksum = sequences.checksum
        arrays: dict[Product, Array] = {Assembly(): Assembly().compute(sequences)}
        if not size_problem(assembly_row(arrays[Assembly()].tolist()), self.batch.limits):
            for product, known in self._stored.items():
                if product not in arrays and checksum not in known:
                    arrays[product] = product.compute(sequences)
        return checksum, arrays

    def add(self, checksum: str, arrays: dict[Product, Array]) -> None:
        if checksum in self._written:
            return
        self._written.add(checksum)
        for product, array in arrays.items():
            if checksum in self._stored[product]:
                continue
            if product not in self._writers:
                shard = write_shard(product.folder(self.batch.store))
                self._writers[product] = self.enter_context(shard)
            self._writers[product].add(checksum, array)
        if (
            len(self._written) % (_RECORDS_A_SHARD if self.batch.per_sequence else _FILES_A_SHARD)
            == 0
        ):
            self.close()
            self._writers.clear()


def _read_files(shards: _Shards, threads: int) -> Iterator[Reading]:
    from genomill.io.fasta import TooLargeError, read_fasta

    def derive(file: InputFile) -> tuple[Reading, dict[Product, Array]]:
        try:
            sequences = read_fasta(file.path, text_limit(shards.batch.limits))
        except DamagedFileError as damage:
            return Reading(problem=f"damaged: {damage.cause}", damaged=True), {}
        except TooLargeError as refusal:
            return Reading(problem=f"too long: {refusal.excess}; see max_length"), {}
        file.check_unchanged()
        checksum, arrays = shards.derive(sequences)
        return Reading(checksum), arrays

    files = shards.batch.files
    for reading, arrays in counting(thread_map(derive, files, threads), len(files), "genomes"):
        if reading.checksum:
            shards.add(reading.checksum, arrays)
        yield reading


def _read_records(shards: _Shards, threads: int) -> Iterator[Reading]:
    """A file's checksum is that of its list of records."""
    from genomill.io.multifasta import record_blocks

    def derive(block: "RecordBlock") -> list[tuple[str, str, dict[Product, Array]]]:
        return [(name, *shards.derive(sequences)) for name, sequences in block.records()]

    keep_freed_memory()
    batch = shards.batch
    with write_shard(RECORD_LIST.folder(batch.store)) as lists:
        for file in counting(batch.files, len(batch.files), "files"):
            records: list[Record] = []
            blocks = record_blocks(file.path, text_limit(batch.limits))
            try:
                for name, checksum, arrays in chain.from_iterable(
                    thread_map(derive, blocks, threads)
                ):
                    shards.add(checksum, arrays)
                    records.append((name, checksum))
                problem = id_problem(records)
            except DamagedFileError as damage:
                problem = damage.cause
            file.check_unchanged()
            if problem:
                yield Reading(problem=f"damaged: {problem}", damaged=True)
            elif not records:
                yield Reading(problem="empty: it holds no sequence")
            else:
                checksum, listed = pack_records(records)
                lists.add(checksum, listed)
                yield Reading(checksum)
