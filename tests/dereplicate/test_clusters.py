"""Whole dereplications of simulated and real genomes."""

from collections import defaultdict

import numpy as np
import pytest

from genomill.errors import GenomillError
from genomill.genomes.simulate import cut, mutate, random_genome, write_genome
from tests.in_process import dereplicated, representatives_by_genome, write_families
from tests.support import read_tsv, shared_data

RNG = np.random.default_rng(0)
GENOME = random_genome(RNG, 600_000)


def clusters_of(tmp_path, genomes, **run):
    paths = [write_genome(tmp_path / f"{name}.fa", contigs) for name, contigs in genomes.items()]
    return representatives_by_genome(dereplicated(tmp_path, paths, **run))


def test_shuffled_and_reversed_contigs_are_the_same_genome(tmp_path):
    contigs = cut(RNG, GENOME, 40)
    turned = [3 - contig[::-1] if i % 2 else contig for i, contig in enumerate(contigs)][::-1]
    for name, genome in {"plain": contigs, "turned": turned}.items():
        write_genome(tmp_path / "in" / f"{name}.fa", genome)
    result = dereplicated(tmp_path, [tmp_path / "in"])
    assert len(result.clustering.representatives) == 1
    assert result.clustering.distances.tolist() == [0, 0]


@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_a_fragment_joins_but_never_represents_a_whole_draft(share, tmp_path):
    fragment = mutate(RNG, GENOME, 0.03)[: int(share * len(GENOME))]
    clusters = clusters_of(tmp_path, {"draft": cut(RNG, GENOME, 60), "fragment": [fragment]})
    assert clusters == {"draft": "draft", "fragment": "draft"}


def test_two_partial_genomes_join_if_they_share_enough(tmp_path):
    halves = {"left": [GENOME[:400_000]], "right": [mutate(RNG, GENOME, 0.035)[160_000:550_000]]}
    assert set(clusters_of(tmp_path, halves).values()) == {"left"}
    assert len(set(clusters_of(tmp_path, halves, min_shared=0.7).values())) == 2


def test_a_shared_island_does_not_merge_two_species(tmp_path):
    other = np.concatenate([random_genome(RNG, 400_000), GENOME[:150_000]])
    assert len(set(clusters_of(tmp_path, {"a": [GENOME], "b": [other]}).values())) == 2


def test_the_sum_of_ranks_prefers_contiguity_as_the_paper_does(tmp_path):
    genomes = {"draft": cut(RNG, GENOME, 60), "fragment": [GENOME[:500_000]]}
    assert set(clusters_of(tmp_path, genomes, preset="tqmd").values()) == {"fragment"}


def test_presets_draw_their_lines(tmp_path):
    shares = {"twin": 0.002, "strain": 0.02, "cousin": 0.08}
    genomes = {name: [mutate(RNG, GENOME, share)[:-50_000]] for name, share in shares.items()}
    for preset, joined in {"strain": ["twin"], "species": ["twin", "strain"]}.items():
        clusters = clusters_of(tmp_path, {"type": [GENOME], **genomes}, preset=preset)
        assert [name for name in shares if clusters[name] == "type"] == joined


def test_similarity_packing_needs_fewer_rounds_than_random(tmp_path):
    paths = write_families(tmp_path / "in", [4] * 8, divergence=(0.001, 0.01))
    left = {
        packing: len(
            dereplicated(
                tmp_path, paths, closing=False, pack_size=4, packing=packing, max_rounds=1
            ).clustering.representatives
        )
        for packing in ("similarity", "random")
    }
    assert left["similarity"] == 8
    assert left["random"] > 20


def test_lists_select_and_promote(tmp_path):
    folder = tmp_path / "in"
    write_families(folder, [3, 2])
    (folder / "family002_002.fna").rename(folder / "GCF_000005845.2_ASM584v2_genomic.fna")
    worst = [g.name for g in dereplicated(tmp_path, [folder]).ranked if "001_" in g.name][-1]
    (tmp_path / "keep.csv").write_text(f"Genome;why\r\n{worst.upper()}.fna;model\r\ntypo;\r\n")
    result = dereplicated(
        tmp_path, [folder], priority=str(tmp_path / "keep.csv"), exclude="GCF_000005845"
    )
    assert result.ranked[0].name == worst
    assert [row.reason for row in result.excluded] == ["on the exclude list"]
    assert result.warnings == ["Warning: `priority` names no known genome in: typo;"]
    only = dereplicated(tmp_path, [folder], include=[worst, "family002_001"], exclude=worst)
    assert [genome.name for genome in only.ranked] == ["family002_001"]
    with pytest.raises(GenomillError, match="`include` names none"):
        dereplicated(tmp_path, [folder], include="nobody")
    with pytest.raises(GenomillError, match=r"absent\.txt: no such file"):
        dereplicated(tmp_path, [folder], exclude="absent.txt")


def test_real_clusters_keep_genera_apart_whatever_the_packs(tmp_path):
    folder = shared_data("genomes")
    genera = {
        row["file"].removesuffix(".fna.gz"): (row["lineage"].split(";") + [""] * 6)[5]
        for row in read_tsv(folder / "genomes.tsv")
    }
    genera["GCA_000477715.1_Prop_sp_KPL1844_V1_genomic"] = "Cutibacterium"
    result = dereplicated(tmp_path, [folder])
    found = defaultdict(set)
    for genome, representative in representatives_by_genome(result).items():
        found[representative] |= {genera[genome]} - {""}
    assert len(result.ranked) == 148
    assert max(map(len, found.values())) == 1
    for genus in ("Chlamydia", "Cutibacterium", "Escherichia"):  # one species each
        assert list(found.values()).count({genus}) == 1
    in_packs = dereplicated(tmp_path, [folder], pack_size=25, threads=1)
    assert in_packs.memberships() == result.memberships()


def test_a_path_that_is_commented_out_is_not_listed(tmp_path):
    first, second, third = write_families(tmp_path / "in", [3])
    third.rename(third.with_name("#3.fna"))
    (tmp_path / "out.txt").write_text(f"# {first}\n{second}\n#3\n")
    result = dereplicated(tmp_path, [tmp_path / "in"], exclude=str(tmp_path / "out.txt"))
    assert ([genome.name for genome in result.ranked], result.warnings) == ([first.stem], [])


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("name,reference\na,in/b.fa\n", "bc"),
        ("a, b\n", "c"),
        ("in/a.fa,in/b.fa\n", "c"),
        ("a;too short\n", "bc"),
    ],
)
def test_a_list_is_a_first_column_or_a_single_line(text, left, tmp_path):
    for name, path in zip("abc", write_families(tmp_path / "in", [3]), strict=True):
        path.rename(path.with_name(f"{name}.fa"))
    (tmp_path / "out.txt").write_text(text)
    result = dereplicated(tmp_path, [tmp_path / "in"], exclude=str(tmp_path / "out.txt"))
    assert (sorted(genome.name for genome in result.ranked), result.warnings) == (list(left), [])


def test_a_real_bin_joins_its_nearest_representative(tmp_path):
    paths = sorted(shared_data("mags", "genomes").glob("abisko_*"))
    rows = dereplicated(
        tmp_path, paths, {"checks": ["rrna", "markers"]}, threshold=0.01
    ).memberships()
    (row,) = (row for row in rows if row.genome.endswith("S1X.9"))
    assert row.representative.endswith("S3D.12")
    assert 100 * (1 - row.distance) == pytest.approx(99.65, abs=0.1)
