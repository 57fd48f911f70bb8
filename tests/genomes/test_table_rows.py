"""Tables of quality and lineages as other programs leave them, and whose each row is."""

import json
import os
from pathlib import Path

import pytest

from genomill.errors import GenomillError
from genomill.genomes.collection import Collection, Excluded
from genomill.genomes.columns import Genome, Genomes
from genomill.genomes.quality import Given, match_quality
from genomill.genomes.simulate import simulate_families, write_genome
from genomill.genomes.tables.finding import find_lineage_tables, find_quality_tables
from genomill.genomes.tables.formats import read_quality_table
from genomill.genomes.taxonomy.assignment import with_lineages
from genomill.io.discovery import distinct_names
from tests.genomes.support import write
from tests.in_process import dereplicated, prepared, write_families

USABLE = {"completeness", "contamination"}
CHECKM2 = "Name\tCompleteness\tContamination\tCompleteness_Model_Used\tGenome_Size\n"
GTDBTK = "user_genome\tclassification\tclosest_genome_reference\n"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def collection(sizes):
    """A size of None stands for an excluded genome."""
    names = distinct_names(list(sizes), [Path(path).stem for path in sizes])
    rows = list(zip(names, sizes, sizes.values(), strict=True))
    return Collection(
        Genomes.of(
            [
                Genome(name, path, "", {"total_length_0bp": size})
                for name, path, size in rows
                if size
            ]
        ),
        [Excluded(name, path, "too short") for name, path, size in rows if not size],
        {},
    )


def quality(sizes, *places, metric="completeness"):
    """By path."""
    genomes = collection(sizes)
    found = find_quality_tables(places, USABLE)
    tables = [read_quality_table(Path(file.path)) for file in found]
    values = match_quality(tables, genomes, Given(), USABLE).values.get(metric, {})
    return {genome.path: values.get(genome.name) for genome in genomes.genomes}


def table(*rows):
    header = ["name", "completeness", "genome_size"][: len(rows[0])]
    return "".join("\t".join(map(str, row)) + "\n" for row in [header, *rows])


@pytest.mark.parametrize(
    ("name", "text", "side_files", "values"),
    [
        (
            "quality_report.tsv",
            CHECKM2 + "bin_1\t91\t2\tx\t900000\n",
            "diamond_output/DIAMOND_RESULTS.tsv",
            [91, 2],
        ),
        (
            "storage/bin_stats_ext.tsv.gz",
            "bin_1\t{'Genome size': 900000, 'Completeness': 91.0, 'Contamination': 2.0}\n",
            "storage/bin_stats.analyze.tsv storage/marker_gene_stats.tsv bins/a/hmmer.tree.txt",
            [91, 2],
        ),
        (
            "metawrap_50_10_bins.stats",
            "bin\tcompleteness\tcontamination\tGC\tlineage\tN50\tsize\tbinner\n"
            "bin_1\t91\t2.125\t0.308\tBacteria\t6708\t900000\tbinsA\n",
            "metawrap_50_10_bins/bin_1.fa",
            [91, 2.125],
        ),
        (
            "S_DASTool_summary.tsv",
            "bin\tbin_set\tSCG_set\tsize\tbin_score\tSCG_completeness\tSCG_redundancy\n"
            "bin_1\tmetabat\tbacteria\t900000\t0.9\t91\t2\n",
            "S_DASTool_contig2bin.tsv",
            [91, 2],
        ),
        (
            "S.summary",
            "Bin name\tCompleteness\tGenome size\tGC content\nbin_1.fasta\t91.5%\t900000\t39.1\n",
            "",
            [91.5, None],
        ),
        (
            "final_bins_quality_reports.tsv",
            "bin_id\torigin\tname\tcompleteness\tcontamination\tsize\n1\tx\tbin_5\t91\t2\t900000\n",
            "input_bins_quality_reports/input_bins_1.tsv",
            [91, 2],
        ),
        (
            "MAGScoT.refined.out",
            "bin\tuniqueSCGs\tmultipleSCGs\tCompleteness\tContamination\nbin_1\t69\t2\t0.575\t0.02\n",
            "",
            [57.5, 2],
        ),
        (
            "bins_summary.txt",
            "bins\ttotal_length\tpercent_completion\tpercent_redundancy\nbin_1\t900000\t91\t2\n",
            "",
            [91, 2],
        ),
        (
            "bin_summary.tsv",
            "bin\tCompleteness_checkm\tCompleteness_checkm2\tCheckM contamination (%)\n"
            "bin_1.fa\t80\t91\t2\n",
            "",
            [91, 2],
        ),
    ],
    ids=[
        "checkm2",
        "checkm",
        "metawrap",
        "dastool",
        "maxbin",
        "binette",
        "magscot",
        "anvio",
        "mag",
    ],
)
def test_a_programs_folder_gives_its_quality(name, text, side_files, values):
    write(" ".join(f"out/{file}" for file in side_files.split()))
    write({f"out/{name}": text})
    metrics = ("completeness", "contamination")
    assert [
        quality({"bin_1.fa": 900_000}, "out", metric=one)["bin_1.fa"] for one in metrics
    ] == values


