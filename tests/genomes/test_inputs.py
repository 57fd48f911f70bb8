"""Finding genome files: in the folders that other programs leave, and by a list."""

import os
from pathlib import Path

import click
import pytest

from genomill.cli.dereplicate import command
from genomill.errors import GenomillError
from genomill.genomes.sheet import read_genome_sheet
from genomill.genomes.simulate import simulate_families, write_genome
from genomill.io.discovery import find_files, find_genome_files
from genomill.io.layouts import side_files_of_genomes
from tests.genomes.support import write
from tests.in_process import prepared


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def paths(files):
    return [file.path for file in files]


@pytest.mark.parametrize(
    ("genomes", "side_files"),
    [
        (
            "ncbi_dataset/data/GCF_1.1/GCF_1.1_A_genomic.fna",
            "ncbi_dataset/data/GCF_1.1/cds_from_genomic.fna ncbi_dataset/data/GCF_1.1/rna.fna",
        ),
        (
            "bins/a.fa",
            "storage/bin_stats.tree.tsv storage/tree/concatenated.fasta bins/a/genes.fna "
            "bins/a/hmmer.analyze.txt",
        ),
        (
            "a.fa",
            "align/gtdbtk.bac120.user_msa.fasta.gz gtdbtk.ar122.msa.fasta "
            "identify/intermediate_results/marker_genes/a/a_protein.fna",
        ),
        (
            "metawrap_50_10_bins/bin.1.fa",
            "metawrap_50_10_bins.stats mine/bin.1.fa mine.stats work_files/binsA/bin.1.fa",
        ),
        (
            "reassembled_bins/bin.1.strict.fa",
            "original_bins/bin.1.fa work_files/reassembled_bins/bin.1.orig.fa",
        ),
        (
            "concoct_bins/bin.0.fa metabat2_bins/bin.1.fa",
            "work_files/assembly.fa concoct_bins/unbinned.fa metabat2_bins/bin.unbinned.fa "
            "metabat2_bins/bin.tooShort.fa metabat2_bins/bin.lowDepth.fa.gz",
        ),
        ("S_DASTool_bins/metabat.8.fa", "S_DASTool_bins/unbinned.fa S_proteins.faa"),
        ("a/P.fna b/P.fsa", "a/P.fsa a/P.tbl a/P.ffn b/P.tbl"),
        (
            "a.fa",
            "old/dereplicate/x/representatives/a.fa moved/representatives/a.fa moved/clusters.tsv "
            "moved/representatives.tsv moved/representatives.fna.gz moved/supermatrix.fasta "
            "old/genomes/ssu.fasta old/genomes/metrics.tsv old/genomes/excluded.tsv",
        ),
        ("data/a.fa representatives/b.fa rna.fna storage/tree/c.fa work_files/d.fa", ""),
    ],
    ids=[
        "datasets", "checkm", "gtdbtk", "refinement", "reassembly", "binning", "dastool", "prokka",
        "genomill", "only a user's own",
    ],
)  # fmt: skip
@pytest.mark.parametrize("pattern", [".", "*", "**", "**/*.f*[az]"])
def test_a_programs_folder_gives_its_genomes(genomes, side_files, pattern):
    write(f"{genomes} {side_files}")
    found = [path for path in paths(find_genome_files([pattern])) if not path.endswith(".faa")]
    assert found == genomes.split()


def test_a_side_folder_that_is_named_is_searched():
    write("old/dereplicate/x/representatives/a.fa")
    for pattern in ("old/dereplicate/x/representatives", "*/dereplicate/*/representatives/*.fa"):
        assert len(find_genome_files([pattern])) == 1


def test_baktas_hypothetical_proteins_are_no_proteome():
    write("a.faa a.hypotheticals.faa")
    assert paths(find_files(["."], [".faa"], side_files=side_files_of_genomes)) == ["a.faa"]


@pytest.mark.parametrize("pattern", ["g", "g/**", "g/**/*.fa", "g/**/**/*.fa"])
def test_links_that_lead_in_circles_are_passed(pattern):
    write("g/a/1.fa g/b/2.fa outside.fa far/3.fa")
    links = {"g/a/b": "../b", "g/b/a": "../a", "g/up": "..", "g/x": "x", "g/far": "../far"}
    for link, target in (links | {"far/back": "../g"}).items():
        os.symlink(target, link)
    found = {
        os.path.relpath(os.path.realpath(path)) for path in paths(find_genome_files([pattern]))
    }
    assert found == {"g/a/1.fa", "g/b/2.fa", "far/3.fa"}
    assert len(find_genome_files([pattern])) == 3


@pytest.mark.parametrize(
    ("line", "genomes", "tables"),
    [
        ("g --quality A/q.tsv B/q.tsv -c 1", "g", "A/q.tsv B/q.tsv"),
        ("--quality A/q.tsv B/q.tsv g/a.fa g/b.fa", "g/a.fa g/b.fa", "A/q.tsv B/q.tsv"),
        ("--quality A/qc B/qc g", "g", "A/qc B/qc"),
        ("--quality A/qc g", "g", "A/qc"),
        ("A B --quality A B", "A B", "A B"),
        ("g --quality A/q.tsv A", "g A", "A/q.tsv"),
    ],
)
def test_an_option_takes_all_that_the_shell_expanded(line, genomes, tables):
    write("g/a.fa g/b.fa A/q.tsv B/q.tsv A/qc/q.tsv B/qc/q.tsv A/a.fa B/a.fa")
    command.parse_args(context := click.Context(command), line.split())
    assert context.params["paths"] == tuple(genomes.split())
    assert context.params["quality"] == tuple(tables.split())


@pytest.mark.parametrize(
    "text",
    [
        "A/x.fa\nB/x.fa\nc, d.fa\n",
        '# mine\r\nPath\r\n\r\nA/x.fa\r\nB/x.fa,\r\n"c, d.fa"\r\nA/x.fa\r\n',
        "g/A/x.fa\n./g/B/x.fa\ng/c, d.fa",
    ],
)
def test_a_sheet_may_be_a_list_of_paths(text):
    write({"g/A/x.fa": "", "g/B/x.fa": "", "g/c, d.fa": "", "g/list.txt": text})
    sheet = read_genome_sheet(Path("g/list.txt"))
    assert sheet.names == ["A/x", "B/x", "c, d"]
    assert paths(sheet.files) == ["g/A/x.fa", "g/B/x.fa", "g/c, d.fa"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a.fa\nb.fa\n", r"no such file: b\.fa"), ("a.fa\tmine\n", "found no column 'name'")],
)
def test_mistakes_in_a_list_of_paths_are_named(text, message):
    write({"a.fa": "", "list.txt": text})
    with pytest.raises(GenomillError, match=message):
        read_genome_sheet(Path("list.txt"))


def test_a_lone_file_of_several_records_says_so(project):
    families = simulate_families([1, 2], 120_000, 0, most_contigs=1)
    write_genome(project.folder / "all.fna", [contigs[0] for _, contigs in families])
    output = project.genomill("dereplicate", "all.fna", "--no-checks")
    assert "all.fna is the only file, and its 3 records" in output
    assert "--per-sequence" in output
    collection, _ = prepared(project.folder, [project.folder / "all.fna"], max_length=200_000)
    assert "--per-sequence" in collection.excluded[0].reason
