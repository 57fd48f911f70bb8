"""Which genome is the better representative."""

from collections.abc import Collection, Sequence

import numpy as np

from genomill.compute.arrays import Array
from genomill.genomes.collection import Genome


def rank_genomes(
    genomes: Sequence[Genome], ranking: str, priority: Collection[str] = ()
) -> tuple[list[Genome], list[float]]:
    """The genomes, best first, and their scores. Ties go by checksum and then by name."""
    # Rounding keeps the last bit of a logarithm, which varies by processor, out of the order.
    scores = np.round(sum_of_ranks(genomes) if ranking == "tqmd" else default_score(genomes), 6)
    order = sorted(
        zip(genomes, scores.tolist(), strict=True),
        key=lambda pair: (pair[0].name not in priority, -pair[1], pair[0].checksum, pair[0].name),
    )
    return [genome for genome, _ in order], [score for _, score in order]


def default_score(genomes: Sequence[Genome]) -> Array:
    """A point for each 1% of called bases, 3 for a tenfold N50, and one off for each 1% of N.

    Length outweighs contiguity, so that a fragment in one piece loses to a whole draft.
    """
    unknown = _metric(genomes, "n_per_100kbp") / 100_000
    called_mbp = _metric(genomes, "total_length") * (1 - unknown) / 1e6
    contiguity = np.log10(_metric(genomes, "n50"))
    return np.asarray(100 * np.log(called_mbp) + 3 * contiguity - 100 * unknown)


def sum_of_ranks(genomes: Sequence[Genome]) -> Array:
    """TQMD's ranking: each metric's ranks, the best highest, added with equal weight."""
    long_contigs = _metric(genomes, "total_length_1000bp")
    largest_share = np.where(
        long_contigs > 0, _metric(genomes, "largest_contig") / np.maximum(long_contigs, 1), 0
    )
    return np.asarray(_ranks(-_metric(genomes, "n_per_100kbp")) + _ranks(largest_share))


def _ranks(values: Array) -> Array:
    """From 1 upwards. Equal values share the mean of their ranks."""
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") + 1) / 2


def _metric(genomes: Sequence[Genome], name: str) -> Array:
    return np.array([genome.metrics[name] for genome in genomes], float)
