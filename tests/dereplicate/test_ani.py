from collections import defaultdict

import numpy as np
import pytest

from benchmarks import ani_peers
from benchmarks.relatives import partial, relative
from genomill.ani import aligner
from genomill.ani.estimates import estimate
from genomill.ani.orthoani import SeededGenome, ani_of_files, orthoani
from genomill.ani.sketch_pairs import SketchPairs
from genomill.dereplicate import ani
from genomill.dereplicate.ani import AniEngine
from genomill.dereplicate.engine import blobs_of
from genomill.dereplicate.sketched import MashEngine
from genomill.genomes.simulate import cut, mutate, random_genome, write_genome
from genomill.io import fasta
from genomill.io.fasta import read_fasta
from genomill.kmers import conservation
from genomill.kmers.sketches import CONTIG_END
from tests import naive
from tests.in_process import dereplicated
from tests.support import run_peer, shared_data


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Genomes on both sides of the species line from each other, and a chain across it."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("crowd")
    link = ancestor = random_genome(rng, 200_000)
    genomes = [relative(rng, ancestor, share) for share in np.linspace(0.002, 0.04, 9)]
    genomes += [[link := mutate(rng, link, 0.03)] for _ in range(4)]
    genomes.append(partial(rng, genomes[3], 0.7))
    return [write_genome(folder / f"{number}.fa", one) for number, one in enumerate(genomes)]


@pytest.mark.parametrize("pack_size", [2, 5, 100])
def test_clusters_are_those_of_aligning_every_pair(pack_size, crowd, tmp_path):
    result = dereplicated(tmp_path, crowd, pack_size=pack_size)
    paths = [genome.path for genome in result.ranked]
    genomes = [SeededGenome(read_fasta(path)) for path in paths]
    matrix = np.array([[1 - orthoani(a, b).ani / 100 for b in genomes] for a in genomes])
    representatives = np.unique(naive.greedy(matrix, 0.05))
    nearest = representatives[matrix[:, representatives].argmin(axis=1)]
    assert result.clustering.owners.tolist() == nearest.tolist()
    assert "alignment" in result.methods()
    for rank in np.flatnonzero(result.clustering.aligned):
        assert result.clustering.distances[rank] == matrix[rank][result.clustering.owners[rank]]


def test_aligned_pairs_are_reused(crowd, tmp_path, monkeypatch):
    first = dereplicated(tmp_path, crowd, align="all")
    assert set(first.methods()) == {"alignment", None}
    monkeypatch.delattr(aligner, "_aligned")
    assert dereplicated(tmp_path, crowd, align="all").memberships() == first.memberships()
    assert set(dereplicated(tmp_path, crowd, align="never").methods()) == {"sketch", None}


def test_a_pair_that_was_given_up_is_aligned_when_it_is_needed(crowd, tmp_path):
    a, b = (genome.source for genome in ani_peers.indexed([crowd[0], crowd[8]], tmp_path))
    found = []
    for least in (99, 98, 90, 99):
        with aligner.aligning(tmp_path, 1) as pairs:
            found += pairs.align([(a, b, least)])
    assert [bool(pair.is_ceiling) for pair in found] == [True, True, False, False]
    assert found[3] == ani_of_files(a.path, b.path)


def test_a_genome_that_has_left_memory_is_ruled_out_by_its_sample(tmp_path, monkeypatch):
    rng, read, load = np.random.default_rng(2), [], read_fasta
    ancestor = random_genome(rng, 500_000)
    paths = [
        write_genome(tmp_path / f"{number}.fa", [mutate(rng, ancestor, share)])
        for number, share in enumerate([0.04, 0.04, 0.01, 0.04, 0.04, 0.03])
    ]
    sources = [genome.source for genome in ani_peers.indexed(paths, tmp_path)]
    monkeypatch.setattr(aligner, "KEPT_BASES", 600_000)
    monkeypatch.setattr(fasta, "read_fasta", lambda at, most: read.append(at) or load(at, most))
    with aligner.aligning(tmp_path, 1) as pairs:
        found = [pairs.align([(a, b, 95.5) for b in sources[3:]]) for a in sources[:3]]
    assert [pair.is_ceiling for row in found for pair in row] == [True] * 8 + [False]
    assert [read.count(source.path) for source in sources[3:]] == [1, 1, 2]
    assert found[2][2] == ani_of_files(paths[2], paths[5])


@pytest.mark.parametrize("threads", [1, 3])
def test_distances_are_symmetric(threads, crowd, tmp_path):
    genomes = ani_peers.indexed(crowd * 2, tmp_path)
    for engine in (AniEngine(17, 0.5, "near", tmp_path), MashEngine(17)):
        with engine.compare(genomes, [], 0.05, threads) as pairs:
            matrix = np.array([pairs.measure(row, np.arange(28)).distances for row in range(28)])
        np.testing.assert_array_equal(matrix, matrix.T)
        assert not matrix.diagonal(14).any()


def naive_share(markers, other):
    between, at_ends = [], []
    for contig in np.split(markers, np.flatnonzero(markers == CONTIG_END) + 1):
        if len(places := np.flatnonzero(np.isin(contig[:-1] >> 5, other >> 5))):
            between += np.diff(places).tolist()
            at_ends += [places[0], len(contig) - 2 - places[-1]]
    limit = conservation.LONGEST_GAP
    for _ in range(4):
        gaps = [gap for gap in between if gap <= limit]
        share = len(gaps) / (sum(gaps) + sum(end for end in at_ends if end <= limit) / 2)
        limit = np.clip(int(np.log(conservation.CHANCE) / np.log(1 - share)), 8, 64)
    return share


