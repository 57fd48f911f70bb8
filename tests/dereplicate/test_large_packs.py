"""Packs beyond `pack_size`, and alignments that a job leaves to others."""

from dataclasses import replace

import numpy as np
import pytest

from genomill.ani import aligner
from genomill.ani.backlog import Backlog
from genomill.dereplicate import large_packs, neighbours, packs
from genomill.dereplicate.greedy import Measurer
from genomill.genomes.simulate import mutate, random_genome, write_genome
from genomill.steps.files import load
from genomill.steps.plans import Plan
from tests import in_process
from tests.in_process import dereplicated, representatives_by_genome, write_families
from tests.support import read_tsv

SMALL = {"min_length": 1000}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Families on both sides of the threshold, with parts of them, among unrelated genomes."""
    rng, folder = np.random.default_rng(3), tmp_path_factory.mktemp("mixed")
    for family, size in enumerate([12, 6, 3, 2] + [1] * 8):
        ancestor = random_genome(rng, int(rng.integers(60_000, 90_000)))
        for member in range(size):
            genome = mutate(rng, ancestor, rng.uniform(0.005, 0.04))[rng.integers(30_000) :]
            write_genome(folder / f"{family}_{member}.fna", [genome])
    return folder


@pytest.mark.parametrize("most_in_a_job", [9, 1000])
@pytest.mark.parametrize(
    "run",
    [{}, {"mode": "loose"}, {"distance": "mash"}, {"representatives": 14, "align": "never"}],
    ids=str,
)
def test_blocks_give_what_all_against_all_gives(run, most_in_a_job, mixed, tmp_path, monkeypatch):
    whole = dereplicated(tmp_path, [mixed], SMALL, **run)
    monkeypatch.setattr(large_packs, "_MOST_GENOMES", most_in_a_job)
    in_blocks = dereplicated(tmp_path, [mixed], SMALL, pack_size=4, **run)
    assert 12 <= len(whole.representatives) < 28
    assert in_blocks.memberships() == whole.memberships()


def test_unrelated_genomes_take_one_round_and_meet_only_their_block(tmp_path, monkeypatch):
    paths, pairs, join = write_families(tmp_path, [1] * 40), [], Measurer.join

    def counted(measurer, pairing, *rest):
        pairs.append(pairing.pairs)
        return join(measurer, pairing, *rest)

    monkeypatch.setattr(Measurer, "join", counted)
    result = dereplicated(tmp_path, paths, SMALL, pack_size=4)
    assert (len(result.representatives), len(result.clustering.rounds)) == (40, 1)
    assert sum(pairs) == 10 * 4**2 // 2


def test_many_references_are_looked_up_and_not_compared_with_each_other(
    mixed, tmp_path, monkeypatch
):
    new = [mixed / f"{name}.fna" for name in ("0_0", "1_0", "1_1", "9_0")]
    section = SMALL | {"references": [str(one) for one in mixed.iterdir() if one not in new]}
    whole, met, join = dereplicated(tmp_path, new, section), set(), Measurer.join

    def noted(measurer, pairing, *rest):
        met.update(pairing.ranks.tolist())
        return join(measurer, pairing, *rest)

    monkeypatch.setattr(Measurer, "join", noted)
    looked_up = dereplicated(tmp_path, new, section, pack_size=4)
    assert looked_up.memberships() == whole.memberships()
    assert {looked_up.ranked[rank].name.split("_")[0] for rank in met} == {"0", "1", "9"}


def test_the_report_finds_the_same_neighbours_among_sifted_references(tmp_path):
    rng = np.random.default_rng(4)
    for number in range(8):
        write_genome(tmp_path / f"old/{number}.fna", [genome := random_genome(rng, 100_000)])
        if number < 3:
            distance = (0.01, 0.08, 0.12)[number]
            write_genome(tmp_path / f"new/n{number}.fna", [mutate(rng, genome, distance)])
    section = SMALL | {"references": str(tmp_path / "old")}
    result = dereplicated(tmp_path, [tmp_path / "new"], section, pack_size=4)
    assert sorted(result.ranked.take(result.clustering.near_references).names) == ["0", "1", "2"]
    genomes = load(tmp_path / "results/.work/dereplicate/main/indexes", packs.IndexFile)
    sifted = neighbours.nearest_representatives(result, genomes)
    assert sorted(result.ranked.take(sifted.nearest).names) == ["1", "2"]
    result.clustering.near_references = None
    np.testing.assert_equal(neighbours.nearest_representatives(result, genomes), sifted)


def test_a_job_leaves_most_alignments_of_a_continuum_to_others(tmp_path, monkeypatch):
    paths = write_families(tmp_path, [24], length=100_000, divergence=(0.02, 0.035))
    alone = dereplicated(tmp_path / "alone", paths, SMALL)

    context_in, joined, own = in_process.context_in, packs.joined, []

    def on_a_cluster(folder, **sections):
        return replace(context_in(folder, **sections, jobs={"seconds": 0.001}), cluster_jobs=50)

    def counting_alignments(*arguments):
        with monkeypatch.context() as patch:
            lacks = aligner.Aligner.lacks

            def align(self, pairs, align=aligner.Aligner.align):
                own[-1] += sum(lacks(self, *pair) for pair in pairs)
                return align(self, pairs)

            patch.setattr(aligner.Aligner, "align", align)
            own.append(0)
            return joined(*arguments)

    monkeypatch.setattr(in_process, "context_in", on_a_cluster)
    monkeypatch.setattr(packs, "joined", counting_alignments)
    spread = dereplicated(tmp_path / "spread", paths, SMALL)
    assert spread.memberships() == alone.memberships()
    plan = load(tmp_path / "spread/results/.work/dereplicate/main/rounds/1/plan.json", Plan)
    assert {job.rule for job in plan.jobs} == {"align_postponed_pairs"}
    assert len(plan.jobs) > 3
    assert 0 < own[0] <= 6


def test_a_job_aligns_its_first_pair_even_beyond_its_share(tmp_path):
    """Or it would try again for ever, since so little is not worth other jobs."""
    a, b = (aligner.Source(letter * 32, "", 10**6) for letter in "ab")
    backlog = Backlog(own_share=1.5 * aligner.SECONDS_PER_MBP)
    with aligner.aligning(tmp_path, 1) as idle:
        assert backlog.postpones(idle, [(a, b, 0), (b, a, 0)]) == [False, True]


@pytest.mark.parametrize("block", [2, 100])
def test_each_representative_is_given_its_nearest_other(block, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    a, lone = random_genome(rng, 400_000), random_genome(rng, 400_000)
    b = mutate(rng, a, 0.07)
    for name, bases in {"a": a, "b": b, "c": mutate(rng, b, 0.1), "lone": lone}.items():
        write_genome(tmp_path / f"in/{name}.fna", [bases])
    result = dereplicated(tmp_path, [tmp_path / "in"])
    monkeypatch.setattr(neighbours, "_BLOCK", block)
    genomes = load(tmp_path / "results/.work/dereplicate/main/indexes", packs.IndexFile)
    sought, *columns = neighbours.nearest_representatives(result, genomes)
    found = {
        result.ranked[rank].name: (result.ranked[other].name, pytest.approx(distance, abs=0.01))
        for rank, other, distance in zip(*columns, strict=True)
    }
    assert (sought, found) == (4, {"a": ("b", 0.07), "b": ("a", 0.07), "c": ("b", 0.1)})


def test_the_workflow_runs_the_jobs_that_align_postponed_pairs(project):
    paths = write_families(project.folder / "in", [12], divergence=(0.015, 0.035))
    project.configure(
        genomes={"paths": ["in"], "checks": []}, dereplicate={"main": {}}, jobs={"seconds": 0.0002}
    )
    project.genomill("run", "--cores", 10)
    assert len(list(project.folder.glob("logs/align_postponed_pairs/main/1.*.benchmark.tsv"))) > 1
    rows = read_tsv(project.results / "dereplicate/main/clusters.tsv")
    alone = representatives_by_genome(dereplicated(project.folder / "alone", paths))
    assert {row["genome"]: row["representative"] for row in rows} == alone
