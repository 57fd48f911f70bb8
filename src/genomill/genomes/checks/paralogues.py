"""Tell a species' own further copies of a marker from those that foreign sequence has brought."""

from collections.abc import Iterable, Sequence

import numpy as np

from genomill.compute.arrays import Array
from genomill.genomes.checks.findings import may_be_own
from genomill.io.fasta import RECORD_END
from genomill.kmers.extract import LANES, extract_kmers

_K = 4
_SHORTEST_CONTIG = 10_000  # shorter ones have no telling composition, and are what bins get wrong
_MOST_DIVERGENCE = 0.025  # nats; 3% of own contigs of 30 kbp lie above, and 3% of foreign below


def own_copies(codes: Array, places: Sequence[Sequence[int]]) -> Array:
    """Whether each marker's further copies are the genome's own. `places` are of all its copies."""
    own = np.zeros(len(places), bool)
    if not may_be_own(np.array([len(copies) for copies in places])):
        return own
    ends = np.append(np.flatnonzero(codes == RECORD_END), len(codes))
    starts = np.append(0, ends[:-1] + 1)
    contigs = [set(np.searchsorted(ends, copies).tolist()) for copies in places]
    own[:] = [len(copies) > 1 and len(on) == 1 for copies, on in zip(places, contigs, strict=True)]
    apart = [marker for marker, on in enumerate(contigs) if len(on) > 1]
    # Close relatives have one composition, so it speaks for a lone marker only.
    if len(apart) == 1:
        host = {
            one
            for copies, on in zip(places, contigs, strict=True)
            if len(copies) == 1
            for one in on
        }
        own[apart[0]] = bool(host) and _are_like(
            [codes[starts[one] : ends[one]] for one in contigs[apart[0]] - host],
            [codes[starts[one] : ends[one]] for one in host],
        )
    return own


def _are_like(contigs: Sequence[Array], host: Sequence[Array]) -> bool:
    return all(
        len(contig) >= _SHORTEST_CONTIG and divergence(contig, host) <= _MOST_DIVERGENCE
        for contig in contigs
    )


def divergence(contig: Array, host: Iterable[Array]) -> float:
    """Kullback and Leibler's of their tetranucleotides, less what chance adds to a short contig."""
    counts, expected = _tetranucleotides(contig), sum(map(_tetranucleotides, host), np.ones(4**_K))
    seen = counts > 0
    shares = counts[seen] / counts.sum()
    measured = np.sum(shares * np.log(shares * expected.sum() / expected[seen]))
    return float(measured - len(shares) / (2 * counts.sum()))


def _tetranucleotides(contig: Array) -> Array:
    kmers = np.empty(len(contig) + LANES, np.uint64)
    found = extract_kmers(contig, 0, len(contig), _K, True, kmers)
    return np.bincount(kmers[:found].view(np.int64), minlength=4**_K)
