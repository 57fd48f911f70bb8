import numpy as np
import pytest

from genomill.kmers.relatives import RelativeIndex
from genomill.kmers.sketches import CONTIG_END


@pytest.mark.parametrize("among_themselves", [True, False])
def test_the_index_finds_the_pairs_that_share_enough_of_the_smaller(among_themselves):
    rng = np.random.default_rng(0)
    sketches = [rng.integers(0, 1 << 32, size, np.uint32) for size in (60_000, 9000, 2500, 700) * 2]
    for share in (0.1, 0.01):
        for small, large in ((1, 0), (3, 4), (2, 5), (7, 6)):
            some = sketches[small][: round(share * len(sketches[small]))]
            sketches.append(np.append(some, rng.integers(0, 1 << 32, len(sketches[large]), "u4")))
    sketches.append(np.tile(np.append(sketches[0][:300], np.uint32(CONTIG_END)), 200))  # a repeat
    sketches.append(np.empty(0, np.uint32))
    sets = [set((one[one != CONTIG_END] >> 5).tolist()) for one in sketches]
    sizes = np.array([len(one) for one in sketches])
    index = RelativeIndex(sketches.__getitem__, sizes, 0.08, among_themselves, 2)
    related = 0
    for number, own in enumerate(sets):
        others = np.arange(len(sets)) != number
        has_any, found = index.relatives(sketches[number:].__getitem__, sizes[[number]], others)
        contained = np.array([len(own & one) / max(min(len(own), len(one)), 1) for one in sets])
        assert found[others & (contained >= 0.08)].all()
        assert not found[~others | (contained < 0.015)].any()
        assert has_any[0] == found.any()
        related += found.sum()
    assert related >= 10


def test_a_sketch_is_no_relative_of_itself():
    rng = np.random.default_rng(1)
    sketches = [rng.integers(0, 1 << 32, 5000, np.uint32) for _ in range(3)]
    sketches.append(sketches[1][:2000])
    sizes = np.array([len(one) for one in sketches])
    index = RelativeIndex(sketches.__getitem__, sizes[:3], 0.08, False, 1)
    selves = np.array([0, 1, 2, -1])
    has_any, found = index.relatives(sketches.__getitem__, sizes, np.ones(3, bool), selves)
    assert has_any.tolist() == [False, False, False, True]
    assert found.tolist() == [False, True, False]
