"""`genomill compare` and the workflow, as users run them."""

import json
import shutil

import numpy as np
import pytest

from genomill.io.tsv import write_tsv
from genomill.metagenomes.example import write_example
from genomill.metagenomes.output import figures
from genomill.metagenomes.statistics.ordination import ward_tree
from genomill.nanopore.simulate import simulate_reads, write_fastq
from tests.metagenomes.helpers import compared, write_fasta, write_results
from tests.support import ROOT, read_tsv

HOSTILE = ["</script><script>alert(1)</script>", "=1+1", "a b;c", "../x", "007", "%{x}<b>y"]


def test_the_command_writes_tables_and_the_catalogue(project):
    reads = project.folder / "reads"
    write_fasta(reads / "gut_R1.fa", ["GGGGGC", "AAAAAT"], "read")
    write_fasta(reads / "gut_R2.fa", ["GCCCCC", "ANA"], "read")
    write_fasta(reads / "skin.fa", ["GGGGGG", "TTTTTT"])
    write_fasta(reads / "short.fa", ["ACG"])
    write_fasta(reads / "rare.fa", ["ACGTA"])
    (reads / "empty.fq").touch()
    options = ["-k5", "--min-count=2", "-d", "cosine,Jaccard", "-w", "boolean"]
    output = project.genomill("compare", "reads", *options)
    assert "gut: reads/gut_R1.fa, reads/gut_R2.fa" in output
    assert "Distances are NA for 3 samples" in output

    samples = {row["sample"]: row for row in project.table("metagenomes/samples.tsv")}
    assert project.table("metagenomes/excluded.tsv") == []
    assert list(samples["gut"].values())[1:11] == [
        *("2", "4", "21", "60", "6", "4", "2", "50", "33.33333333", "NA")
    ]
    assert [samples[name]["note"] for name in ("empty", "short", "rare")] == [
        "it has no reads",
        "no read has 5 unambiguous bases in a row",
        "no k-mer occurs 2 times",
    ]
    matrix = (project.results / "metagenomes/jaccard.boolean.tsv").read_text().splitlines()
    assert matrix[:3] == [
        "sample\tempty\tgut\trare\tshort\tskin",
        "empty\tNA\tNA\tNA\tNA\tNA",
        "gut\tNA\t0\tNA\tNA\t0.6666666667",
    ]
    lsmat = (project.results / "metagenomes/cosine.boolean.lsmat").read_text()
    assert lsmat == "\tgut\tskin\ngut\t0\t0.5\nskin\t0.5\t0\n"
    listed = project.genomill("catalog", "samples")
    assert "distinct_kmers" in listed
    assert "reads/gut_R2.fa" in listed
    assert "Comparing" not in project.genomill("compare", "reads", *options)
    assert not list(project.folder.glob("results/.scratch/*"))


def test_grid_jobs_give_the_same_bytes_as_the_main_process(project):
    for name, read in {"a_L001": "ACGGTCA", "a_L002": "TTGACCA", "b": "ACGGTCATTG"}.items():
        write_fasta(project.folder / f"reads/{name}.fa", [read * 6, read * 5])
    section = {"paths": ["reads"], "k": 9, "distances": ["cosine", "jensen-shannon"]}
    project.configure(metagenomes=section)
    project.genomill("run", "--cores=1")
    inline = project.tables()
    project.configure(
        metagenomes=section, store="other", jobs={"inline_seconds": 0, "seconds": 0.005}
    )
    output = project.call("snakemake", "--snakefile", ROOT / "Snakefile", "--cores=2", "--forceall")
    assert all(rule in output for rule in ("count_kmers", "merge_counts", "sweep_partition"))
    assert project.tables() == inline


def test_results_are_targets_and_rules_can_be_forced(project):
    for name, read in {"a": "ACGGTCA", "b": "ACGGTCATTG"}.items():
        write_fasta(project.folder / f"reads/{name}.fa", [read * 6])
    project.configure(metagenomes={"paths": ["reads"]})
    assert {"count_kmers", "sweep_partition"} < set(project.genomill("run", "-n").split())
    project.genomill("run", "results/metagenomes/cosine.logarithmic.nwk")
    assert not (project.results / "metagenomes/report.html").exists()
    project.genomill("run")
    tables, logs = project.tables(), project.folder / "logs"
    for rule, again in (("write_distances", False), ("sweep_partition", True)):
        shutil.rmtree(logs)
        project.genomill("run", "--forcerun", rule)
        assert (logs / "write_distances.log").exists()
        assert ((logs / "sweep_partition").exists(), (logs / "count_kmers").exists()) == (
            again,
            False,
        )
        assert project.tables() == tables


