"""Quality tables and proteomes."""

import gzip
import os
from contextlib import suppress
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genomill.errors import GenomillError
from genomill.genomes import proteomes
from genomill.genomes.collection import Collection
from genomill.genomes.columns import Genome, Genomes
from genomill.genomes.names import NameIndex
from genomill.genomes.proteomes import annotation_metrics, count_proteins, match_proteomes
from genomill.genomes.quality import Given, match_quality
from genomill.genomes.tables.formats import read_quality_table
from genomill.io.discovery import InputFile
from tests.in_process import prepared, write_families
from tests.real_genomes import genome_path
from tests.support import shared_data


def quality_in(path, *files):
    genomes = [Genome(file.rpartition(".")[0], file, "", {}) for file in files]
    usable = {"completeness", "contamination", "contam_perc", "added_ali"}
    return match_quality(
        [read_quality_table(path)], Collection(Genomes.of(genomes), [], {}), Given(), usable
    )


@pytest.mark.parametrize(
    ("table", "name", "values", "others"),
    [
        ("checkm/results.tsv", "Enterococcus_faecalis_TX0104", [96.55, 0, 0], 4),
        ("checkm/Chdb.tsv", "Enterococcus_faecalis_T2", [98.28, 0, 0], 4),
        ("checkm/bin_stats_ext.tsv", "Enterococcus_faecalis_TX0104", [96.55, 0], 4),
        ("checkm/output.txt", "SPAdes-MetaBAT2Refined-test_minigut.2", [24.14, 0, 0], 3),
        (
            "checkm/format2_tabs_output.txt",
            "MEGAHIT-MetaBAT2Refined-test_minigut.1_2",
            [17.24, 0, 0],
            3,
        ),
        ("checkm2/v1.0.1sampleB_quality_report.tsv", "sampleB_metabat2_bin.100", [26.79, 0.69], 8),
        (
            "checkm2/v1.0.2_quality_report.tsv",
            "MEGAHIT-MetaBAT2Refined-test_minigut.2",
            [18.33, 0.45],
            3,
        ),
    ],
)
def test_tables_as_the_tools_write_them(table, name, values, others):
    given = quality_in(shared_data("ncbi", table), f"{name}.fna")
    metrics = ("completeness", "contamination", "strain_heterogeneity")
    assert given.values == {
        metric: {name: pytest.approx(value, abs=0.01)}
        for metric, value in zip(metrics, values, strict=False)
    }
    assert len(given.unmatched) == others


def test_gtdbs_metadata_is_a_quality_table():
    path = shared_data("ncbi", "gtdb", "gtdb_bac_metadata.tsv.gz")
    given = quality_in(path, "GCA_002007425.1_ASM200742v1_genomic.fna")
    assert [*given.values["completeness"].values(), *given.values["contamination"].values()] == [
        93.14,
        0.48,
    ]


def test_any_table_is_read_by_its_column_names(tmp_path):
    table = tmp_path / "42.csv"
    table.write_text(
        "Forty-Two\n\n#bank;42.added.ali;Contam perc;N50;note\na.fa;50;1,5;9;x\nB;NA;2;9;y\n"
        "c;1;1;1;z\n"
    )
    given = quality_in(table, "a.fa", "b.fa")
    assert given.values == {"added_ali": {"a": 50}, "contam_perc": {"a": 1.5, "b": 2}}
    assert [row.problem for row in given.unmatched] == ["names no genome"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,completeness\na,0.98\n", "give it in percent"),
        ("name,completeness\na,198\n", "line 2: 198 is not a completeness"),
        ("name,contamination\na,high\n", "line 2: 'high' in column 'contamination'"),
        ("name,completeness\na,90\na.fa,80\n", "line 3: a second row for a"),
        ("bank,added_ali,contam_perc\na,5,#DIV/0!\n", "line 2: '#DIV/0!' in column 'contam_perc'"),
        ("name,note\na,good\n", "its columns are name, note"),
        (f"{'-' * 50}\n Bin Id   Completeness\n{'-' * 50}\n a   90\n", "cut short"),
        ("a\t{'Completeness': open('x')}\n", "line 1: not a row of bin_stats_ext"),
    ],
)
def test_mistakes_in_a_table_are_named(text, message, tmp_path):
    (tmp_path / "q.txt").write_text(text)
    with pytest.raises(GenomillError, match=rf"q\.txt.*{message}"):
        quality_in(tmp_path / "q.txt", "a.fa")


