"""Whether two genomes merge by default, where sketches alone would be misled."""

import numpy as np
import pytest

from benchmarks import ani_peers
from benchmarks.ani_mosaics import blocks, run_trial, substituted
from benchmarks.relatives import partial
from genomill.ani.orthoani import ani_of_files
from genomill.dereplicate.neighbours import nearest_representatives
from genomill.dereplicate.packs import IndexFile
from genomill.genomes.simulate import cut, mutate, random_genome, write_genome
from genomill.steps.files import load
from tests.in_process import dereplicated
from tests.support import shared_data

GENOME = random_genome(np.random.default_rng(0), 2_000_000)


@pytest.fixture
def measured(tmp_path):
    def measure(a, b, threshold=0.05, **options):
        paths = write_genome(tmp_path / "a", a), write_genome(tmp_path / "b", b)
        return ani_peers.measured(*paths, threshold, **options)

    return measure


def mags(*names):
    return [shared_data("mags", "genomes", f"{name}.fna.gz") for name in names]


def test_the_default_verdict_and_distance_are_those_of_an_alignment(tmp_path):
    trials = [run_trial(seed, GENOME[:1_000_000], tmp_path) for seed in range(150)]
    assert not [trial for trial in trials if trial.has_wrong_verdict or trial.is_too_far_off]
    kinds = [(trial.by_sketch, trial.default < trial.threshold) for trial in trials]
    assert min(map(kinds.count, [(True, True), (True, False), (False, True), (False, False)])) >= 4


@pytest.mark.parametrize("block", [50, 1000, 20_000])
@pytest.mark.parametrize(("share", "threshold"), [(0.32, 0.05), (0.04, 0.005)])
def test_a_mosaic_stays_apart(share, threshold, block, measured):
    rng = np.random.default_rng(1)
    diverged = blocks(rng, len(GENOME), share, block)
    distance, aligned = measured([GENOME], [substituted(rng, GENOME, 0.2 * diverged)], threshold)
    assert aligned
    assert distance == pytest.approx(0.2 * diverged.mean(), rel=0.05)
    assert distance > threshold


@pytest.mark.parametrize("align", ["near", "never"])
@pytest.mark.parametrize(("run", "every"), [(1, 60), (30, 680)])
@pytest.mark.parametrize("share", [0, 0.02])
def test_unknown_bases_in_both_genomes_do_not_part_them(share, run, every, align, measured):
    rng = np.random.default_rng(2)
    pair = [GENOME.copy(), mutate(rng, GENOME, share)]
    for genome in pair:
        genome[blocks(rng, len(genome), run / every, run)] = 4
    distance, _ = measured(pair[:1], pair[1:], 0.05 if share else 0.005, align=align)
    assert distance == pytest.approx(share, abs=0.001 if align == "near" else 0.001 + 1.5 * share)


@pytest.mark.parametrize("completeness", [None, 35])
def test_bins_that_share_what_their_completeness_predicts_merge(completeness, measured):
    rng = np.random.default_rng(3)
    bins = [partial(rng, [genome], 0.35) for genome in (GENOME, mutate(rng, GENOME, 0.005))]
    assert measured(*bins, completeness=completeness)[0] == pytest.approx(0.005, abs=0.0005)


@pytest.mark.parametrize("completeness", [None, 98])
def test_a_chimera_does_not_join_the_species_of_its_lesser_part(completeness, measured):
    rng, (own, foreign) = np.random.default_rng(7), np.split(GENOME, 2)
    chimera = [own, *partial(rng, [mutate(rng, foreign, 0.017)], 0.3)]
    assert np.isnan(measured(chimera, [foreign], completeness=completeness)[0])


def test_bins_that_hold_the_same_contigs_merge(measured):
    rng = np.random.default_rng(4)
    contigs = cut(rng, GENOME, 200)
    assert measured(*([one for one in contigs if rng.random() < 0.4] for _ in range(2)))[0] == 0


def test_a_known_completeness_counts_where_contigs_tell_nothing(measured):
    halves = [GENOME[:1_000_000]], [GENOME[650_000:1_600_000]]
    assert np.isnan(measured(*halves)[0])
    assert measured(*halves, completeness=50)[0] == 0
    assert np.isnan(measured(*halves, completeness=0)[0])  # as for viruses, which have no markers


@pytest.mark.parametrize("contigs", [1, 60])
@pytest.mark.parametrize("integrated", [(False, False), (False, True), (True, True)])
def test_two_species_that_share_a_plasmid_or_prophage_stay_apart(integrated, contigs, measured):
    rng, element, pair = np.random.default_rng(5), GENOME[:300_000], []
    for inside, chromosome in zip(integrated, np.split(GENOME[600_000:], 2), strict=True):
        parts = [np.insert(chromosome, 250_000, element)] if inside else [chromosome, element]
        pair.append(
            [one for part in parts for one in cut(rng, part, 1 + len(part) * contigs // 10**6)]
        )
    assert np.isnan(measured(*pair)[0])


def test_bins_of_two_species_that_share_a_plasmid_stay_apart(measured):
    rng, plasmid = np.random.default_rng(6), GENOME[:100_000]
    pair = [partial(rng, [one, plasmid], 0.6) for one in np.split(GENOME[100_000:], 2)]
    assert np.isnan(measured(*pair, completeness=60)[0])


@pytest.mark.parametrize(
    ("a", "b", "completeness"),
    [
        ("3300009517-bin.23", "3300026286-bin.40", 0),  # CheckM's, of the larger
        ("3300009517-bin.8", "3300026289-bin.35", 32),
        ("3300026286-bin.38", "3300026302-bin.6", 39),
    ],
)
def test_real_partial_bins_merge(a, b, completeness):
    pair = mags(f"ebpr_{a}", f"ebpr_{b}")
    assert ani_of_files(*pair).aligned_of_smaller < 0.5
    for known in (completeness, None):
        assert ani_peers.measured(*pair, 0.05, known)[0] < 0.011


def test_a_real_chimera_has_the_distance_that_blast_gives():
    """A fifth of what CAJKRE01 has in common with the other is from another species, at 80%."""
    distance, aligned = ani_peers.measured(*mags("ebi_CAJKRE01", "ebi_CAJKXJ01"), 0.05)
    assert (distance, aligned) == (pytest.approx(0.061, abs=0.0015), True)


def test_the_report_aligns_representatives_that_sketches_take_for_one_species(tmp_path):
    result = dereplicated(tmp_path, sorted(shared_data("genomes").glob("gtdbtk_genome_[23]*")))
    genomes = load(tmp_path / "results/.work/dereplicate/main/indexes", IndexFile)
    assert nearest_representatives(result, genomes).distances == pytest.approx(
        [0.052] * 2, abs=0.002
    )
