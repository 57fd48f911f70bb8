import gzip

import pytest

from genomill.genomes.assembly import assembly_metrics
from genomill.io.fasta import read_fasta
from tests.naive import as_sequences, random_dna
from tests.support import read_tsv, run_peer, shared_data

QUAST_NAMES = {
    "contigs_0bp": "# contigs (>= 0 bp)",
    "contigs_1000bp": "# contigs (>= 1000 bp)",
    "total_length_0bp": "Total length (>= 0 bp)",
    "total_length_1000bp": "Total length (>= 1000 bp)",
    "contigs": "# contigs",
    "largest_contig": "Largest contig",
    "total_length": "Total length",
    "gc_percent": "GC (%)",
    "n50": "N50",
    "n75": "N75",
    "l50": "L50",
    "l75": "L75",
    "n_per_100kbp": "# N's per 100 kbp",
}


def assert_as_quast(path, report, **options):
    ours = assembly_metrics(read_fasta(path), **options)
    theirs = {name: float(report[title]) for name, title in QUAST_NAMES.items()}
    assert ours == pytest.approx(theirs, abs=0.00501), path.name


def test_metrics_equal_the_published_ones():
    rows = read_tsv(shared_data("genomes", "expected", "wol_quast.tsv"))
    assert len(rows) > 20
    for row in rows:
        # The table was made without the 500 bp cut-off: its two contig counts are equal.
        assert row["# contigs"] == row["# contigs (>= 0 bp)"]
        assert_as_quast(shared_data("genomes", row["file"]), row, min_contig=1)


def test_metrics_equal_a_live_quast(tmp_path):
    # The cut-offs exactly, equal lengths at the N50, IUPAC codes, and a record without bases.
    lengths = [499, 500, 999, 1000, 0, 3000, 3000, 3000, 501]
    edges = tmp_path / "edges.fa"
    edges.write_text(
        "".join(
            f">c{i}\n{random_dna(i, length, 0.02).replace('NA', 'ry')}\n"
            for i, length in enumerate(lengths)
        )
    )
    draft = tmp_path / "draft.fa"
    draft.write_bytes(gzip.decompress(shared_data("genomes", "IMG_2512047051.fna.gz").read_bytes()))
    options = ["--x-for-Nx", 75, "--no-plots", "--no-html", "--no-icarus", "--threads", 1]
    run_peer("quast.py", *options, "-o", tmp_path / "quast", edges, draft)
    reports = read_tsv(tmp_path / "quast" / "transposed_report.tsv")
    for path, report in zip([edges, draft], reports, strict=True):
        assert_as_quast(path, report)


def test_n50_stops_where_the_sum_reaches_half():
    metrics = assembly_metrics(as_sequences("A" * 2000, "C" * 1000, "G" * 1000))
    assert [metrics[name] for name in ("n50", "l50", "n75", "l75")] == [2000, 1, 1000, 2]