PIECES = [
    "-" * 45,
    "\n",
    "\t",
    "  ",
    "a",
    "{'",
    "}",
    "Completeness",
    "9",
    "nan",
    ",",
    ">",
    '"',
    "[",
]


@given(pieces=st.lists(st.sampled_from(PIECES), max_size=25))
def test_no_table_or_proteome_crashes_its_reader(pieces, tmp_path_factory):
    (path := tmp_path_factory.getbasetemp() / "fuzzed").write_text("".join(pieces))
    with suppress(GenomillError):
        assert all(
            0 <= value <= 100
            for value in quality_in(path, "a.fa").values.get("completeness", {}).values()
        )
    with suppress(GenomillError):
        proteins, uncertain, undescribed = count_proteins(str(path))[1]
        assert uncertain + undescribed <= proteins == ("\n" + path.read_text().strip()).count("\n>")


def test_given_values_go_before_the_estimates(tmp_path):
    names = ["GCF_000011745.1_ASM1174v1_genomic", "GCF_000043285.1_ASM4328v1_genomic"]
    (tmp_path / "first.tsv").write_text("Name\tCompleteness\nGCF_000011745.1\t77\n")
    (tmp_path / "then.tsv").write_text(
        f"Name\tCompleteness\tContamination\n{names[0]}.fna\t66\t3\n"
    )
    tables = [str(tmp_path / name) for name in ("first.tsv", "then.tsv")]
    collection, _ = prepared(tmp_path, map(genome_path, names), quality=tables, checks=["markers"])
    shown = ("completeness", "contamination", "marker_completeness")
    assert [[genome.metrics[name] for name in shown] for genome in collection.genomes] == [
        [77, 3, 100],
        [100, 0, 100],
    ]


def test_certainty_and_completeness_follow_the_paper(tmp_path):
    headers = [
        "WP_1.1 MULTISPECIES: Hypothetical protein [Bacteria]",
        "WP_2.1 enolase [unknown bacterium]",
        "lcl|x_prot_3 [gene=x] [protein=putative kinase] [location=1..9]",
        "sp|P1|ENO Enolase OS=uncharacterized soil OX=1",
        "c_1 # 1 # 1167 # 1 # ID=1_1;partial=10",
        "unknown",
        "WP_3.1 [Escherichia coli]",
        "WP_4.1 improbable-looking protein",
    ]
    (tmp_path / "p.faa").write_bytes(
        "".join(f">{header}\r\nMKV\r\n" for header in headers).encode()
    )
    assert count_proteins(str(tmp_path / "p.faa"))[1] == [8, 2, 3]
    assert list(annotation_metrics(8, 2, 3).values()) == [8, 0.75, 0.625]


def test_real_proteomes(tmp_path):
    names = [
        "GCA_000172155.1_ASM17215v1_genomic",
        "GCF_000005845.2_ASM584v2_genomic",
        "gtdbtk_genome_1",
    ]
    folder = shared_data("genomes", "proteins")
    collection, _ = prepared(tmp_path, map(genome_path, names), proteins=str(folder))
    _, coli, prodigal = (genome.metrics for genome in collection.genomes)
    text = gzip.decompress(
        (folder / "GCF_000005845.2_ASM584v2_protein.faa.gz").read_bytes()
    ).decode()
    headers = [line.lower() for line in text.splitlines() if line.startswith(">")]
    unsure = sum(
        any(word in line for word in ("putative", "uncharacterized", "hypothetical"))
        for line in headers
    )
    assert (coli["proteins"], coli["annotation_completeness"]) == (len(headers), 1)
    assert coli["annotation_certainty"] == pytest.approx(1 - unsure / len(headers), abs=0.003)
    assert (prodigal["annotation_certainty"], prodigal["annotation_completeness"]) == (None, 0)


