"""Of many references, find the few that any new genome is near. Only those are read again."""

import numpy as np

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.kmers.relatives import RelativeIndex
from genomill.steps.progress import counting
from genomill.store.shards import Blobs, read_small

# The share of the smaller sketch that makes two genomes neighbours in the report. Real genomes
# have that at about 85% ANI.
NEIGHBOURS_CONTAIN = 0.03
_BYTES_AT_A_TIME = 8 << 20


def near_references(references: Blobs, new: Blobs, least_contained: float, threads: int) -> Array:
    """Whether each may merge with one of the `new`, or be its neighbour. These are sketches."""
    least, everyone = min(least_contained, NEIGHBOURS_CONTAIN), np.ones(len(new), bool)
    index = RelativeIndex(lambda row: new[row].read(np.uint32), new.sizes // 4, least, False, 1)

    def look_up(places: Array) -> Array:
        some = references[places]
        markers = np.frombuffer(bytearray().join(read_small(some)), np.uint32)
        starts = np.append(0, np.cumsum(some.sizes // 4))
        rows = np.flatnonzero(index.shares_any(markers, starts))
        firsts, lasts = starts[rows], starts[rows + 1]
        is_near, _ = index.relatives(
            lambda row: markers[firsts[row] : lasts[row]], lasts - firsts, everyone
        )
        return np.asarray(places[rows[is_near]])

    parts = references.in_stretches(_BYTES_AT_A_TIME)
    is_near = np.zeros(len(references), bool)
    for places in counting(thread_map(look_up, parts, threads), len(parts), "blocks of references"):
        is_near[places] = True
    return is_near
