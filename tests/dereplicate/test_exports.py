"""The columns and files that users take to the next tool."""

import gzip
import os
import re

import numpy as np
import pytest

from genomill.config.loading import validate_settings
from genomill.dereplicate.exports import export_representatives
from genomill.dereplicate.tree import itol
from genomill.errors import SettingsError
from genomill.genomes.columns import Genome
from genomill.genomes.simulate import mutate, random_genome, write_genome
from tests.in_process import dereplicated, write_families
from tests.support import read_tsv

RUN = "results/dereplicate/main"


def export(folder):
    result = folder / "results/.work/dereplicate/main/result.json"
    export_representatives(result, folder / RUN / "representatives.tsv", folder / "exported.json")


def test_the_ani_and_the_aligned_fractions_of_a_member(tmp_path):
    rng = np.random.default_rng(1)
    whole = random_genome(rng, 300_000)
    write_genome(tmp_path / "in/whole.fa", [whole])
    write_genome(tmp_path / "in/half.fa", [mutate(rng, whole, 0.03)[:150_000]])
    dereplicated(tmp_path, [tmp_path / "in"], ani=96, align="all")
    first, second = read_tsv(tmp_path / RUN / "clusters.tsv")
    assert (first["ani"], first["aligned_genome"]) == ("100", "NA")
    assert float(second["ani"]) == pytest.approx(97, abs=0.2)
    assert float(second["aligned_genome"]) == pytest.approx(1, abs=0.02)
    assert float(second["aligned_representative"]) == pytest.approx(0.5, abs=0.02)
    assert first["cluster"] == second["cluster"]


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({"ani": 0.95}, "is in percent"),
        ({"min_completeness": 0.9}, "is in percent"),
        ({"ani": 95, "threshold": 0.05}, "not both"),
        ({"ani": 95, "preset": "tqmd"}, "is no ANI"),
    ],
)
def test_an_ani_that_cannot_be_meant(run, message):
    with pytest.raises(SettingsError, match=message):
        validate_settings({"genomes": {"paths": "in"}, "dereplicate": {"main": run}}, "test")


def test_cluster_ids_outlast_new_genomes_and_changes_name_them(tmp_path):
    def ids(paths):
        dereplicated(tmp_path, paths)
        return {row["genome"]: row["cluster"] for row in read_tsv(tmp_path / RUN / "clusters.tsv")}

    paths = write_families(tmp_path / "in", [1, 1, 1])
    before, after = ids(paths[1:]), ids(paths)
    assert before.items() < after.items()
    assert len(set(after.values())) == 3
    changes = read_tsv(tmp_path / RUN / "changes.tsv")
    assert changes == [{"genome": paths[0].stem, "change": "added", "detail": "a new genome"}]


def test_lists_and_one_fasta_file_of_awkward_names(tmp_path):
    names = ["bin (1)", "a~b"]
    for name, path in zip(names, write_families(tmp_path / "in", [1, 1]), strict=True):
        path.with_name(f"{name}.fna").write_text(re.sub(">.*", ">c1 same", path.read_text()))
        path.unlink()
    result = dereplicated(tmp_path, [tmp_path / "in"], export="fasta")
    paths = (tmp_path / RUN / "representatives.txt").read_text().splitlines()
    assert paths == [genome.path for genome in result.representatives]
    batch = [
        line.split("\t") for line in (tmp_path / RUN / "gtdbtk_batch.tsv").read_text().splitlines()
    ]
    assert [path for path, _ in batch] == paths
    assert not set("()[],;= /") & set("".join(name for _, name in batch))

    export(tmp_path)
    records = (
        gzip.decompress((tmp_path / RUN / "representatives.fna.gz").read_bytes()).decode().split()
    )
    contigs = [header[1:] for header in records[::2]]
    assert (
        len(set(contigs))
        == len(contigs)
        == sum(g.metrics["contigs_0bp"] for g in result.ranked)
        > 2
    )
    assert sum(map(len, records[1::2])) == sum(g.metrics["total_length_0bp"] for g in result.ranked)
    bins = [
        line.split("\t")
        for line in (tmp_path / RUN / "representatives.stb").read_text().splitlines()
    ]
    assert bins == [[contig, contig.partition("~")[0]] for contig in contigs]
    assert {genome for _, genome in bins} == {"bin%20%281%29", "a%7Eb"}

    rows = "".join(f"{name}\td__Bacteria;p__Bacillota\n" for _, name in batch)
    (tmp_path / "gtdbtk.bac120.summary.tsv").write_text(f"user_genome\tclassification\n{rows}")
    again = dereplicated(
        tmp_path, [tmp_path / "in"], {"gtdb": str(tmp_path / "gtdbtk.bac120.summary.tsv")}
    )
    assert [genome.phylum for genome in again.ranked] == ["Bacillota"] * 2


def test_links_survive_a_moved_project(tmp_path, monkeypatch):
    (outside,) = write_families(tmp_path / "elsewhere", [1], seed=3)
    write_families((project := tmp_path / "project") / "in", [1])[0].rename(project / "in/own.fna")
    monkeypatch.chdir(project)
    dereplicated(project, ["in", outside], export="link")
    export(project)
    (tmp_path / "deeper").mkdir()
    links = list((project.rename(tmp_path / "deeper/moved") / RUN / "representatives").iterdir())
    assert [os.path.exists(link) for link in links] == [True, True]


def test_itol_files_name_the_leaves_as_the_tree_does(tmp_path):
    leaves = [Genome("a b", "", "", {}, lineage=("Bacteria", "Bacillota")), Genome("c", "", "", {})]
    itol.write_phyla(tmp_path / "phyla", leaves)
    itol.write_members(tmp_path / "members", leaves, [3, 1])
    assert (
        (tmp_path / "phyla")
        .read_text()
        .endswith("LEGEND_LABELS\tBacillota\nDATA\na%20b\t#0072b2\tBacillota\n")
    )
    assert (tmp_path / "members").read_text().startswith("DATASET_SIMPLEBAR\nSEPARATOR TAB\n")
    assert (tmp_path / "members").read_text().endswith("\nDATA\na%20b\t3\nc\t1\n")
