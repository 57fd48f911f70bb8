import numpy as np
import pytest

from benchmarks import ani_peers
from benchmarks.relatives import partial, relative
from genomill.ani import aligner, all_pairs, pair_jobs
from genomill.ani.orthoani import SeededGenome, orthoani
from genomill.ani.screening import screen
from genomill.dereplicate.engine import blobs_of
from genomill.genomes.simulate import mutate, random_genome, write_genome
from genomill.io.fasta import read_fasta
from tests.support import shared_data


def reported(paths, folder, min_ani):
    """The pairs that get an ANI after screening, and those that reach `min_ani` without."""
    genomes = [SeededGenome(read_fasta(path)) for path in paths]
    screened = screen(blobs_of(ani_peers.indexed(paths, folder)), [], min_ani, 1)[["a", "b"]]
    every = [(a, b) for b in range(len(paths)) for a in range(b)]
    return [
        {(a, b) for a, b in pairs if (orthoani(genomes[a], genomes[b], least).ani or 0) >= min_ani}
        for pairs, least in ((screened.tolist(), min_ani), (every, 0))
    ]


@pytest.mark.parametrize("min_ani", [80, 95])
def test_no_simulated_pair_is_lost(min_ani, tmp_path):
    rng = np.random.default_rng(0)
    genome, distance = random_genome(rng, 400_000), 0.97 * (1 - min_ani / 100)
    genomes = [
        [genome],
        [mutate(rng, genome, distance)],
        partial(rng, relative(rng, genome, 0.9 * distance), 0.4),
        [mutate(rng, genome[:50_000], 0.02), random_genome(rng, 300_000)],
        [random_genome(rng, 400_000)],
    ]
    paths = [write_genome(tmp_path / f"{number}.fa", one) for number, one in enumerate(genomes)]
    found, expected = reported(paths, tmp_path, min_ani)
    assert found == expected >= {(0, 1), (0, 2), (0, 3)}


def test_no_real_pair_is_lost(tmp_path):
    """Six Blochmannia, at the floor and on both sides of it."""
    accessions = "000011745", "000043285", "000185985", "000331065", "000973505", "009827135"
    paths = [next(shared_data("genomes").glob(f"GCF_{one}*")) for one in accessions]
    found, expected = reported(paths, tmp_path, 80)
    assert found == expected
    assert 3 <= len(found) < 15


def test_tiles_hold_every_pair_once_and_spare_reading():
    rng = np.random.default_rng(0)
    first, second = np.nonzero(np.triu(rng.random((150, 150)) < 0.9, 1))
    pairs = np.zeros(len(first), pair_jobs.WANTED)
    pairs["a"], pairs["b"] = first, second
    in_order = pairs[pair_jobs._tile_by_tile(pairs, np.full(150, 10.0))][["a", "b"]].tolist()
    assert sorted(in_order) == [*zip(first, second, strict=True)]
    uses = [aligner.Source(str(one), "", 10_000_000) for pair in in_order for one in pair]
    genomes = aligner._KeptGenomes((read := []).append)
    genomes.announce(uses)
    for source in uses:
        genomes.get(source)
    assert 150 < len(read) <= 5 * 150  # a third of them fit in memory


def test_blocks_cover_all_pairs_or_those_with_references(monkeypatch):
    monkeypatch.setattr(all_pairs, "_BLOCK", 3)
    for queries, first_column in ((11, 0), (4, 4)):
        blocks, places = all_pairs._blocks(queries, 11), range(11)
        cells = [(a, b) for rows, columns in blocks for a in places[rows] for b in places[columns]]
        expected = [(a, b) for a in range(queries) for b in range(first_column, 11) if a < b]
        assert sorted((a, b) for a, b in cells if a < b) == expected
