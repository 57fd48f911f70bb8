"""Find a genome's single-copy marker genes, and judge its quality by them."""

from typing import NamedTuple

import numpy as np

from genomill.compute.arrays import Array
from genomill.genomes.checks.copies import Copies, count_copies, families
from genomill.genomes.checks.estimates import (
    References,
    completeness_of,
    contamination_of,
    lineage_of,
)
from genomill.genomes.checks.families import Hits
from genomill.genomes.checks.findings import MarkerFindings, Quality, Suspect, Suspicion
from genomill.genomes.checks.genes import Genes, genes_of, likely_genes
from genomill.genomes.checks.models import MARKERS, RIBOSOMAL, fitted
from genomill.genomes.checks.profiles import once
from genomill.genomes.checks.translation import ANY, TGA_MEANINGS, Proteins, translate
from genomill.io.fasta import Sequences

# The largest bacteria have a marker in 25 genes, or 30 in a Mbp.
_FEWEST_MARKERS, _ENOUGH_MARKERS, _LEAST_SHARE_OF_GENES = 4, 30, 0.035
_MOST_IN_A_EUKARYOTE = 45  # markers in a Mbp
_TRANSFERRED_BITS = 150
_CRUMB = 500  # bases; a shorter contig counts only if it has a marker
_EUKARYOTE_DENSITY, _EUKARYOTE_ARCHAEAL_SHARE = 0.55, 0.12


class FoundMarkers(NamedTuple):
    genetic_code: int
    proteins: Proteins
    hits: Hits
    contigs: Array  # of each hit
    copies: Copies


@once
def references() -> References:
    return References.of(fitted("lineages"))


def find_markers(sequences: Sequences) -> FoundMarkers:
    """Where TGA is no stop, it stands for whichever amino acid fits the markers better."""
    genes = likely_genes(genes_of(sequences), sequences.ends)
    proteins, readings = translate(genes), []
    for code, meaning in TGA_MEANINGS.items() if genes.reads_through_tga else [(11, ANY)]:
        residues = proteins.residues.copy()
        residues[residues == ANY] = meaning
        read = proteins._replace(residues=residues)
        hits = families().search(read)
        contigs = genes.contigs[hits.proteins]
        readings.append(FoundMarkers(code, read, hits, contigs, count_copies(hits, contigs)))
    return max(readings, key=lambda reading: reading.copies.bits.sum())


def universal_families(bits: Array) -> tuple[Array, bool]:
    """For each of MARKERS, its bacterial or archaeal family, or -1; and whether it is an archaeon.

    A weak match to the other domain's family is a paralogue, as Obg is of YchF.
    """
    by_domain = bits[: 2 * len(MARKERS)].reshape(2, -1).copy()
    other = by_domain.sum(axis=1).argmin()
    by_domain[other, by_domain[other] < _TRANSFERRED_BITS] = 0
    best = np.arange(len(MARKERS)) + len(MARKERS) * by_domain.argmax(axis=0)
    return np.where(by_domain.any(axis=0), best, -1), bool(other == 0)


def assess_markers(sequences: Sequences) -> MarkerFindings:
    genetic_code, _, hits, contigs, copies = find_markers(sequences)
    found = copies.bits > 0
    universal = universal_families(copies.bits)[0] >= 0
    findings = MarkerFindings(
        genetic_code=genetic_code,
        found=int(found.sum()),
        duplicated=len(np.unique(hits.families[copies.further])),
        universal=int(universal.sum()),
        ribosomal=int(universal[: len(RIBOSOMAL)].sum()),
        estimate=None,
        note=_why_no_prokaryote(genes_of(sequences), found),
        suspects=[],
    )
    if findings.note:
        return findings
    lengths, lineage = sequences.lengths, lineage_of(copies.bits, references())
    # The crumbs that an assembler leaves say nothing of how the genome itself is cut.
    pieces = lengths[np.union1d(np.flatnonzero(lengths >= _CRUMB), contigs[copies.firsts])]
    completeness = completeness_of(found, lineage, len(pieces), int(pieces.sum()), references())
    contamination, doubles = contamination_of(*copies.places(hits, contigs), lineage, references())
    estimate = Quality._make(round(value, 2) for value in (*completeness, contamination))
    suspects = [Suspect(int(one), int(lengths[one]), Suspicion.MARKERS) for one in doubles]
    return findings._replace(estimate=estimate, suspects=suspects if len(lengths) > 1 else [])


def _why_no_prokaryote(genes: Genes, found: Array) -> str:
    """Empty for a bacterium or archaeon."""
    bases, count = int(genes.known_bases.sum()), int(found.sum())
    if genes.is_dense and count < _MOST_IN_A_EUKARYOTE * bases / 1e6:
        if genes.density < _EUKARYOTE_DENSITY:
            return "likely a eukaryote or organelle: few genes and few markers for its length"
        archaeal = int(found[references().is_archaeal].sum())
        if count >= _ENOUGH_MARKERS and archaeal > _EUKARYOTE_ARCHAEAL_SHARE * count:
            return "likely a eukaryote: archaeal markers, but too few for its length"
    if count < np.clip(_LEAST_SHARE_OF_GENES * len(genes.starts), _FEWEST_MARKERS, _ENOUGH_MARKERS):
        return (
            f"likely a virus, plasmid or fragment: {count} markers in {len(genes.starts):,} genes"
        )
    return ""
