"""What the checks find, as it is stored, and the metrics that follow. Nothing here needs numba."""

import json
import zlib
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic_core import from_json

from genomill.compute.arrays import Array
from genomill.genomes.metrics import Metrics

FULL_LENGTH = 1268  # 80% of a 16S gene, as in Barrnap
# So much of a clean draft may be plasmids, prophages and islands that look foreign.
USUAL_FOREIGN_PERCENT = 5


def pack(findings: tuple[Any, ...]) -> Array:
    return np.frombuffer(zlib.compress(json.dumps(findings).encode(), 1), np.uint8)


def _loaded(stored: Array | bytes) -> list[Any]:
    return list(from_json(zlib.decompress(bytes(stored))))  # a third of the time of json.loads


class Gene(NamedTuple):
    contig: int  # this and `start` count from 0
    start: int
    end: int
    reverse: bool
    domain: str  # whose profile fits best
    sequence: str

    @property
    def is_full_length(self) -> bool:
        return len(self.sequence) >= FULL_LENGTH


class RrnaFindings(NamedTuple):
    genes: list[Gene]
    identities: list[list[float]]  # of each full-length gene with those before it

    @classmethod
    def unpack(cls, stored: Array | bytes) -> Self:
        genes, identities = _loaded(stored)
        return cls([Gene(*gene) for gene in genes], identities)

    def clusters(self, percent_identity: float) -> list[int]:
        """The cluster of each full-length gene, from 1: greedy and longest first, as CD-HIT."""
        genes = [gene for gene in self.genes if gene.is_full_length]
        founders: list[int] = []
        clusters = [0] * len(genes)
        # By sequence among equals, so that the order of the contigs does not matter.
        for row in sorted(range(len(genes)), key=lambda row: _longest_first(genes[row])):
            near = (
                number
                for number, founder in enumerate(founders, 1)
                if 100 * self.identities[max(row, founder)][min(row, founder)] >= percent_identity
            )
            clusters[row] = next(near, len(founders) + 1)
            if clusters[row] > len(founders):
                founders.append(row)
        return clusters

    def metrics(self, percent_identity: float) -> Metrics:
        lowest = min((min(row) for row in self.identities if row), default=None)
        return {
            "ssu_count": len(self.identities),
            "ssu_clusters": len(set(self.clusters(percent_identity))),
            "ssu_partial": len(self.genes) - len(self.identities),
            "ssu_min_identity": None if lowest is None else 100 * lowest,
        }


class Suspicion(StrEnum):
    CODON_USE = "its codon use is unlike the genome's"
    FEW_GENES = "it has far fewer genes than the genome"
    REPEAT = "it repeats other contigs"
    MARKERS = "its single-copy markers are on other contigs too"


class Suspect(NamedTuple):
    contig: int  # counted from 0, in the order of the file
    length: int
    reason: str  # a Suspicion


class ContentFindings(NamedTuple):
    coding_density: float
    foreign_percent: float
    repeated_percent: float
    doubtful_percent: float
    intact_length: int
    suspects: list[Suspect]

    @classmethod
    def unpack(cls, stored: Array | bytes) -> Self:
        *values, suspects = _loaded(stored)
        return cls._make([*values, list(map(Suspect._make, suspects))])

    def metrics(self) -> Metrics:
        return dict(zip(self._fields, self[:-1], strict=False))


class Quality(NamedTuple):
    """In percent."""

    completeness: float
    low: float
    high: float
    contamination: float


class MarkerFindings(NamedTuple):
    genetic_code: int
    found: int  # families
    duplicated: int
    universal: int  # how many of MARKERS
    ribosomal: int
    estimate: Quality | None
    note: str  # why there is no estimate
    suspects: list[Suspect]

    @classmethod
    def unpack(cls, stored: Array | bytes) -> Self:
        *counts, estimate, note, suspects = _loaded(stored)
        suspects = list(map(Suspect._make, suspects))
        return cls._make([*counts, estimate and Quality._make(estimate), note, suspects])

    def metrics(self, foreign_percent: float) -> Metrics:
        """Foreign contigs without markers count as contamination, beyond the usual share."""
        completeness, low, high, contamination = self.estimate or (None,) * 4
        if contamination is not None:
            contamination = max(contamination, round(foreign_percent - USUAL_FOREIGN_PERCENT, 2))
        return {
            "marker_completeness": completeness,
            "completeness_low": low,
            "completeness_high": high,
            "marker_contamination": contamination,
            "markers_found": self.found,
            "markers_duplicated": self.duplicated,
            "universal_markers": self.universal,
            "ribosomal_proteins": self.ribosomal,
            "genetic_code": self.genetic_code if self.estimate else None,
        }


def _longest_first(gene: Gene) -> tuple[int, str]:
    return -len(gene.sequence), gene.sequence
