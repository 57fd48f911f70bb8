"""What preparation derives from a genome. Each product is one array, in a folder of the store.

A product's `folder` names everything that its array depends on. Kernels are imported only when
one is computed, so that a run with nothing to do does not load numba.
"""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from genomill.compute.arrays import Array
from genomill.config.dereplicate import RunSettings
from genomill.config.genomes import GenomeSettings
from genomill.config.settings import Settings
from genomill.genomes.checks.findings import MarkerFindings, may_be_own
from genomill.genomes.checks.models import marker_files, models_digest, rrna_files
from genomill.genomes.metrics import ASSEMBLY_METRICS

if TYPE_CHECKING:
    from genomill.io.fasta import Sequences
    from genomill.store.shards import Blob

SKETCH_SCALE = 200
LARGEST_BITMAP_K = 13  # 8 MiB; at 14 a sorted array is smaller for most genomes


class Product(Protocol):
    @property
    def folder(self) -> str: ...

    @property
    def seconds_per_mbp(self) -> float: ...

    def compute(self, sequences: "Sequences") -> Array: ...


def shard_folder(store: Path, product: Product) -> Path:
    return store / "genomes" / product.folder


def stored_blobs(store: Path, product: Product) -> "Mapping[str, Blob]":
    """The product's arrays by checksum, with those of its older version that are as good."""
    from genomill.store.shards import list_blobs

    folder = shard_folder(store, product)
    if isinstance(product, Bitmap | MarkerProteins):
        older = folder.with_name(product.older_folder)
        if older.is_dir():
            return ChainMap(
                *cast(Any, [list_blobs(folder), list_blobs(older, product.still_serves)])
            )
    return list_blobs(folder)


@dataclass(frozen=True)
class Assembly:
    """ASSEMBLY_METRICS as float64."""

    folder = "assembly"
    seconds_per_mbp = 0.0015  # with reading and parsing

    def compute(self, sequences: "Sequences") -> Array:
        from genomill.genomes.assembly import assembly_metrics

        metrics = assembly_metrics(sequences)
        return np.array([metrics[name] for name in ASSEMBLY_METRICS], np.float64)


@dataclass(frozen=True)
class _Kmers:
    k: int
    canonical: bool

    @property
    def folder(self) -> str:
        strands = "canonical" if self.canonical else "stranded"
        return f"{type(self).__name__.lower()}-k{self.k}-{strands}"


class Bitmap(_Kmers):
    """Every k-mer as one of 4^k bits; for a small genome, the gaps between those bits."""

    seconds_per_mbp = 0.002

    @property
    def folder(self) -> str:
        return f"{self.older_folder}-v2"

    @property
    def older_folder(self) -> str:
        return super().folder

    def still_serves(self, older: "Blob") -> bool:
        return True  # version 1 lacks only the lists of gaps

    def compute(self, sequences: "Sequences") -> Array:
        from genomill.kmers.bitmaps import compacted, kmer_bitmap

        return compacted(kmer_bitmap(sequences.codes, self.k, self.canonical))


class KmerSet(_Kmers):
    """Every k-mer, hashed and sorted."""

    seconds_per_mbp = 0.015

    def compute(self, sequences: "Sequences") -> Array:
        from genomill.kmers.sets import kmer_set

        return kmer_set(sequences.codes, self.k, self.canonical)


class Sketch(_Kmers):
    """One k-mer in SKETCH_SCALE."""

    seconds_per_mbp = 0.0005

    def compute(self, sequences: "Sequences") -> Array:
        from genomill.kmers.sketches import sketch

        return sketch(sequences.codes, sequences.ends, self.k, self.canonical, SKETCH_SCALE)


@dataclass(frozen=True)
class Signature:
    """The least sketch hash in each of 64 ranges. Two genomes agree in one as often as Jaccard."""

    folder = "signature"
    seconds_per_mbp = 0.0005

    def compute(self, sequences: "Sequences") -> Array:
        hashes = np.sort(Sketch(17, canonical=True).compute(sequences))
        firsts = np.searchsorted(hashes, np.arange(64, dtype=np.uint32) << 26)
        return np.asarray(hashes[firsts]) if len(hashes) else np.zeros(64, np.uint32)


@dataclass(frozen=True)
class RrnaGenes:
    """RrnaFindings. The version in `folder` rises with any change to what is found."""

    seconds_per_mbp = 0.006

    @property
    def folder(self) -> str:
        return f"rrna-v1-{models_digest(*rrna_files())}"

    def compute(self, sequences: "Sequences") -> Array:
        from genomill.genomes.checks.rrna import find_rrna

        return find_rrna(sequences).pack()


@dataclass(frozen=True)
class MarkerProteins:
    """MarkerFindings, versioned likewise."""

    seconds_per_mbp = 0.025

    @property
    def folder(self) -> str:
        return f"markers-v2-{models_digest(*marker_files())}"

    @property
    def older_folder(self) -> str:
        return self.folder.replace("-v2-", "-v1-")

    def still_serves(self, older: "Blob") -> bool:
        """Version 1 does not tell a genome's own duplicates from foreign ones."""
        return not may_be_own(MarkerFindings.unpack(older.read(np.uint8)).copies)

    def compute(self, sequences: "Sequences") -> Array:
        from genomill.genomes.checks.markers import find_markers

        return find_markers(sequences.codes).pack()


_CHECKS: dict[str, Product] = {"rrna": RrnaGenes(), "markers": MarkerProteins()}


def index_for(run: RunSettings) -> Product:
    """What the run's distance is computed from."""
    if run.distance == "markers":
        return MarkerProteins()
    if run.distance in ("ani", "mash"):
        return Sketch(run.k, run.canonical)
    return (Bitmap if run.k <= LARGEST_BITMAP_K else KmerSet)(run.k, run.canonical)


def products_of_collection(settings: GenomeSettings | None) -> list[Product]:
    return [Assembly(), *(_CHECKS[check] for check in (settings.checks if settings else []))]


def products_of_run(run: RunSettings) -> list[Product]:
    by_similarity = run.packing == "similarity" and not run.closing
    checks = [_CHECKS[check] for check in run.needed_checks]
    return [index_for(run), *checks, *([Signature()] if by_similarity else [])]


def products_for(settings: Settings) -> list[Product]:
    """Everything that these settings need of a genome within the size limits."""
    products = products_of_collection(settings.genomes)
    for run in (settings.dereplicate or {}).values():
        products += products_of_run(run)
    return list(dict.fromkeys(products))
