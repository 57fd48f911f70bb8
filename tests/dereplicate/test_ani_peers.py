"""Clusters of real genomes beside those that dRep and skDER published at 99%."""

import csv
from pathlib import Path

from tests.in_process import dereplicated, representatives_by_genome
from tests.support import read_tsv, shared_data


def partition(clusters):
    return {
        frozenset(name for name in clusters if clusters[name] == key) for key in clusters.values()
    }


def ours(tmp_path, published):
    paths = [shared_data("genomes", f"{name}.fna.gz") for name in published]
    return partition(representatives_by_genome(dereplicated(tmp_path, paths, threshold=0.01)))


def test_drep(tmp_path):
    with shared_data("genomes", "expected", "drep_Cdb.csv").open() as file:
        published = {
            Path(row["genome"]).stem: row["secondary_cluster"] for row in csv.DictReader(file)
        }
    del published["Escherichia_coli_Sakai"]  # not among the genomes
    assert ours(tmp_path, published) == partition(published)


def test_skder(tmp_path):
    rows = read_tsv(shared_data("genomes", "expected", "skder_skDER_Clustering.txt"))
    published = {Path(row["genome"]).stem: row["nearest_representative_genome"] for row in rows}
    # skani puts this one at exactly 99.00% from its representative, and OrthoANI at 98.9%.
    published["GCA_000464495.1_TM11_assembly2012_genomic"] = "alone"
    assert ours(tmp_path, published) == partition(published)