def test_ncbi_datasets_report_is_a_quality_table():
    reports = [
        {"accession": "GCF_000000001.1", "checkmInfo": {"completeness": 99.5, "contamination": 1}},
        {"accession": "GCF_000000002.1"},
    ]
    write({"d/assembly_data_report.jsonl": "".join(json.dumps(one) + "\n" for one in reports)})
    write("d/data_summary.tsv")
    sizes = {f"d/GCF_00000000{number}.1_A_genomic.fna": 1e6 for number in (1, 2)}
    assert list(quality(sizes, "d").values()) == [99.5, None]
    assert list(quality(sizes, "d", metric="contamination").values()) == [1, None]


def test_of_one_folders_tables_checkm2_goes_first():
    write({"S/a.tsv": table(("x", 70)), "S/z/quality_report.tsv": CHECKM2 + "x\t91\t2\tm\t\n"})
    assert quality({"x.fa": 1e6}, "S") == {"x.fa": 91}
    assert quality({"x.fa": 1e6}, "S/a.tsv", "S/z") == {"x.fa": 70}


@pytest.mark.parametrize(
    ("genome", "report"),
    [
        ("{}/bins/bin.{}.fa", "qc/../{}/checkm/report.tsv"),
        ("bins/{}/bin.{}.fa", "checkm/{}/report.tsv"),
        ("{}_bins/bin.{}.fa", "checkm/{}_report.tsv"),
        ("all/{}/bin.{}.fa", "all/{}.stats"),
    ],
)
@pytest.mark.parametrize("samples", [("S1", "S10"), ("gut", "gut_b"), ("day_1_2", "day_2_1")])
@pytest.mark.parametrize("kept", [(1, 1), (1, 2)])
def test_a_row_goes_to_the_genome_that_its_table_lies_with(genome, report, samples, kept):
    reports = [os.path.normpath(report.format(sample)) for sample in samples]
    write({reports[0]: table(("bin.1", 51), ("bin.2", 52))})
    write({reports[1]: table(("bin.1", 61), ("bin.2", 62))})
    sizes = {genome.format(*bin): 1e6 for bin in zip(samples, kept, strict=True)}
    for order in (reports, reports[::-1]):
        assert list(quality(sizes, *order).values()) == [50 + kept[0], 60 + kept[1]]


def test_sizes_tell_where_places_do_not():
    write({"1.tsv": table(("bin.1", 51, 900_001), ("bin.2", 52, 700_000))})
    write({"2.tsv": table(("bin.1", 61, 900_000), ("bin.2", 62, 700_001), ("bin.3", 63, 500_000))})
    sizes = {"x/bin.1.fa": 900_000, "y/bin.1.fa": 900_001, "x/bin.2.fa": 700_001}
    sizes["renamed/S2_bin.3.fa"] = 500_000
    assert list(quality(sizes, "*.tsv").values()) == [61, 51, 62, 63]


