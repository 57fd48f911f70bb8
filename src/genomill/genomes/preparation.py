"""Plan the batches that bring the store up to date, and gather the prepared collection."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from genomill.catalog import records
from genomill.compute.arrays import Array
from genomill.errors import GenomillError, counted
from genomill.genomes.batch import (
    GenomeBatch,
    Reading,
    Readings,
    SizeLimits,
    size_problem,
    text_limit,
)
from genomill.genomes.borrowing import Lender, borrow, offer_store
from genomill.genomes.collection import ID_DIGITS, Collection, Excluded, GenomeFile
from genomill.genomes.columns import Genomes
from genomill.genomes.metrics import ASSEMBLY_METRICS, REPEAT_METRICS, assembly_row
from genomill.genomes.products import (
    Assembly,
    Content,
    KmerSet,
    MarkerProteins,
    Product,
    Repeats,
    RrnaGenes,
    product_as_json,
    stored_blobs,
)
from genomill.genomes.records import Record, name_records, unpack_records
from genomill.io.discovery import InputFile, without_suffixes
from genomill.steps.context import Context
from genomill.steps.files import load
from genomill.steps.plans import Job
from genomill.steps.progress import say
from genomill.store.files import DamagedStoreError
from genomill.store.methods import RECORD_LIST
from genomill.store.shards import list_blobs, read_small

_MOST_IN_A_BATCH = 5000  # files. A job that is killed must read them all again
_CLUSTER_ID = re.compile(rf"c([0-9a-f]{{{ID_DIGITS}}})(_\d+)?")
_COMPRESSION_RATIO = 3.3
_USUAL_RECORD, _SECONDS_A_RECORD, _BYTES_A_RECORD = 10_000, 2e-4, 1000
_BYTES_A_BLOB = 250  # while a listing is sorted
# For the checks this covers HMMER's matrices as well.
_BYTES_A_BASE: dict[type, int] = {KmerSet: 60, Content: 20, MarkerProteins: 20, RrnaGenes: 20}


class _Stock:
    """What the store holds of these products."""

    def __init__(self, context: Context, products: Sequence[Product]) -> None:
        store, self.limits = context.settings.store, _limits(context)
        self.blobs = {product: stored_blobs(store, product) for product in products}
        self.per_sequence = _kind(context) == "records"
        self._lists = list_blobs(RECORD_LIST.folder(store)) if self.per_sequence else {}

    def records(self, checksum: str | None) -> list[Record]:
        """The genomes of the file with this checksum. A whole file has no id."""
        if not self.per_sequence:
            return [("", checksum)] if checksum else []
        return unpack_records(self._lists[checksum]) if checksum and checksum in self._lists else []

    def values(
        self, product: Product, names: Sequence[str], checksums: Sequence[str]
    ) -> dict[str, Array]:
        """For a product that is a row of these metrics."""
        rows = np.frombuffer(b"".join(read_small(self.blobs[product].of(checksums))))
        return dict(zip(names, rows.reshape(len(checksums), len(names)).T, strict=True))

    def measured(self, checksums: Sequence[str]) -> tuple[dict[str, Array], dict[str, str]]:
        """Their assembly metrics, and by checksum why any is outside the size limits."""
        metrics = self.values(Assembly(), ASSEMBLY_METRICS, checksums)
        lengths, is_known = metrics["total_length"], np.isfinite(metrics["gc_percent"])
        is_usual = (
            is_known & (lengths >= self.limits.min_length) & (lengths <= self.limits.max_length)
        )
        problems = {}
        for place in np.flatnonzero(~is_usual).tolist():
            row = assembly_row([column.item(place) for column in metrics.values()])
            if problem := size_problem(row, self.limits):
                problems[checksums[place]] = problem
        return metrics, problems

    def lacking(self, checksums: Sequence[str]) -> dict[str, list[Product]]:
        """What each genome still needs, if anything. Outside the size limits, Assembly is all."""
        absent = defaultdict(list)
        for product, blobs in self.blobs.items():
            for checksum in dict.fromkeys(blobs.lacks(checksums)):
                absent[checksum].append(product)
        _, problems = self.measured([one for one, own in absent.items() if Assembly() not in own])
        return {
            checksum: list(self.blobs) if Assembly() in products else products
            for checksum, products in absent.items()
            if checksum not in problems
        }


def known_checksums(
    listed: Sequence[GenomeFile],
    products: Sequence[Product],
    lenders: Sequence[Lender],
    context: Context,
) -> dict[InputFile, str]:
    """Of the files that this project or a lender has read. The lenders' shards are linked."""
    checksums, store = dict[InputFile, str](), context.settings.store
    for lender in lenders if _kind(context) == "genome" else ():
        checksums |= borrow(lender, listed, [product.folder(store) for product in products], store)
    with context.catalog.transaction() as connection:
        others = [genome.file for genome in listed if genome.file not in checksums]
        return checksums | records.known_checksums(connection, _kind(context), others)


