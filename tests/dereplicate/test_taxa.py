"""What lineages change: filters, packs and the indirect strategy."""

import numpy as np
import pytest

from genomill.dereplicate import matrix
from genomill.errors import GenomillError
from tests.in_process import dereplicated, representatives_by_genome, write_families

PHYLA = ["Aa", "Aa", "Bb", "Bb", "Cc", ""]


@pytest.fixture
def sheet(tmp_path):
    """Six families of four. The first has strayed into a second phylum."""
    lines = ["name\tpath\tlineage"]
    for number, path in enumerate(
        write_families(tmp_path / "in", [4] * 6, divergence=(0.001, 0.01))
    ):
        phylum = "Cc" if number == 3 else PHYLA[number // 4]
        lineage = f"d__Bacteria;p__{phylum};g__G{number // 4}" if phylum else ""
        lines.append(f"{path.stem}\t{path}\t{lineage}")
    (tmp_path / "sheet.tsv").write_text("\n".join(lines))
    return {"sheet": str(tmp_path / "sheet.tsv")}


def test_taxa_filter_a_run(sheet, tmp_path):
    result = dereplicated(tmp_path, [], sheet, taxa=["aa", "Bb"], exclude_taxa="g__G1")
    assert {genome.name[:9] for genome in result.ranked} == {"family001", "family003", "family004"}
    reasons = [row.reason for row in result.excluded]
    assert {reason: reasons.count(reason) for reason in reasons} == {
        "not of the chosen taxa": 5,
        "of an excluded taxon": 4,
        "has no lineage": 4,
    }


def test_taxonomic_packs_bring_relatives_together(sheet, tmp_path):
    run = {"preset": "tqmd", "pack_size": 4, "max_rounds": 1}
    left = {
        packing: len(dereplicated(tmp_path, [], sheet, **run, **packing_key).representatives)
        for packing, packing_key in {"taxonomic": {}, "random": {"packing": "random"}}.items()
    }
    assert left["taxonomic"] <= 11 < 16 <= left["random"]
    plain = [
        dereplicated(tmp_path, [tmp_path / "in"], **run, packing=p) for p in ("taxonomic", "random")
    ]
    assert plain[0].memberships() == plain[1].memberships()


@pytest.mark.parametrize("run", [{"distance": "mash"}, {"preset": "tqmd"}])
def test_the_indirect_strategy_equals_its_separate_runs(run, sheet, tmp_path):
    tight = 0.013 if "distance" in run else 0.24
    ranking = {"ranking": "total_length - n50"}  # a sum of ranks would vary with the company
    split = {"split_by": "phylum", "split_threshold": tight}
    result = dereplicated(tmp_path, [], sheet, **run, **ranking, **split)
    owners = {genome.name: genome.name for genome in result.ranked}
    for phylum in ("Aa", "Bb", "Cc"):
        owners |= representatives_by_genome(
            dereplicated(tmp_path, [], sheet, **run, **ranking, taxa=phylum, threshold=tight)
        )
    pooled = sorted(set(owners.values()))
    final = representatives_by_genome(
        dereplicated(tmp_path, [], sheet, **run, **ranking, include=pooled)
    )
    assert representatives_by_genome(result) == {
        name: final[owner] for name, owner in owners.items()
    }
    rounds = result.clustering.rounds
    assert [(row.round, row.genomes_after) for row in rounds] == [(1, len(pooled)), (2, 6)]
    assert 10 < len(pooled) < 24
    direct = dereplicated(tmp_path, [], sheet, **run, **ranking)
    assert np.array_equal(result.clustering.distances, direct.clustering.distances)
    assert list(result.diversity.mixed.values()) == [{"Aa": 3, "Cc": 1}]


@pytest.mark.parametrize(
    "run",
    [
        {"distance": "mash", "pack_size": 5},
        {"preset": "tqmd", "pack_size": 7},
        {"distance": "igf", "mode": "loose", "split_by": "genus", "pack_size": 9},
    ],
)
def test_a_search_from_one_matrix_gives_the_same(run, sheet, tmp_path, monkeypatch):
    quick = dereplicated(tmp_path, [], sheet, representatives=14, **run)
    monkeypatch.setattr(matrix, "_MOST_GENOMES", 0)
    slow = dereplicated(tmp_path, [], sheet, representatives=14, **run)
    again = dereplicated(tmp_path, [], sheet, threshold=quick.clustering.threshold, **run)
    assert quick.memberships() == slow.memberships() == again.memberships()
    assert quick.clustering.rounds == slow.clustering.rounds


def test_a_split_needs_lineages(sheet, tmp_path):
    with pytest.raises(GenomillError, match="no genome's has a class"):
        dereplicated(tmp_path, [], sheet, split_by="class")


def test_a_run_starts_from_anothers_representatives(sheet, project):
    runs = {
        "coarse": {"from_run": "fine", "distance": "mash"},
        "fine": {"distance": "mash", "threshold": 0.013},
    }
    project.configure(genomes=sheet | {"checks": []}, dereplicate=runs)
    project.genomill("run")
    fine = {row["genome"] for row in project.table("dereplicate/fine/representatives.tsv")}
    assert {row["genome"] for row in project.table("dereplicate/coarse/clusters.tsv")} == fine
    assert len(project.table("dereplicate/coarse/representatives.tsv")) == 6 < len(fine) < 24
    project.configure(genomes=sheet, dereplicate={"main": {"from_run": "main"}})
    assert "must name another run" in project.fails("run")
