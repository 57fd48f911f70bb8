"""The genomes of a run: as listed, and as prepared."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from genomill.genomes.columns import Genomes
from genomill.genomes.metrics import Metrics
from genomill.genomes.products import Product, stored_blobs
from genomill.io.discovery import InputFile
from genomill.steps.files import load
from genomill.steps.tasks import StoredArrays

ID_DIGITS = 12  # a cluster's id is c and this much of its representative's checksum
_READ_AT_A_TIME = 20_000


class GenomeFile(NamedTuple):
    name: str
    file: InputFile
    annotations: dict[str, str]  # the sheet's other columns
    proteome: InputFile | None = None
    # If it is from the catalogue: what its proteome and tables gave, by the checksum it had then.
    recorded: dict[str, Metrics] | None = None
    is_reference: bool = False
    is_query: bool = False  # it is a reference, and is named among the other genomes too


class Excluded(NamedTuple):
    """A row of excluded.tsv."""

    genome: str
    path: str
    reason: str


@dataclass(frozen=True)
class Fetched:
    """What a task that fetches genomes, from NCBI or Kafka, hands to `list_genomes`."""

    genomes: list[GenomeFile]
    absent: list[Excluded] = field(default_factory=list)


@dataclass(frozen=True)
class Collection:
    """Only completely prepared genomes, by name, and those left out."""

    genomes: Genomes
    excluded: list[Excluded]
    # Of each product, by checksum. They are not saved, since freeing the store moves them.
    blobs: Annotated[dict[Any, Any], Field(exclude=True)] = field(default_factory=dict)
    other_checksums: list[str] = field(default_factory=list)  # of what was read and left out
    queried_references: list[str] = field(default_factory=list)  # see GenomeFile.is_query
    taxdump: Path | None = None
    not_numbers: dict[str, str] = field(default_factory=dict)  # why a column is no metric

    def stored(self, store: Path, products: Iterable[Product]) -> StoredArrays:
        """Its arrays of these products."""
        folders = [product.folder(store) for product in products]
        return StoredArrays(folders, sorted({*self.genomes.checksums, *self.other_checksums}))

    def read_each(self, product: Product) -> Iterator[bytes]:
        """A small product of each genome."""
        from genomill.store.shards import read_small

        blobs = self.blobs[product].of(self.genomes.checksums)
        for start in range(0, len(blobs), _READ_AT_A_TIME):
            yield from read_small(blobs[start : start + _READ_AT_A_TIME])


def load_collection(path: Path, store: Path, products: Iterable[Product]) -> Collection:
    """What `record_genomes` saved, with the places of these products in the store."""
    from genomill.store.files import DamagedStoreError

    collection = load(path, Collection)
    blobs = {product: stored_blobs(store, product) for product in products}
    genomes = collection.genomes
    for known in blobs.values():
        for checksum in known.lacks(genomes.checksums):
            lost = genomes.paths[genomes.checksums.index(checksum)]
            raise DamagedStoreError(f"the store has lost the index of {lost}; run again")
    return replace(collection, blobs=blobs)