def preparation_jobs(
    listed: Sequence[GenomeFile],
    products: Sequence[Product],
    checksums: dict[InputFile, str],
    context: Context,
) -> list[Job]:
    """Jobs for the files whose products are not all in the store. `products` has Assembly."""
    files = list(dict.fromkeys(genome.file for genome in listed))
    stock, unread = _Stock(context, products), dict[InputFile, list[Product]]()
    genomes = [stock.records(checksums.get(file)) for file in files]
    lacking = stock.lacking([checksum for own in genomes for _, checksum in own])
    for file, own in zip(files, genomes, strict=True):
        if not own:
            unread[file] = list(products)
        elif lacking and (needed := [lacking[one] for _, one in own if one in lacking]):
            unread[file] = needed[0]
    if not unread:
        return []
    noun = "file" if stock.per_sequence else "genome"
    say(f"Reading {counted(len(unread), noun)} ({len(files) - len(unread):,} known)")
    return _batch_jobs(unread, stock, context)


def gather_collection(
    listed: Sequence[GenomeFile],
    products: Sequence[Product],
    checksums: dict[InputFile, str],
    done: Sequence[Path],
    context: Context,
) -> Collection:
    """Remember what the jobs have read. Then the genomes that are in the store, and the others."""
    fresh = {file: reading for path in done for file, reading in load(path, Readings)}
    found = {file: reading.checksum for file, reading in fresh.items() if reading.checksum}
    with context.catalog.transaction() as connection:
        records.remember_checksums(connection, _kind(context), found)
    checksums = {
        file: checksum for file, checksum in checksums.items() if file not in fresh
    } | found
    offer_store(context.settings, checksums)
    assert context.settings.genomes is not None
    if not context.settings.genomes.skip_damaged:
        _refuse_damaged(fresh)
    return _gather(listed, checksums, fresh, _Stock(context, products))


def _kind(context: Context) -> str:
    """Under which the catalogue remembers a file's checksum."""
    assert context.settings.genomes is not None
    return "records" if context.settings.genomes.per_sequence else "genome"


def _limits(context: Context) -> SizeLimits:
    assert context.settings.genomes is not None
    return SizeLimits.of(context.settings.genomes)


def _batch_jobs(
    needs: dict[InputFile, list[Product]], stock: _Stock, context: Context
) -> list[Job]:
    unread, limits = list(needs), stock.limits
    most_mbp = np.inf if stock.per_sequence else limits.max_length / 1e6
    costs = [
        min(_estimated_mbp(file), most_mbp)
        * sum(product.seconds_per_mbp for product in {Assembly(), *products})
        for file, products in needs.items()
    ]
    # The last jobs also list what the first have stored.
    listed = sum(len(blobs) + len(unread) for blobs in stock.blobs.values() if blobs)
    listing_mb = _BYTES_A_BLOB * listed >> 20
    bytes_a_base = max(_BYTES_A_BASE.get(type(product), 6) for product in stock.blobs)
    mem_mb = (text_limit(limits) + bytes_a_base * limits.max_length) >> 20
    products, had_any = (
        list(map(product_as_json, stock.blobs)),
        list(map(bool, stock.blobs.values())),
    )
    jobs = []
    for batch in context.batches(costs, most_items=_MOST_IN_A_BATCH):
        files = unread[batch.start : batch.stop]
        work = GenomeBatch(
            context.settings.store, products, had_any, limits, files, stock.per_sequence
        )
        threads = (
            context.job_threads if stock.per_sequence else min(context.job_threads, len(files))
        )
        seconds = sum(costs[batch.start : batch.stop])
        memory = listing_mb + mem_mb * threads
        if stock.per_sequence:  # how many records there are is not known yet
            records = sum(map(_estimated_mbp, files)) * 1e6 / _USUAL_RECORD
            seconds += records * _SECONDS_A_RECORD
            memory += int(records * _BYTES_A_RECORD) >> 20
        jobs.append(Job("prepare_genomes", work, seconds, memory, threads, reads_inputs=True))
    return jobs


