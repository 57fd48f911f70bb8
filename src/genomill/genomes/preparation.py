"""Plan the batches that bring the store up to date, and gather the prepared collection."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from genomill.catalog import records
from genomill.config.genomes import GenomeSettings
from genomill.errors import GenomillError, counted
from genomill.genomes.batch import Reading, prepare_batch, size_problem, text_limit
from genomill.genomes.collection import Collection, Excluded, Genome, GenomeFile
from genomill.genomes.metrics import Metrics, assembly_row
from genomill.genomes.products import (
    Assembly,
    KmerSet,
    MarkerProteins,
    Product,
    RrnaGenes,
    stored_blobs,
)
from genomill.io.discovery import InputFile, without_suffixes
from genomill.steps.context import Context
from genomill.steps.jobs import Job, Steps, run_jobs
from genomill.steps.progress import say
from genomill.store.files import DamagedStoreError, open_store

_KIND = "genome"
_MOST_IN_A_BATCH = 500  # bounds a shard's size, and the work that a killed job loses
_COMPRESSION_RATIO = 3.3
_BYTES_A_BLOB = 250  # while a listing is sorted
# For the checks this covers HMMER's matrices as well.
_BYTES_A_BASE: dict[type, int] = {KmerSet: 60, MarkerProteins: 20, RrnaGenes: 20}


class _Stock:
    """What the store holds of these products."""

    def __init__(self, context: Context, products: Sequence[Product]) -> None:
        store = context.settings.store
        self.blobs = {product: stored_blobs(store, product) for product in products}
        self._metrics: dict[str, Metrics] = {}

    def metrics(self, checksum: str) -> Metrics:
        if checksum not in self._metrics:
            values = self.blobs[Assembly()][checksum].read(np.float64)
            self._metrics[checksum] = assembly_row(values.tolist())
        return self._metrics[checksum]

    def lacks(self, checksum: str | None, settings: GenomeSettings) -> list[Product]:
        if checksum is None or checksum not in self.blobs[Assembly()]:
            return list(self.blobs)
        absent = [product for product, blobs in self.blobs.items() if checksum not in blobs]
        return [] if not absent or size_problem(self.metrics(checksum), settings) else absent


def prepare(
    listed: Sequence[GenomeFile],
    products: Sequence[Product],
    settings: GenomeSettings,
    context: Context,
) -> Steps[Collection]:
    """Read the files whose products are not all in the store. `products` has Assembly."""
    open_store(context.settings.store)
    files = list(dict.fromkeys(genome.file for genome in listed))
    with context.catalog.transaction() as connection:
        checksums = records.known_checksums(connection, _KIND, files)
    stock = _Stock(context, products)
    unread = [file for file in files if stock.lacks(checksums.get(file), settings)]
    readings = {file: Reading(checksum) for file, checksum in checksums.items()}
    if unread:
        say(f"Reading {counted(len(unread), 'genome')} ({len(files) - len(unread):,} known)")
        batches = yield from run_jobs(_batch_jobs(unread, checksums, stock, settings, context))
        fresh = dict(zip(unread, (reading for batch in batches for reading in batch), strict=True))
        with context.catalog.transaction() as connection:
            found = {file: reading.checksum for file, reading in fresh.items() if reading.checksum}
            records.remember_checksums(connection, _KIND, found)
        readings |= fresh
        stock = _Stock(context, products)
    if not settings.skip_damaged:
        _refuse_damaged(readings)
    return _gather(listed, readings, stock, settings)


def _batch_jobs(
    unread: list[InputFile],
    checksums: dict[InputFile, str],
    stock: _Stock,
    settings: GenomeSettings,
    context: Context,
) -> list[Job[list[Reading]]]:
    costs = [
        min(_estimated_mbp(file), settings.max_length / 1e6)
        * sum(
            product.seconds_per_mbp
            for product in {Assembly(), *stock.lacks(checksums.get(file), settings)}
        )
        for file in unread
    ]
    # The last jobs also list what the first have stored.
    listed = sum(len(blobs) + len(unread) for blobs in stock.blobs.values() if blobs)
    listing_mb = _BYTES_A_BLOB * listed >> 20
    bytes_a_base = max(_BYTES_A_BASE.get(type(product), 6) for product in stock.blobs)
    mem_mb = (text_limit(settings) + bytes_a_base * settings.max_length) >> 20
    products = {product: bool(blobs) for product, blobs in stock.blobs.items()}
    jobs = []
    for batch in context.batches(costs, most_items=_MOST_IN_A_BATCH):
        files = unread[batch.start : batch.stop]
        call = partial(prepare_batch, files, products, context.settings.store, settings)
        threads = min(context.job_threads, len(files))
        seconds = sum(costs[batch.start : batch.stop])
        jobs.append(Job("prepare_genomes", call, seconds, listing_mb + mem_mb * threads, threads))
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
    readings: dict[InputFile, Reading],
    stock: _Stock,
    settings: GenomeSettings,
) -> Collection:
    genomes, excluded = [], []
    for name, file, annotations, *_ in listed:
        checksum = readings[file].checksum
        if checksum is None:
            excluded.append(Excluded(name, file.path, readings[file].problem))
        elif stock.lacks(checksum, settings):
            raise DamagedStoreError(f"the store has lost the index of {file.path}; run again")
        elif problem := size_problem(stock.metrics(checksum), settings):
            excluded.append(Excluded(name, file.path, problem))
        else:
            genomes.append(Genome(name, file.path, checksum, stock.metrics(checksum), annotations))
    checksums = frozenset(reading.checksum for reading in readings.values() if reading.checksum)
    return Collection(genomes, excluded, stock.blobs, checksums)
