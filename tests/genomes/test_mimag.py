"""The RNA genes that MIMAG's high quality demands."""

import re
from collections import Counter

import numpy as np
import pytest

from benchmarks.check_accuracy import as_sequences
from genomill.genomes.checks.large_subunit import has_5s, has_23s
from genomill.genomes.checks.results import mimag_classes
from genomill.genomes.checks.rrna import find_rrna
from genomill.genomes.checks.trna import count_anticodons, trna_types
from genomill.genomes.columns import Genome, Genomes
from genomill.genomes.simulate import fasta_bytes, random_genome
from tests.real_genomes import contigs_of, reverse_complement
from tests.support import run_peer

BLOCHMANNIA, ARCHAEON = "GCF_000011745.1_ASM1174v1_genomic", "GCA_000014945.1_ASM1494v1_genomic"


@pytest.mark.parametrize("name", [BLOCHMANNIA, "GCA_000027305", ARCHAEON])
def test_the_trna_genes_are_aragorns(name, tmp_path):
    (genome,) = contigs_of(name)
    (tmp_path / "g.fa").write_bytes(fasta_bytes([genome]))
    listed = run_peer(
        "aragorn", "-t", "-l", "-w", *["-i130"] * (name == ARCHAEON), tmp_path / "g.fa"
    )
    theirs, ours = Counter(re.findall(r"\(([acgt]{3})\)", listed)), Counter()
    for strand in (genome, reverse_complement(genome)):
        for number, count in enumerate(count_anticodons(np.pad(strand, 200, constant_values=4))):
            ours["".join("acgt"[number >> shift & 3] for shift in (4, 2, 0))] += count
    assert (ours - theirs).total() <= 1
    assert (theirs - ours).total() <= (4 if name == ARCHAEON else 1)  # there, chance folds
    assert trna_types(as_sequences([genome])) >= 19


@pytest.mark.parametrize("gc", [0.3, 0.7])
def test_random_sequence_has_none(gc):
    sequences = as_sequences([random_genome(np.random.default_rng(0), 3_000_000, gc)])
    assert (has_23s(sequences), has_5s(sequences), trna_types(sequences)) == (False, False, 0)


def test_an_operon_counts_as_far_as_a_contig_has_it():
    (genome,) = contigs_of("GCA_000006785.2_ASM678v2")
    ssu = next(gene for gene in find_rrna(as_sequences([genome])).genes if not gene.reverse)
    for length, expected in ((2000, (False, False)), (3300, (True, False)), (4000, (True, True))):
        part = genome[ssu.start : ssu.end + length]
        for sequences in map(as_sequences, ([part], [reverse_complement(part)])):
            assert (has_23s(sequences), has_5s(sequences)) == expected
    archaeon = as_sequences(contigs_of(ARCHAEON))
    assert (has_23s(archaeon), has_5s(archaeon)) == (True, True)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, "high"),
        ({"trna_types": 17}, "near-complete"),
        ({"has_5s": 0}, "near-complete"),
        ({"has_23s": 0}, "near-complete"),
        ({"ssu_count": 0}, "near-complete"),
        ({"completeness": 90}, "medium"),
        ({"contamination": 5}, "medium"),
        ({"completeness": 49}, "low"),
        ({"contamination": 10}, "contaminated"),
        ({"completeness": None}, None),
    ],
)
def test_the_classes(change, expected):
    metrics = {"completeness": 91, "contamination": 4, "trna_types": 18}
    metrics |= {"ssu_count": 1, "has_23s": 1, "has_5s": 1} | change
    assert mimag_classes(Genomes.of([Genome("a", "", "", metrics)]))[0] == expected
