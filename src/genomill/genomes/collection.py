"""The genomes of a run: as listed, and as prepared."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from genomill.genomes.metrics import Metrics
from genomill.genomes.products import Product
from genomill.io.discovery import InputFile

if TYPE_CHECKING:
    from genomill.store.shards import Blob


class GenomeFile(NamedTuple):
    name: str
    file: InputFile
    annotations: dict[str, str]  # the sheet's other columns


class Excluded(NamedTuple):
    """A row of excluded.tsv."""

    genome: str
    path: str
    reason: str


@dataclass(frozen=True, slots=True)
class Genome:
    name: str
    path: str
    checksum: str  # of the sequence alone: not of names, letter case, line ends or compression
    metrics: Metrics
    annotations: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Collection:
    """Only completely prepared genomes, by name, and those left out."""

    genomes: list[Genome]
    excluded: list[Excluded]
    blobs: "dict[Product, dict[str, Blob]]"  # by checksum
