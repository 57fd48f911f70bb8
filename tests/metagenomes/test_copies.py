from dataclasses import replace

import pytest

from benchmarks.nanopore_data import write_bam
from genomill.config.metagenomes import MetagenomeSettings
from genomill.errors import GenomillError
from genomill.metagenomes.samples import copies
from genomill.metagenomes.samples.study import find_inputs, study_of
from genomill.nanopore.simulate import write_fastq
from tests.nanopore.support import some_reads

READS = some_reads(600)
TRIMMED = [
    replace(read, id=f"{read.id}_1", sequence=read.sequence[9:], quality=read.quality[9:])
    for read in READS[3:]
]


def parts(suffix, stem="FAO1_pass_barcode01_0a1b2c3d_", reads=READS):
    return {f"{stem}{n}{suffix}": reads[200 * n : 200 * n + 200] for n in range(3)}


def counted_files(folder, files):
    for name, reads in files.items():
        path = folder / "barcode01" / name
        write_bam(path, reads, "run") if name.endswith(".bam") else write_fastq(path, reads)
    (sample,) = study_of(find_inputs(MetagenomeSettings(paths=[str(folder)]))).samples
    return {file.path.rpartition("/")[2] for file in sample.files}


@pytest.mark.parametrize(
    "own", [parts(".fastq.gz"), parts(".bam"), parts(".fq", "x_")], ids=["gzip", "bam", "renamed"]
)
@pytest.mark.parametrize(
    "others",
    [
        {"all.bam": READS},
        {"all.fq.gz": TRIMMED},
        {"all.fq.gz": READS, "trimmed.fq.gz": TRIMMED},
        {"../barcode01.fastq.gz": READS},
        {"best.fq": READS[150::9]},
        {"head.fq": READS[:5]},
        {"sorted.bam": READS[::-1]},
        parts(".fq", "trimmed_", TRIMMED),
    ],
    ids=" ".join,
)
def test_copies_are_passed_over(tmp_path, own, others):
    assert counted_files(tmp_path, own | others) == set(own)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.fq": READS[:300], "b.fq": READS[300:], "all.fq": READS}, "all.fq"),
        ({"a.fq": READS[:300], "b.bam": READS[300:]}, "a.fq b.bam"),
        ({"part1.fq": READS[:300], "part2.fq": READS[300:], "part12.fq": READS}, "part12.fq"),
        ({"q10.fq": READS, "q15.fq": READS[1::2]}, "q10.fq"),
        ({"x_0.fq": READS[:150], "x_1.fq": READS[150:300], "all.fq": READS}, "all.fq"),
        (
            {"a.fq": READS, "duplex.fq": [replace(READS[0], id=f"{READS[0].id};{READS[1].id}")]},
            "a.fq duplex.fq",
        ),
    ],
)
def test_every_read_counts_once(tmp_path, files, expected):
    assert counted_files(tmp_path, files) == set(expected.split())


def test_files_that_share_only_some_reads_are_refused(tmp_path):
    with pytest.raises(GenomillError, match=r"b\.fq: 50 of its 250 reads would count twice"):
        counted_files(tmp_path, {"a.fq": READS[:400], "b.fq": READS[350:]})


def test_a_joined_file_with_more_reads_than_its_parts_is_refused(tmp_path):
    with pytest.raises(GenomillError, match=r"all\.fq: 300 of its 600 reads"):
        counted_files(tmp_path, parts(".fq", reads=READS[:300]) | {"all.fq": READS})


def test_the_sequencers_own_files_are_not_opened(tmp_path, monkeypatch):
    monkeypatch.delattr(copies, "_ids")
    other_run = parts(".fastq", "FAO2_pass_barcode01_4e5f6a7b_", some_reads(600, seed=2))
    own = parts(".fastq") | other_run
    assert counted_files(tmp_path, own | parts(".bam", "FAO1_pass_barcode01_1a1b2c3d_")) == set(own)
