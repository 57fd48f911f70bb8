import numpy as np
import pytest

from benchmarks import ani_peers
from benchmarks.relatives import partial, relative
from genomill.ani.banded import Bands, align_bands
from genomill.ani.orthoani import ani_of_files
from genomill.ani.seeds import FRAGMENT
from genomill.genomes.simulate import mutate, random_genome, write_genome
from tests.support import peer, shared_data

RNG = np.random.default_rng(0)
GENOME = random_genome(RNG, 150_000)


@pytest.fixture
def ani(tmp_path):
    return lambda a, b: ani_of_files(
        write_genome(tmp_path / "a", a), write_genome(tmp_path / "b", b)
    )


def naive_alignment(a, b, lowest, highest):
    """Gotoh's local alignment. A cell is (score, -differences, -gap costs, identical)."""

    def plus(cell, *step):
        return tuple(map(sum, zip(cell, step, strict=True)))

    none = (0, 0, 0, 0)
    cells, down, right = {}, {}, {}
    for i in range(len(a)):
        for j in range(max(i + lowest, 0), min(i + highest + 1, len(b))):
            for gaps, before in ((down, (i - 1, j)), (right, (i, j - 1))):
                opened = plus(cells.get(before, none), -7, -1, -6, 0)
                gaps[i, j] = max(opened, plus(gaps.get(before, none), -2, -1, -1, 0))
            step = (1, 0, 0, 1) if a[i] == b[j] else (-1, -1, 0, 0)
            cells[i, j] = max(
                none, plus(cells.get((i - 1, j - 1), none), *step), down[i, j], right[i, j]
            )
    score, differences, _, identical = max(cells.values())
    return score, identical, identical - differences


def test_bands_equal_a_naive_alignment():
    rng, shifts = np.random.default_rng(1), [0, 5, -700, 800, -1005, 300]
    first, second, expected = [], [], []
    for number, shift in enumerate(shifts):
        region = random_genome(rng, 4000)
        other = np.concatenate(relative(rng, region, 0.05 * number)[:1])
        other = other if np.mean(other[:50] == region[:50]) > 0.5 else 3 - other[::-1]
        a, b = region[1100:][:FRAGMENT], other[1100 - shift :][:FRAGMENT]
        first.append(a)
        second.append(3 - b[::-1] if number % 2 else b)
        expected.append(naive_alignment(a, b, shift - 20, shift + 19))
    assert (
        sum(
            score > 100 and identical - score > columns - identical
            for score, identical, columns in expected
        )
        >= 2
    )
    numbers = np.tile(np.arange(len(shifts)), 12)  # more than one vector's worth
    lowest = np.array(shifts)[numbers] - 20
    bands = Bands(numbers, numbers, numbers % 2, lowest, lowest + 39)
    found = np.transpose(align_bands(np.array(first), np.array(second), bands))
    assert list(map(tuple, found.tolist())) == expected * 12


def test_a_genome_with_gaps_and_repeats_is_exactly_itself(ani):
    gapped = np.concatenate([GENOME, np.full(700, 4, np.uint8), GENOME[:30_600]])
    pair = ani([gapped, GENOME[:5000]], [GENOME[:5000], gapped])
    assert (pair.ani, pair.aligned_a, pair.aligned_b) == (100, 1, 1)


def test_repeats_without_seeds_are_covered_against_themselves(ani):
    genome = [GENOME[:20_000], np.tile(np.array([0, 3], np.uint8), 10_000)]
    for contigs in (genome, genome[1:]):
        pair = ani(contigs, contigs)
        assert (pair.ani, pair.aligned_a, pair.aligned_b) == (100, 1, 1)


def test_the_order_of_a_pair_does_not_matter(ani):
    other = partial(RNG, relative(RNG, GENOME, 0.1), 0.6)
    pair = ani([GENOME], other)
    assert pair == ani(other, [GENOME]).swapped()
    assert pair.aligned_a < 0.7 < pair.aligned_b


@pytest.mark.parametrize("share", [0.001, 0.05, 0.15])
def test_substitutions_are_counted(share, ani):
    turned = 3 - mutate(RNG, GENOME, share)[::-1]
    assert ani([GENOME], [turned]).ani == pytest.approx(100 * (1 - share), abs=0.02 + 2 * share)


def test_a_pair_without_an_ani_has_a_reason(ani):
    repeat = [np.tile(np.array([0, 1], np.uint8), 50_000)]
    for a, b, reason in (
        ([GENOME], [random_genome(RNG, 150_000)], "too distant"),
        ([GENOME], [GENOME[:5000]], "too short"),
        ([GENOME], [], "too short"),
        (repeat, [GENOME], "too distant"),
    ):
        pair = ani(a, b)
        assert (pair.ani, pair.note.split(":")[0]) == (None, reason)


@pytest.mark.parametrize(
    ("a", "b", "share"),
    [
        ("GCF_000011745.1_ASM1174v1_genomic", "GCF_000331065.1_ASM33106v1_genomic", 1),  # complete
        ("GCF_000011745.1_ASM1174v1_genomic", "GCF_009827135.1_ASM982713v1_genomic", 1),  # 83%
        ("gtdbtk_genome_2", "gtdbtk_genome_3", 1),  # bins, at the species line
        ("IMG_2513237261", "GCF_001457655.1", 0.4),  # part of a draft, 91%
    ],
)
def test_real_pairs_agree_with_blast(a, b, share, tmp_path):
    peer("python", "ani")
    a, b = (
        ani_peers.plain_copy(shared_data("genomes", f"{name}.fna.gz"), tmp_path) for name in (a, b)
    )
    if share < 1:
        write_genome(a, partial(np.random.default_rng(1), ani_peers.contigs_of(a), share))
    truth = ani_peers.pyorthoani(a, b)
    assert ani_of_files(a, b).ani == pytest.approx(truth, abs=0.15 if truth > 90 else 0.5)


def test_species_calls_beat_the_estimators(tmp_path):
    peer("python", "ani"), peer("fastANI"), peer("mash")
    rng = np.random.default_rng(4)
    ancestor = write_genome(tmp_path / "ancestor.fna", [GENOME])
    pairs = [
        (ancestor, write_genome(tmp_path / f"{share}.fna", relative(rng, GENOME, share)))
        for share in (0.044, 0.0455, 0.047, 0.0505, 0.052, 0.054)
    ]
    pairs.append(
        tuple(
            ani_peers.plain_copy(shared_data("genomes", f"gtdbtk_genome_{n}.fna.gz"), tmp_path)
            for n in (2, 3)
        )
    )
    wrong = ani_peers.wrong_calls(pairs, [ani_peers.pyorthoani(*pair) for pair in pairs])
    assert wrong.pop("genomill") == 0
    assert min(wrong.values()) > 0, wrong