def test_proteomes_find_their_genomes():
    index = NameIndex([("a.1", "x/a.1.fa"), ("b", "x/b.fa"), ("c", "data/GCF_1/c.fna")])
    files = [
        InputFile(path, 0, 0)
        for path in ("p/a.1.faa.gz", "p/B_protein.faa", "data/GCF_1/protein.faa", "x/d.faa")
    ]
    matched, unmatched = match_proteomes(files, index)
    assert (matched, [row.name for row in unmatched]) == (
        dict(zip(["a.1", "b", "c"], files, strict=False)),
        ["x/d.faa"],
    )
    with pytest.raises(GenomillError, match="both of b"):
        match_proteomes([*files, InputFile("q/b.faa", 0, 0)], index)


def test_a_proteome_is_read_once_and_its_damage_is_named(tmp_path, monkeypatch):
    genomes = write_families(tmp_path, [2])
    (tmp_path / "one.faa").write_text(">p probable kinase\nMKV\n>q enolase\nMSE\n")
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(f"name,path,Proteins\na,{genomes[0].name},one.faa\nb,{genomes[1].name},\n")
    opened, real = [], proteomes.open_input
    monkeypatch.setattr(
        proteomes, "open_input", lambda path: opened.append(os.path.basename(path)) or real(path)
    )
    for _ in range(2):
        collection, _ = prepared(tmp_path, [], sheet=sheet)
        assert [genome.metrics.get("annotation_certainty") for genome in collection.genomes] == [
            0.5,
            None,
        ]
    assert opened == ["one.faa"]
    (tmp_path / "one.faa").write_bytes(genomes[0].read_bytes())
    with pytest.raises(GenomillError, match=r"one\.faa: holds DNA"):
        prepared(tmp_path, [], sheet=sheet)
    assert (
        "proteins"
        not in prepared(tmp_path, [], sheet=sheet, skip_damaged=True)[0].genomes[0].metrics
    )


SCREEN = "{0}\n Bin Id   Completeness\n{0}\n {1}   {2}\n{0}\n"


@pytest.mark.parametrize(
    "text",
    [
        SCREEN.format("-" * 50, "a", 90) + "[INFO] next\n" + SCREEN.format("-" * 50, "b", 80),
        "sample,bin,completeness\ngut,a,90\ngut,b,80\n",
        "Name,Completeness_General,Contamination\na,90,1\nb,80,1\n",
        "Name,Completeness_General,Completeness_Specific,Completeness_Model_Used\n"
        "a,90,40,Gradient Boost (General Model)\nb,70,80,Neural Network (Specific Model)\n",
    ],
)
def test_every_row_gives_its_own_completeness(text, tmp_path):
    (tmp_path / "q.txt").write_text(text)
    given = quality_in(tmp_path / "q.txt", "a.fa", "b.fa")
    assert given.values["completeness"] == {"a": 90, "b": 80}


def test_a_run_reads_a_table_once(tmp_path):
    (genome,) = write_families(tmp_path / "in", [1])
    (table := tmp_path / "quality.tsv").write_text(f"Name\tCompleteness\n{genome.stem}\t91\n")
    reader = "genomill.genomes.description.read_quality_table"
    with mock.patch(reader, wraps=read_quality_table) as read:
        collection, _ = prepared(tmp_path, [genome], quality=[str(table)])
    assert (read.call_count, collection.genomes[0].metrics["completeness"]) == (1, 91)
