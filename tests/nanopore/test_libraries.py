"""No read is dropped or pooled by the order of paths, or for want of a run id."""

import shutil
from dataclasses import replace

import pysam
import pytest

from benchmarks.nanopore_data import MODEL, write_bam
from genomill.errors import GenomillError
from genomill.nanopore.index.libraries import library_names
from genomill.nanopore.readers.read_groups import group_named, groups_of_header
from genomill.nanopore.simulate import write_fast5, write_fastq
from tests.nanopore.support import (
    analysed,
    assert_describes,
    case,
    changed,
    some_reads,
    write_summary,
)

READS = some_reads(30)
RUN = READS[0].run
BETTER = [replace(read, quality=b"?" * len(read.quality)) for read in READS]


def by_run(results):
    return {row["run"]: row for row in results.table("summary.tsv")}


@pytest.mark.parametrize(
    ("fast", "sup", "names"),
    [
        ("fast/reads_{}.fastq", "sup/reads_{}.fastq", ("fast", "sup")),
        ("z/fastq_{status}/a_{}.fastq", "a/fastq_{status}/a_{}.fastq", ("z", "a")),
        ("fast_{status}_{}.fastq", "sup_{status}_{}.fastq.gz", ("fast", "sup")),
        ("fastq_{status}/{}.fastq", "sup/{}.fastq", ("in", "sup")),
    ],
)
def test_two_basecalls_of_one_run_are_reported_apart(tmp_path, fast, sup, names):
    """Each has reads that the other lacks, and they are cut into files differently."""
    calls = READS[:-2], BETTER[3:]
    for pattern, reads, step in zip((fast, sup), calls, (2, 3), strict=True):
        for n in range(step):
            path = pattern.format(n, status="pass" if n else "fail")
            write_fastq(tmp_path / "in" / path, reads[n::step])
    results = analysed(tmp_path, tmp_path / "in", extract="fastq")
    assert len(by_run(results)) == 2
    for name, reads in zip(names, calls, strict=True):
        assert_describes(by_run(results)[f"{RUN}_{name}"], reads)
        extracted = (results.folder / f"{RUN}_{name}/template.fastq").read_bytes()
        assert sorted(extracted.split()) == sorted(b"".join(r.record() for r in reads).split())
    assert "repeat" not in results.said


def test_each_basecall_has_its_own_summary_and_copies_and_shares_the_signal(tmp_path):
    for name, reads, passed in (("fast", READS[1:], "FALSE"), ("sup", BETTER[1:], "TRUE")):
        write_fastq(tmp_path / f"in/{name}/reads.fastq", changed(reads, channel=0))
        write_bam(tmp_path / f"in/{name}/reads.bam", changed(reads[:5], channel=0), RUN)
        columns = {"channel": None, "passes_filtering": lambda _, passed=passed: passed}
        write_summary(tmp_path / f"in/{name}/sequencing_summary.txt", reads, **columns)
    write_fast5(tmp_path / "in/signal.fast5", changed(READS, sequence=b""))
    results = analysed(tmp_path, tmp_path / "in")
    statuses = [(r["run"], r["value"], r["reads"]) for r in results.table("splits.tsv")]
    assert statuses == [(f"{RUN}_fast", "fail", "29"), (f"{RUN}_sup", "pass", "29")]
    channels = str(len({read.channel for read in READS[1:]}))
    runs = [(r["reads"], r["not_basecalled"], r["channels"]) for r in results.table("runs.tsv")]
    assert runs == [("0", "1", "1"), ("29", "0", channels), ("29", "0", channels)]


def test_summaries_that_disagree_take_no_read_from_its_fastq(tmp_path):
    write_summary(tmp_path / "in/a/sequencing_summary.txt", READS)
    write_summary(tmp_path / "in/b/sequencing_summary.txt", BETTER)
    write_fastq(tmp_path / "in/reads.fastq", READS)
    found = by_run(analysed(tmp_path, tmp_path / "in"))
    assert_describes(found[RUN], READS)
    assert found[f"{RUN}_b"]["mean_quality"] == "30"