def naive_flanks(markers, other):
    hashes = [defaultdict(set), defaultdict(set)]
    for seen, sketch in zip(hashes, (markers, other), strict=True):
        for marker in sketch[(sketch != CONTIG_END) & (sketch & 31 > 0)].tolist():
            seen[marker >> 5].add(marker & 31)
    both = hashes[0].keys() & hashes[1].keys()
    return len(both), sum(bool(hashes[0][kmer] & hashes[1][kmer]) for kmer in both)


def naive_correlations(markers, other):
    smaller, larger = sorted((markers, other), key=lambda sketch: len(set(sketch >> 5)))
    lost = ~np.isin(smaller[smaller != CONTIG_END] >> 5, larger >> 5)
    return [np.corrcoef(lost, np.roll(lost, lag))[0, 1] for lag in range(1, 17)]


def test_conservation_equals_a_naive_walk(crowd, tmp_path):
    blobs = blobs_of(ani_peers.indexed(crowd, tmp_path))
    first, *others = (blob.read(np.uint32) for blob in blobs)
    found = SketchPairs(blobs, [], 2).conservation(0, np.arange(1, 14))
    for (flanked, agreeing, conserved, correlations), one in zip(
        zip(*found, strict=True), others, strict=True
    ):
        assert (flanked, agreeing) == naive_flanks(first, one)
        assert conserved == pytest.approx(max(naive_share(first, one), naive_share(one, first)))
        assert correlations == pytest.approx(naive_correlations(first, one))


@pytest.mark.parametrize("rows", [14, 5])
def test_flank_limits_lie_just_beyond_the_walks(rows, crowd, tmp_path):
    blobs = blobs_of(ani_peers.indexed(crowd, tmp_path))
    pairs = SketchPairs(blobs[:rows], blobs[rows:], 2)
    columns = np.arange(pairs.shared.shape[1])
    for row in range(rows):
        exact, (flanked, agreeing) = (
            pairs.conservation(row, columns),
            pairs.flank_limits(row, columns),
        )
        assert ((flanked <= exact.flanked) & (flanked > exact.flanked - 15)).all()
        assert ((agreeing >= exact.agreeing) & (agreeing < exact.agreeing + 15)).all()


def test_the_screen_spares_walks_among_strains_and_changes_nothing(tmp_path, monkeypatch):
    rng = np.random.default_rng(1)
    ancestor = random_genome(rng, 200_000)
    paths = [
        write_genome(tmp_path / f"{number}.fa", [mutate(rng, ancestor, share)])
        for number, share in enumerate(np.linspace(0.001, 0.012, 20))
    ]
    genomes, conservation = ani_peers.indexed(paths, tmp_path), SketchPairs.conservation
    walks, merges = [], []

    def counting(pairs, row, columns):
        walks[-1] += len(columns)
        return conservation(pairs, row, columns)

    monkeypatch.setattr(SketchPairs, "conservation", counting)
    for patience in (1000, 0):
        monkeypatch.setattr(ani, "_WALKS_A_GENOME", patience)
        walks.append(0)
        merges.append([])
        with AniEngine(17, 0.5, "near", tmp_path).compare(genomes, [], 0.005, 1) as pairs:
            for row in range(20):
                columns = pairs.candidates(row, np.arange(row + 1, 20))
                merges[-1] += columns[pairs.measure(row, columns).distances < 0.005].tolist()
    assert merges[0] == merges[1] != []
    assert walks[1] < walks[0] / 2


@pytest.mark.parametrize("contigs", [1, 2000])
@pytest.mark.parametrize("share", [0.003, 0.03])
def test_sketches_estimate_even_divergence_of_a_part(share, contigs, tmp_path):
    rng = np.random.default_rng(1)
    genome = random_genome(rng, 3_000_000)
    part = cut(rng, mutate(rng, genome, share)[:2_000_000], contigs)
    paths = [write_genome(tmp_path / name, one) for name, one in (("a", [genome]), ("b", part))]
    guess = estimate(
        SketchPairs(blobs_of(ani_peers.indexed(paths, tmp_path)), [], 1), 0, np.array([1]), 17
    )
    assert guess.distance == pytest.approx([share], rel=0.1)
    assert guess.low < share < guess.high
    assert guess.precise


def test_margins_hold_on_real_genomes(tmp_path):
    patterns = (
        "Cuti*",
        "abisko*S1*",
        "abisko*S3*",
        "Enterococcus_faecalis*",
        "gtdbtk_genome_[23]*",
    )
    paths = [path for pattern in patterns for path in sorted(shared_data("genomes").glob(pattern))]
    sketches = SketchPairs(blobs_of(ani_peers.indexed(paths, tmp_path)), [], 1)
    related = np.argwhere(np.triu(sketches.containment > 0.1, 1))
    assert len(related) >= 20
    for a, b in related:
        guess = estimate(sketches, a, np.array([b]), 17)
        assert guess.low < 1 - ani_of_files(paths[a], paths[b]).ani / 100 < guess.high


def test_mash_distance_agrees_with_mash(tmp_path):
    paths = sorted(shared_data("genomes").glob("Cutibacterium*"))[:2]
    theirs = float(run_peer("mash", "dist", "-s", 100_000, *paths).split()[2])
    ours = dereplicated(tmp_path, paths, distance="mash").clustering.distances[1]
    assert ours == pytest.approx(theirs, abs=0.001)
