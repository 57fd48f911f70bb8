"""Reads and sheets as users really save them."""

import bz2
import codecs
import gzip
import lzma
import textwrap
from itertools import cycle

import numpy as np
import pysam
import pytest

from benchmarks import nanopore_data
from genomill.errors import GenomillError
from genomill.genomes.simulate import random_genome
from genomill.io.compressed import zstd
from tests.metagenomes.helpers import as_text, compared, write_fasta
from tests.nanopore.support import changed, some_reads

READS = as_text(random_genome(np.random.default_rng(0), 1500).reshape(10, 150))


def test_no_way_of_saving_reads_changes_their_counts(tmp_path):
    fastq = "".join(f"@r 1:N:0\n{read}\n+\n{'@' * len(read)}\n" for read in ["", *READS]).encode()
    fasta = "".join(f">a b\n{textwrap.fill(read, 60)}\n" for read in READS).encode()
    files = {
        "plain.fq": fastq,
        "windows.FASTA": codecs.BOM_UTF8 + fasta.replace(b"\n", b"\r\n"),
        "lower.case.fa": fasta.lower(),
        "fasta-inside.fq": fasta,
        "gzip-inside.fq": gzip.compress(fastq[:500]) + gzip.compress(fastq[500:]),
        "007.fq.bz2": bz2.compress(fastq),
        "1.10.fq.xz": lzma.compress(fastq),
        "zstd-inside.fq.gz": zstd.compress(fastq),
    }
    (tmp_path / "in").mkdir()
    for name, content in files.items():
        (tmp_path / "in" / name).write_bytes(content)
    comparison = compared(tmp_path, [tmp_path / "in"], distances=["bray-curtis"])
    assert len(comparison.names) == len(files)
    assert {"007", "1.10", "lower.case"} < set(comparison.names)
    assert {metrics.total_kmers for metrics in comparison.metrics} == {1300}
    assert not comparison.distances["bray-curtis", "logarithmic"].any()


def test_a_sheet_from_excel_names_the_same_samples(tmp_path):
    for name in "abc":
        write_fasta(tmp_path / f"{name}.fa", READS[: ord(name) % 8])
    lines = [
        "Gut study;;",
        ";;",
        "SAMPLE;Path;pH",
        "007;a.fa;6,5",
        "007;b.fa;6,5",
        ";;",
        "x;c.fa;7",
    ]
    (sheet := tmp_path / "sheet.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    comparison = compared(tmp_path, sheet=sheet)
    assert comparison.names == ["007", "x"]
    assert [metrics.reads for metrics in comparison.metrics] == [3, 3]


def test_copies_and_links_are_compared_and_pointed_out(tmp_path):
    original = write_fasta(tmp_path / "in/may/gut.fa", READS)
    write_fasta(tmp_path / "in/june/gut.fa", READS)
    write_fasta(tmp_path / "in/skin.fa", READS[:5])
    (tmp_path / "in/link.fa").symlink_to(original)
    comparison = compared(tmp_path, [tmp_path / "in"])
    assert comparison.names == ["june/gut", "link", "may/gut", "skin"]
    assert comparison.warnings == ["Samples with identical files: june/gut = link = may/gut."]


def write_bam(path, barcodes, references=()):
    header = {"HD": {"VN": "1.6"}, "SQ": [{"SN": name, "LN": 9} for name in references]}
    path.parent.mkdir(parents=True, exist_ok=True)
    with pysam.AlignmentFile(path, "wb", header=header) as file:
        for number, (read, barcode) in enumerate(zip(READS, cycle(barcodes))):
            line = f"r{number}\t4\t*\t0\t0\t*\t*\t0\t0\t{read}\t*\tBC:Z:{barcode}"
            file.write(pysam.AlignedSegment.fromstring(line, file.header))
    return path


def test_unaligned_bam_is_read_and_other_bam_files_are_passed_over(tmp_path):
    write_fasta(tmp_path / "in/text.fa", READS)
    write_bam(tmp_path / "in/text.bam", ["ACGT"])
    write_bam(tmp_path / "in/calls.bam", ["SQK-RBK114_barcode01"])
    aligned = write_bam(tmp_path / "in/host.bam", ["ACGT"], ["chr1"])
    comparison = compared(tmp_path, [tmp_path / "in"], distances=["bray-curtis"])
    assert comparison.names == ["calls", "text"]
    assert not comparison.distances["bray-curtis", "logarithmic"].any()
    assert [note.rpartition("/")[2] for note in comparison.warnings] == ["host.bam.", "text.bam."]
    assert compared(tmp_path, [aligned]).metrics[0].reads == 10


def test_a_second_barcode_is_noticed_deep_in_a_bam_file(tmp_path):
    first, second = (some_reads(2000, seed, median_length=2000) for seed in (1, 2))
    reads = changed(first, barcode="barcode01") + changed(second[:3], barcode="barcode02")
    calls = nanopore_data.write_bam(tmp_path / "calls.bam", reads, "run")
    with pytest.raises(GenomillError, match=r"calls\.bam: holds several barcodes"):
        compared(tmp_path, [calls])


def test_a_bam_file_of_several_barcodes_is_not_taken_for_one_sample(tmp_path):
    calls = write_bam(tmp_path / "calls.bam", ["SQK-RBK114_barcode01", "SQK-RBK114_barcode02"])
    with pytest.raises(GenomillError, match=r"calls\.bam: holds several barcodes"):
        compared(tmp_path, [calls])