def _estimated_mbp(file: InputFile) -> float:
    compressed = without_suffixes(file.path, ()) != file.path
    return 0.1 + file.size * (_COMPRESSION_RATIO if compressed else 1) / 1e6


def _refuse_damaged(readings: dict[InputFile, Reading]) -> None:
    damaged = [
        f"  {file.path}: {reading.problem.removeprefix('damaged: ')}"
        for file, reading in readings.items()
        if reading.damaged
    ]
    if damaged:
        cure = "Mend or remove them, or set `skip_damaged: true` (--skip-damaged)."
        head = f"{counted(len(damaged), 'damaged genome file')}; the work on the others is kept:"
        raise GenomillError("\n".join([head, *sorted(damaged), cure]))


def _gather(
    listed: Sequence[GenomeFile],
    checksums: dict[InputFile, str],
    fresh: dict[InputFile, Reading],
    stock: _Stock,
) -> Collection:
    excluded, by_file = [], {}
    for genome in listed:
        name, file = genome.name, genome.file
        if file in checksums:
            by_file[name] = stock.records(checksums[file])
            if not by_file[name]:
                raise _lost(file.path)
        elif file not in fresh:  # another project has recorded a newer state of it
            raise GenomillError(f"{file.path}: changed during the run; run again")
        elif genome.is_reference:
            raise _not_kept(file.path, fresh[file].problem)
        else:
            excluded.append(Excluded(name, file.path, fresh[file].problem))
    readable = [genome for genome in listed if genome.name in by_file]
    # From here on, there is an entry for each record.
    files = [genome for genome in readable for _ in by_file[genome.name]]
    names = [*chain(*name_records(by_file).values())] if stock.per_sequence else list(by_file)
    own = [checksum for some in by_file.values() for _, checksum in some]
    for checksum in stock.lacking(own):
        raise _lost(files[own.index(checksum)].file.path)
    metrics, problems = stock.measured(own)
    for genome in readable:
        if genome.is_reference:
            _check_reference(genome, by_file[genome.name], problems)
    genomes = Genomes(
        names,
        [genome.file.path for genome in files],
        own,
        [record for some in by_file.values() for record, _ in some],
        np.array([genome.is_reference for genome in files], bool),
        metrics,
        annotations={
            name: one.annotations for name, one in zip(names, files, strict=True) if one.annotations
        },
    )
    usable = [place for place, checksum in enumerate(own) if checksum not in problems]
    excluded += [
        Excluded(name, path, problems[checksum])
        for name, path, checksum in zip(names, genomes.paths, own, strict=True)
        if checksum in problems
    ]
    genomes = genomes.take(np.array(sorted(usable, key=names.__getitem__), int))
    if Repeats() in stock.blobs:
        genomes.metrics.update(stock.values(Repeats(), REPEAT_METRICS, genomes.checksums))
    others = [*problems, *(checksums.values() if stock.per_sequence else ())]
    queried = [name for name, genome in zip(names, files, strict=True) if genome.is_query]
    return Collection(genomes, excluded, stock.blobs, others, queried)


def _check_reference(genome: GenomeFile, records: list[Record], problems: dict[str, str]) -> None:
    """It is to stay, so it cannot be excluded, nor have become another genome."""
    path = genome.file.path
    for record, checksum in records:
        if checksum in problems:
            raise _not_kept(f"{path}, {record}" if len(records) > 1 else path, problems[checksum])
    cluster = _CLUSTER_ID.fullmatch(genome.annotations.get("cluster", ""))
    if cluster and len(records) > 1:
        raise GenomillError(
            f"{path}: has several records, which `per_sequence` would all make references "
            f"in place of {cluster[0]}; name that run's exported representatives instead"
        )
    if cluster and not records[0][1].startswith(cluster[1]):
        raise GenomillError(
            f"{path}: no longer holds the sequence that represented {cluster[0]}; restore it, "
            "or name a folder with the representatives as `references`"
        )


def _not_kept(path: str, problem: str) -> GenomillError:
    return GenomillError(f"{path}: this reference cannot be kept: {problem}")


def _lost(path: str) -> GenomillError:
    return DamagedStoreError(f"the store has lost the index of {path}; run again")