def test_a_barcoded_run_goes_from_nanopore_to_distances(project):
    run = write_fastq(project.folder / "run/reads.fastq.gz", simulate_reads(40, 1, barcodes=3))
    (project.folder / "aliases.csv").write_text("barcode,alias\nbarcode03,liver\n")
    nanopore = {"paths": [str(run)], "sample_sheet": "aliases.csv", "extract": ["bam", "fasta"]}
    project.configure(nanopore=nanopore, metagenomes={"from_nanopore": True})
    assert "with `split: barcode`" in project.fails("run")
    project.configure(nanopore=nanopore | {"split": "barcode"}, metagenomes={"from_nanopore": True})
    project.genomill("run")
    found = {row["sample"]: int(row["bases"]) for row in project.table("metagenomes/samples.tsv")}
    splits = {row["value"]: int(row["bases"]) for row in project.table("nanopore/splits.tsv")}
    names = {"barcode01": "barcode01", "barcode02": "barcode02", "liver": "barcode03"}
    assert found == {name: splits[barcode] for name, barcode in names.items()}


def test_a_cut_file_fails_and_leaves_no_table(project):
    write_example(project.folder)
    cut = project.folder / "reads/gut2.fastq.gz"
    cut.write_bytes(cut.read_bytes()[:-2000])
    assert "reads/gut2.fastq.gz: the compressed file is cut short" in project.fails(
        "compare", "reads"
    )
    assert not project.tables()


def test_the_report_draws_everything_and_names_stay_text(tmp_path, open_report):
    sheet = tmp_path / write_example(tmp_path)["sheet"]
    rows = [
        (name, row["path"], f"<i>{row['site']}", number / 7 if number else None)
        for number, (name, row) in enumerate(zip(HOSTILE, read_tsv(sheet), strict=False))
    ]
    write_tsv(sheet, ("sample", "path", "<u>site", "pH"), rows)
    write_results(tmp_path / "results", compared(tmp_path, sheet=sheet, cutoff=0.99))
    assert "'=1+1" in {row["sample"] for row in read_tsv(tmp_path / "results/samples.tsv")}
    page = open_report(tmp_path / "results/report.html")
    titles = ["Distances", "Principal coordinates", "Similarity network", "Depth", "K-mer spectra"]
    assert page.locator("figure h3").all_text_contents() == titles
    heat_map, _, network, *_ = page.locator("figure").all()
    assert sorted(heat_map.locator(".ytick").all_text_contents()) == sorted(HOSTILE)
    heat_map.locator(".nsewdrag").first.hover(position={"x": 20, "y": 100}, force=True)
    heat_map.locator(".hovertext").wait_for()
    shown = heat_map.locator(".hovertext tspan.line").all_text_contents()
    assert len({*shown} & {*HOSTILE}) == 2
    assert "15 links at a distance of 0.99" in network.inner_text()
    steps = network.locator(".legend2 .legendlines path").all()
    widths = [step.evaluate("path => parseFloat(path.style.strokeWidth)") for step in steps]
    assert widths == sorted(set(widths), reverse=True)
    assert (widths[0], widths[-1]) == (5, 1)
    assert "Pseudo-F" in page.inner_text("main")
    for figure in page.locator("figure").all():
        assert figure.locator(".legend .legendtext").all_text_contents() == ["<i>gut", "<i>skin"]
        figure.locator("select").select_option("pH")
        figure.locator(".legendtext", has_text="missing").wait_for()


@pytest.mark.parametrize("reads", [[[], []], [["A" * 30], []], [["A" * 30], ["A" * 30]]])
def test_the_smallest_comparisons_have_results(tmp_path, reads):
    files = [write_fasta(tmp_path / f"s{n}.fa", some) for n, some in enumerate(reads)]
    write_results(tmp_path / "results", comparison := compared(tmp_path, files))
    first = read_tsv(tmp_path / "results/cosine.logarithmic.tsv")[0]
    assert first["s1"] == ("0" if all(reads) else "NA")
    assert ("A comparison needs two samples with k-mers." in comparison.warnings) != all(reads)


def test_unequal_depth_is_pointed_out(tmp_path):
    files = [write_fasta(tmp_path / f"x{n}.fa", ["ACGGT" * 9] * n) for n in (1, 40)]
    (warning,) = compared(tmp_path, files).warnings
    assert warning.startswith("x40 has 40 times the k-mers of x1.")


def test_a_large_heat_map_shows_means_of_neighbours_in_the_tree():
    side = np.arange(600) % 2
    distances = np.where(side == side[:, None], 0.25, 0.75) * (1 - np.eye(600))
    names = [f"s{number}" for number in range(600)]
    figure = figures.heat_map(
        names, distances, ward_tree(distances), "d", figures.colourings([], 600)
    )
    expected = np.kron([[0.25, 0.75], [0.75, 0.25]], np.ones((100, 100)))
    assert (figure.data[0]["z"] == expected).all()
    assert len(json.dumps(figure.payload())) < 1e6


def test_jaccard_alone_gives_the_distance_of_sets_first(tmp_path):
    a = write_fasta(tmp_path / "a.fa", ["AAA"] * 10 + ["ACC"])
    b = write_fasta(tmp_path / "b.fa", ["AAA"])
    headlines = write_results(tmp_path, compared(tmp_path, [a, b], k=3, distances=["jaccard"]))
    assert headlines[0].startswith("jaccard.boolean: median 0.5;")
    assert read_tsv(tmp_path / "jaccard.boolean.tsv")[0]["b"] == "0.5"
    assert read_tsv(tmp_path / "jaccard.logarithmic.tsv")[0]["b"] == "0.6666666667"
