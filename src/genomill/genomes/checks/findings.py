"""What the checks find, as it is stored, and the metrics that follow. Nothing here needs numba."""

import json
import math
import zlib
from typing import NamedTuple, Self

import numpy as np

from genomill.compute.arrays import Array
from genomill.genomes.checks.models import MARKERS, RIBOSOMAL
from genomill.genomes.metrics import Metrics

FULL_LENGTH = 1268  # 80% of a 16S gene, as in Barrnap
_MOST_OWN_DUPLICATES = 3  # more duplicated markers than this are all taken for contamination
_OWN = 128  # added to a stored number of copies

# Markers that are neighbours in most genomes are kept or lost together, so each such set counts
# as one marker, as in CheckM. The first is the S10-spc-alpha cluster.
_NEIGHBOURS = (
    "L3 L4 L2 S19 L22 S3 L16 S17 L14 L5 S8 L6 L18 S5 L15 SecY S13 S11 RpoA",
    "L11 L1 S12 S7",
    "L13 S9",
)
_SET_SIZES = {name: len(names) for names in map(str.split, _NEIGHBOURS) for name in names}
# Integers, so that the sums are exact.
_WEIGHTS = np.array([math.lcm(*_SET_SIZES.values()) // _SET_SIZES.get(name, 1) for name in MARKERS])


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

    def pack(self) -> Array:
        return np.frombuffer(zlib.compress(json.dumps(self).encode(), 1), np.uint8)

    @classmethod
    def unpack(cls, stored: Array) -> Self:
        genes, identities = json.loads(zlib.decompress(stored.data))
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


class MarkerFindings(NamedTuple):
    genetic_code: int
    copies: Array  # of each of MARKERS
    alignment: Array  # of RIBOSOMAL, end to end: a letter or 0 for each column of their profiles
    own: Array  # for each of MARKERS, whether its further copies are the genome's own

    def pack(self) -> Array:
        copies = np.minimum(self.copies, _OWN - 1) + _OWN * self.own
        return np.concatenate([[self.genetic_code], copies, self.alignment]).astype(np.uint8)

    @classmethod
    def unpack(cls, stored: Array) -> Self:
        copies = stored[1:ALIGNMENT_OFFSET]
        return cls(int(stored[0]), copies % _OWN, stored[ALIGNMENT_OFFSET:], copies >= _OWN)

    def metrics(self) -> Metrics:
        found, total = self.copies > 0, int(_WEIGHTS.sum())
        count, foreign = int(np.count_nonzero(found)), (self.copies - found) * ~self.own
        return {
            "marker_completeness": 100 * int(_WEIGHTS @ found) / total,
            "marker_contamination": 100 * int(_WEIGHTS @ foreign) / total,
            "markers_found": count,
            "markers_duplicated": int(np.count_nonzero(self.copies > 1)),
            "ribosomal_proteins": int(np.count_nonzero(found[: len(RIBOSOMAL)])),
            "genetic_code": self.genetic_code if count else None,
        }


ALIGNMENT_OFFSET = 1 + len(MARKERS)


def may_be_own(copies: Array) -> bool:
    """Whether some markers are duplicated, and so few that the species may have them twice."""
    return 0 < int(np.count_nonzero(copies > 1)) <= _MOST_OWN_DUPLICATES


def _longest_first(gene: Gene) -> tuple[int, str]:
    return -len(gene.sequence), gene.sequence