@pytest.mark.parametrize(
    "text",
    [
        "sample,bin,completeness\nA,bin.1,51\nB,bin.1,61\nC,bin.1,71\n",
        "genome,completeness\n/elsewhere/A/bin.1.fa,51\n/elsewhere/B/bin.1.fa,61\n",
    ],
)
def test_one_table_may_name_each_rows_sample(text):
    write({"all.csv": text})
    assert list(quality({"A/bin.1.fa": 1e6, "B/bin.1.fa": 1e6}, "all.csv").values()) == [51, 61]


def test_a_deleted_bin_may_be_as_long_as_another_samples():
    write({"A/q.tsv": table(("bin.1", 51, 900_000), ("bin.2", 52, 700_000))})
    write({"B/q.tsv": table(("bin.2", 62, 700_000))})
    assert list(quality({"A/bin.1.fa": 900_000, "B/bin.2.fa": 700_000}, ".").values()) == [51, 62]


def test_a_sample_without_a_table_takes_no_other_samples_row():
    write({"A/q.tsv": table(("bin.1", 51, 900_000), ("bin.2", 52, 700_000), ("bin.3", 5, 60_000))})
    sizes = {"A/bin.1.fa": 900_000, "A/bin.3.fa": None}
    sizes |= {"B/bin.1.fa": 910_000, "B/bin.2.fa": 1_700_000, "B/bin.3.fa": 61_000}
    assert list(quality(sizes, "A").values()) == [51, None, None, None]


@pytest.mark.parametrize(
    ("tables", "genomes", "message"),
    [
        ({"q.tsv": table(("bin.1", 51))}, "A/bin.1.fa B/bin.1.fa", "any of A/bin.1, B/bin.1"),
        ({"q.tsv": table(("bin.1", 51), ("bin.1", 61))}, "bin.1.fa", "line 3: a second row"),
        (
            {"A/q.tsv": table(("bin.1", 51)), "B/q.tsv": table(("bin.1", 61))},
            "all/bin.1.fa",
            r"B/q\.tsv, line 2: a second row for bin\.1, with other values than in A/q\.tsv",
        ),
        (
            {"A/q.tsv": table(("bin.1", 51), ("bin.2", 52))},
            "A/bin.1.fa B/bin.2.fa",
            "may be B/bin.2.fa.*another folder",
        ),
        ({"q.tsv": table(("a", 51, 400_000))}, "a.fa", "400,000 bases and the file 1,000,000"),
        ({"q.tsv": table(("a", 9), ("bin_7", 51))}, "a.fa S1_bin.7.fa", "the names differ"),
        ({"q.tsv": table(("a", 9), ("b", 51))}, "a.fa b.contigs.fa", "the names differ"),
        ({"q.tsv": table(("GCA_000000001.1", 51))}, "GCF_000000001.2.fa", "the names differ"),
        ({"q.tsv": table(("a", "NA"))}, "a.fa", "no value for any genome"),
        ({"q.tsv": table(("b", 51))}, "a.fa", "no row is of a genome.*name, completeness"),
        ({"q.tsv": "name\tcomp\tN50\na\t51\t9\n"}, "a.fa", "its columns are name, comp, N50"),
    ],
)
def test_what_cannot_be_settled_stops_the_run(tables, genomes, message):
    write(tables)
    with pytest.raises(GenomillError, match=message):
        quality(dict.fromkeys(genomes.split(), 1e6), *tables)


def test_a_doubt_is_none_if_the_genome_has_its_own_row():
    write({"q.tsv": table(("bin.1", 51)), "A/q.tsv": table(("bin.1", 61))})
    write({"B/q.tsv": table(("bin.1", 71))})
    assert list(quality({"A/bin.1.fa": 1e6, "B/bin.1.fa": 1e6}, ".").values()) == [61, 71]


def test_a_folder_without_a_table_names_what_it_has():
    write("out/depth.tsv")
    with pytest.raises(GenomillError, match=r"no table of .* out/depth\.tsv.*columns id, note"):
        find_quality_tables(["out"], USABLE)


