import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.check_accuracy import (
    FINISHED,
    as_sequences,
    checkm_differences,
    planted_errors,
    quality_of,
)
from genomill.genomes.checks import markers
from genomill.genomes.checks.markers import find_markers
from genomill.genomes.checks.models import MARKERS, RIBOSOMAL, marker_files
from genomill.genomes.checks.rrna import find_rrna
from genomill.genomes.checks.translation import AMINO_ACIDS, six_frames
from genomill.genomes.simulate import fasta_bytes, random_genome, write_genome
from tests.in_process import prepared
from tests.real_genomes import (
    contigs_of,
    genome_path,
    reverse_complement,
)
from tests.support import run_peer, shared_data

COLI, PYOGENES = "GCF_000005845.2_ASM584v2_genomic", "GCA_000006785.2_ASM678v2"
CONTIGS = st.lists(st.lists(st.integers(0, 4), max_size=400), min_size=1, max_size=4)


def markers_of(contigs):
    return find_markers(as_sequences(contigs).codes)


@given(CONTIGS)
@settings(max_examples=40)
def test_any_sequence_is_translated_and_has_nothing(contigs):
    textbook = "FFLLSSSSYY**CC+WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"  # TTT, TTC, ...
    sequences = as_sequences([np.array(contig, np.uint8) for contig in contigs])
    frames = six_frames(sequences.codes).reshape(6, -1)
    for frame in range(3):
        codons = sequences.codes[frame:][: (len(sequences.codes) - frame) // 3 * 3].reshape(-1, 3)
        for row, strand in ((frame, codons), (3 + frame, map(reverse_complement, codons[::-1]))):
            expected = "".join(
                textbook[sum(4 ** (2 - i) * (2, 1, 3, 0)[base] for i, base in enumerate(codon))]
                if max(codon) < 4
                else "X*"[max(codon) - 4]
                for codon in strand
            )
            found = "".join(f"{AMINO_ACIDS}X+*"[code] for code in frames[row])
            assert found.strip("*") == expected.strip("*")
    assert not find_markers(sequences.codes).copies.any()
    assert find_rrna(sequences).genes == []


@pytest.mark.parametrize("gc", [0.25, 0.5, 0.75])
def test_random_sequence_has_no_markers(gc):
    assert quality_of([random_genome(np.random.default_rng(1), 2_000_000, gc)]) == (0, 0)


@pytest.mark.parametrize("name", [PYOGENES, "GCA_000014945.1_ASM1494v1_genomic"])
def test_the_proteins_are_those_of_prodigal_and_hmmsearch(name, tmp_path):
    (tmp_path / "g.fa").write_bytes(fasta_bytes(contigs_of(name)))
    run_peer("prodigal", "-q", "-i", tmp_path / "g.fa", "-a", tmp_path / "p.faa", "-o", "/dev/null")
    records = (record.split("\n", 1) for record in (tmp_path / "p.faa").read_text().split(">")[1:])
    proteins = {head.split()[0]: body.replace("\n", "") for head, body in records}
    found = markers_of(contigs_of(name))
    ends = np.cumsum([profile.length for profile in markers.models().profiles[: len(RIBOSOMAL)]])
    for aligned, file in zip(np.split(found.alignment, ends[:-1]), marker_files(), strict=False):
        hits = run_peer("hmmsearch", "--cpu", 0, "--noali", file, tmp_path / "p.faa")
        # The untrimmed profile of L13 holds S9 as well.
        protein = " ".join(proteins[hit] for hit in re.findall(r"^>> (\S+)", hits, re.M)[:2])
        ours = aligned[aligned > 0].tobytes().decode()
        words = [ours[start : start + 4] for start in range(len(ours) - 3)]
        assert sum(word in protein for word in words) > 0.7 * len(words) > 30


def test_finished_genomes_are_complete_and_clean():
    qualities = np.array([quality_of(contigs_of(name)) for name in FINISHED])
    assert qualities[:, 0].min() > 94
    assert not qualities[:, 1].any()


def test_a_species_own_duplicate_is_no_contamination_but_a_foreign_one_is():
    for name in ("GCA_000027305", "Enterococcus_faecalis_T2"):
        found = markers_of(contigs_of(name)).metrics()
        assert (found["markers_duplicated"], found["marker_contamination"]) == (1, 0)
    (host,), (other,) = contigs_of(PYOGENES), contigs_of(COLI)
    with_serine_ligase = other[920_000:960_000]
    assert quality_of([host, with_serine_ligase]) == (100, pytest.approx(100 / 17))
    assert quality_of([other, with_serine_ligase]) == (100, 0)
    assert quality_of([other, other[936_000:944_000]])[1] > 0  # too short to tell
    assert quality_of([np.tile(host, 2)])[1] == 100


def test_cut_and_mixed_genomes_are_estimated_within_ten_points():
    genomes = [np.concatenate(contigs_of(name)) for name in FINISHED]
    errors = planted_errors(genomes, piece=20_000, trials=8)
    assert (np.abs(errors).mean(axis=0) < 10).all()
    assert (np.abs(np.mean(errors, axis=0)) < 5).all()


def test_the_estimates_follow_checkm():
    differences = checkm_differences(shared_data("genomes"))
    assert len(differences) == 35
    assert (np.abs(differences).mean(axis=0) < (6, 2)).all()


def recoded(genome, new_codon):
    """As if TGA stood for this codon: it does in its genes, and they end in TAA instead."""
    for _ in range(2):
        text = fasta_bytes([genome], len(genome)).split()[1].decode()
        genome = genome.copy()
        for frame in range(3):
            codons = np.array(re.findall("...", text[frame:]))
            stops = np.flatnonzero(np.isin(codons, ["TAA", "TAG", "TGA"]))
            for gap in np.flatnonzero(np.diff(stops) > 130):
                start, end = stops[gap], stops[gap + 1]
                changed = start + np.flatnonzero(codons[start:end] == new_codon)
                for places, codon in ((changed, (3, 2, 0)), (stops[gap : gap + 2], (3, 0, 0))):
                    genome[frame + 3 * places[:, None] + np.arange(3)] = codon
        genome = reverse_complement(genome)
    return genome


@pytest.mark.parametrize(("code", "codon"), [(4, "TGG"), (25, "GGA")])
def test_genomes_that_read_through_tga(code, codon):
    (genome,) = contigs_of(PYOGENES)
    usual, found = markers_of([genome]), markers_of([recoded(genome, codon)])
    assert (usual.genetic_code, found.genetic_code) == (11, code)
    assert found.copies.tolist() == [1] * len(MARKERS)
    assert np.mean(found.alignment == usual.alignment) > 0.98


def test_a_gene_in_two_pieces_is_one_copy():
    (genome,) = contigs_of(COLI)
    completeness, contamination = quality_of(np.split(genome, np.arange(900, len(genome), 900)))
    assert (completeness >= 90, contamination) == (True, 0)
    frameshifted = np.delete(genome, np.arange(0, len(genome), 1501))
    completeness, contamination = quality_of([frameshifted])
    assert (completeness >= 90, contamination) == (True, 0)


def test_strand_and_contig_order_do_not_matter():
    contigs = contigs_of("abisko_73.20110800_S2D.13")
    turned = [reverse_complement(contig) for contig in contigs[::-1]]
    assert markers_of(turned).pack().tolist() == markers_of(contigs).pack().tolist()


def test_a_check_added_later_computes_nothing_else(tmp_path):
    paths = [genome_path(PYOGENES), write_genome(tmp_path / "short.fa", [np.zeros(9, np.uint8)])]
    before = set()
    for checks, new in (([], None), (["markers"], "markers"), (["rrna", "markers"], "rrna")):
        collection, _ = prepared(tmp_path, paths, checks=checks)
        shards = set((tmp_path / "store").rglob("*.h5"))
        assert not new or [shard.parent.name.split("-")[0] for shard in shards - before] == [new]
        before = shards
    metrics = collection.genomes[0].metrics
    assert [metrics[name] for name in ("ssu_count", "completeness", "contamination")] == [6, 100, 0]