def test_basecalls_within_one_file_go_by_their_models(tmp_path):
    def records(reads, model):
        lines = (
            (r.id.encode(), RUN.encode(), model.encode(), r.sequence, r.quality) for r in reads
        )
        return b"".join(b"@%s\tRG:Z:%s_%s\n%s\n+\n%s\n" % line for line in lines)

    sup, path = MODEL.replace("hac", "sup"), tmp_path / "both.fastq"
    path.write_bytes(records(READS, MODEL) + records(BETTER, sup))
    results = analysed(tmp_path / "two", path)
    models = {row["run"]: row["basecall_model"] for row in results.table("runs.tsv")}
    assert models == {f"{RUN}_hac_v5.0.0": MODEL, f"{RUN}_sup_v5.0.0": sup}
    assert_describes(by_run(results)[f"{RUN}_sup_v5.0.0"], BETTER)
    path.write_bytes(records(READS, MODEL) + records(BETTER, MODEL))
    with pytest.raises(GenomillError, match=r"both\.fastq: two records .*\(30 such reads\)"):
        analysed(tmp_path / "refused", path)
    results = analysed(tmp_path / "one", path, keep_first=True)
    assert_describes(results.summary(), READS)
    assert "The first record counts for 30 reads" in results.said


def test_a_summary_with_two_basecalls_is_ambiguous_only_if_its_rows_count(tmp_path):
    summary = write_summary(tmp_path / "in/sequencing_summary.txt", READS + BETTER)
    with pytest.raises(GenomillError, match=r"summary\.txt: two records"):
        analysed(tmp_path / "alone", summary)
    write_fastq(tmp_path / "in/reads.fastq", READS + READS)
    assert_describes(analysed(tmp_path, tmp_path / "in").summary(), READS)


def test_libraries_without_a_run_id_go_by_their_files(tmp_path):
    results = analysed(tmp_path, case("400ecoli.bam"), case("RCS-100A.bam"), extract="fastq")
    counts = {"400ecoli": "355", "RCS-100A": "998"}
    assert {run: row["reads"] for run, row in by_run(results).items()} == counts
    assert {row["run"]: row["reads"] for row in results.table("extracted.tsv")} == counts
    assert all(
        (results.folder / run / "positions.tsv").read_text().count("\n") > 50 for run in counts
    )
    assert list(by_run(analysed(tmp_path / "lone", case("RCS-100A.bam")))) == ["unknown"]


def test_the_files_of_one_library_stay_together():
    expected = {
        "/a/fastq_pass/barcode01/x.fastq": "a",
        "/a/fastq_fail/y.fastq.gz": "a",
        "/b/barcode01.fastq": "b",
        "/b/unclassified.fastq": "b",
        "/c/reads_0.fastq": "c/reads",
        "/c/reads_1.fastq": "c/reads",
        "/c/mouse_1.fastq": "mouse_1",
        "/c/mouse_2.fastq": "mouse_2",
        "/d/reads.bam": "d/reads",
        "/d/reads.fq.gz": "d/reads",
    }
    assert library_names(list(expected)) == list(expected.values())


def test_a_merged_bam_keeps_its_runs(tmp_path):
    found = by_run(analysed(tmp_path / "case", case("merged_rg.bam")))
    assert {run: row["reads"] for run, row in found.items()} == {
        "kit14_5khz_e821_PM_LSK114_30kb_20240628": "6"
    }
    other = some_reads(4, seed=2)
    parts = READS[:10], READS[10:], other
    paths = [
        str(write_bam(tmp_path / f"{n}.bam", part, part[0].run)) for n, part in enumerate(parts)
    ]
    pysam.merge(str(tmp_path / "merged.bam"), *paths)
    found = by_run(analysed(tmp_path, tmp_path / "merged.bam"))
    assert {run: row["reads"] for run, row in found.items()} == {RUN: "30", other[0].run: "4"}


def test_only_the_suffixes_of_a_merge_are_taken_off_a_read_group():
    assert group_named(f"{RUN}_{MODEL}_liver-295AD550-5734F8C")[:3] == (RUN, MODEL, "liver")
    assert group_named("liver-20240628").run == "liver-20240628"
    groups = groups_of_header(["ID:1\tSM:a", "ID:1-2F\tSM:a", "ID:1-295AD550\tSM:b"])
    assert [group.run for group in groups.values()] == ["a_1", "a_1", "1-295AD550"]


def test_files_of_reads_that_are_passed_over_are_listed(tmp_path):
    path = write_fastq(tmp_path / "in/a.fastq", READS)
    names = ["b.blow5", "c.fasta.gz", "d.fastq.tmp", "e.tar.gz"]
    for name in [*names, "notes.txt"]:
        shutil.copy(path, tmp_path / "in" / name)
    (named := tmp_path / "named.fasta").write_text(">r\nACGT\n")
    listed = analysed(tmp_path, tmp_path / "in", named).table("excluded.tsv")
    assert [row["path"].rpartition("/")[2] for row in listed] == names
    assert listed[0]["reason"] == "passed over: SLOW5 is not read"