def test_gtdbtks_folders_give_every_form_of_classification():
    forms = {
        "d__Bacteria;p__Bacillota;c__;o__;f__;g__;s__": ("Bacteria", "Bacillota"),
        "Unclassified Bacteria": ("Bacteria", ""),
        "Unclassified Archaea": ("Archaea", ""),
        "Unclassified": ("", ""),
        "N/A": ("", ""),
    }
    for sample, form in enumerate(forms):
        summary = f"S{sample}/gtdbtk/classify/gtdbtk.bac120.summary.tsv"
        write({summary: f"{GTDBTK}bin.1\t{form}\tN/A\n"})
        os.symlink(os.path.abspath(summary), summary.replace("classify/", ""))
        write({summary.replace("summary", "tree.mapping"): "user_genome\tclassification_rule\n"})
    tables = [Path(file.path) for file in find_lineage_tables(["S*/gtdbtk"])]
    assert len(tables) == len(forms)
    genomes = collection({f"S{sample}/bins/bin.1.fa": 1e6 for sample in range(len(forms))})
    found = with_lineages(genomes, tables, None)[0].genomes
    assert [genome.lineage[:2] for genome in found] == list(forms.values())
    with pytest.raises(GenomillError, match="could be any of"):
        with_lineages(collection({"x/bin.1.fa": 1e6, "y/bin.1.fa": 1e6}), tables[:1], None)


@pytest.mark.parametrize(
    "text",
    [
        "Genome ID\tGTDB classification\tMajority vote NCBI classification\n"
        "a\td__Bacteria;p__Bacillota\td__Bacteria;p__Firmicutes\n",
        "bin,lineage,classification\na,Bacteria,d__Bacteria;p__Bacillota\n",
        "user_genome,Domain,Phylum,Genus\na,d__Bacteria,p__Bacillota,g__\n",
        "b\tUnclassified\na\td__Bacteria; p__Bacillota\n",
    ],
)
def test_classifications_as_users_rework_them(text):
    write({"out/t.txt": text})
    tables = [Path(file.path) for file in find_lineage_tables(["out"])]
    assert (
        with_lineages(collection({"a.fa": 1e6}), tables, None)[0].genomes[0].phylum == "Bacillota"
    )


@pytest.mark.parametrize("second", ["bin.2", "bin.1"])
def test_each_sample_has_its_own_bins_and_report(second, project):
    ((_, contigs),) = simulate_families([1], 300_000, 0, most_contigs=1)
    whole = contigs[0]
    half = whole[: len(whole) * 55 // 100]
    write_genome(project.folder / "gutA/bins/bin.1.fa", [half])
    write_genome(project.folder / f"gutB/bins/{second}.fa", [whole])
    deleted = {"bin.1": "bin.2", "bin.2": "bin.1"}[second]
    for sample, rows in {
        "gutA": [("bin.1", 58, len(half)), ("bin.2", 12, 240_000)],
        "gutB": [(deleted, 21.3, 410_000), (second, 98.7, len(whole))],
    }.items():
        folder = project.folder / sample / "checkm2"
        write({f"{folder}/quality_report.tsv": table(*rows)})
        write({f"{folder}/diamond_output/DIAMOND_RESULTS.tsv": "bin.1Ωc_1\tUniRef\t81.2\n" * 3})
    places = [project.folder / "gutA", project.folder / "gutB"]
    tables = {"quality": f"{project.folder}/*/checkm2"}
    result = dereplicated(project.folder, places, tables, min_completeness=75)
    assert [(one.path, one.metrics["completeness"]) for one in result.ranked] == [
        (f"{project.folder}/gutB/bins/{second}.fa", 98.7)
    ]
    assert [row.reason for row in result.excluded] == ["incomplete: 58%; the minimum is 75%"]


def test_each_completeness_names_its_source(tmp_path):
    a, b, c = (path.stem for path in write_families(tmp_path, [3]))
    write({"sheet.csv": f"name,path,completeness\n{a},{a}.fna,70\n"})
    write({"q.tsv": f"{CHECKM2}{a}\t80\t1\tm\t\n{b}\t81\t1\tm\t\n", "own.tsv": table((c, 90))})
    found, _ = prepared(tmp_path, ["."], sheet="sheet.csv", quality=["q.tsv", "own.tsv"])
    assert [
        (one.metrics["completeness"], one.labels["quality_source"]) for one in found.genomes
    ] == [
        (70, "sheet"),
        (81, "CheckM2"),
        (90, "own.tsv"),
    ]
