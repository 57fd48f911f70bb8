"""How much of an assembly is worth having: not foreign, not repeated, and not broken by indels."""

import numpy as np

from genomill.compute.arrays import Array, i64, u64
from genomill.compute.jit import kernel
from genomill.genomes.checks.composition import count_words, deviations
from genomill.genomes.checks.findings import ContentFindings, Suspect, Suspicion
from genomill.genomes.checks.genes import Genes, genes_of, reading_of
from genomill.genomes.checks.models import fitted
from genomill.genomes.checks.translation import RESIDUES
from genomill.io.fasta import Sequences

_FEWEST_CODONS = 150  # a contig with fewer, such as one of rRNA genes, is not judged
_MOST_JUDGED = 20_000  # contigs; the longest
# Deviations. Of the pieces of finished genomes, 4% lie above the first and 0.1% above the last.
_UNUSUAL, _UNLIKE, _ALIEN = 3.5, 6, 12
_MIXED_SHARE = 0.07  # if so much is unlike the rest, islands do not explain it
# Beside a chromosome in one piece, so many smaller contigs are taken for plasmids.
_USUAL_REPLICONS, _MOST_REPLICONS, _MOST_IN_MANY_PLASMIDS = 8, 25, 0.1
_SMALL_PLASMIDS = 0.03  # of the assembly
_TWIN_SHARE = 0.25
_LONGEST_WITHOUT_GENES = 10_000  # an rRNA operon has up to 7,000 bp
_GENE_COST = 300  # bases of each gene that do not count, so that a frameshift loses as many
_KEYS, _KEY_CODONS, _MIXER = 4, 9, 0x9E3779B97F4A7C15


def assess_content(sequences: Sequences) -> ContentFindings:
    genes, lengths = genes_of(sequences), sequences.lengths
    coding_bases = np.bincount(genes.contigs, genes.lengths, len(lengths))
    apart = _deviations(genes, coding_bases)
    foreign = {
        Suspicion.CODON_USE: _foreign_contigs(apart, lengths),
        Suspicion.FEW_GENES: _empty_contigs(genes, coding_bases),
    }
    is_foreign = np.any(list(foreign.values()), axis=0)
    repeated = _repeated_genes(genes, lengths)
    at_ends = _end_runs(repeated, genes.lengths, genes.contigs)
    repeated_bases = np.bincount(genes.contigs, genes.lengths * at_ends, len(lengths))
    is_copy = (repeated_bases > 0.9 * coding_bases) & (coding_bases >= 3 * _FEWEST_CODONS)
    suspects = [
        Suspect(int(contig), int(lengths[contig]), reason)
        for reason, flags in (foreign | {Suspicion.REPEAT: is_copy & ~is_foreign}).items()
        for contig in np.flatnonzero(flags)
    ]
    # What may be a large plasmid is not called foreign, but neither does it add length.
    total, is_unlike = max(int(lengths.sum()), 1), apart > _UNLIKE
    is_doubtful = is_foreign | is_unlike & (lengths[is_unlike].sum() > _SMALL_PLASMIDS * total)
    # Nor does a contig of a close relative, many of whose proteins are much like the genome's.
    is_doubtful |= _twinned_contigs(repeated, genes.contigs, lengths)
    counted = ~(repeated | at_ends | is_doubtful[genes.contigs]) & genes.is_dense
    return ContentFindings(
        coding_density=round(genes.density, 4),
        foreign_percent=round(100 * int(lengths[is_foreign].sum()) / total, 2),
        repeated_percent=round(100 * int(repeated_bases[~is_foreign].sum()) / total, 2),
        doubtful_percent=round(100 * int(lengths[is_doubtful & ~is_foreign].sum()) / total, 2),
        intact_length=int(np.maximum(genes.unshared_lengths - _GENE_COST, 0)[counted].sum()),
        suspects=suspects if len(lengths) > 1 else [],
    )


def _deviations(genes: Genes, coding_bases: Array) -> Array:
    """Of each contig's codon use, or 0 where it is not judged."""
    longest = np.argsort(-coding_bases, kind="stable")[:_MOST_JUDGED]
    judged = longest[coding_bases[longest] >= 3 * _FEWEST_CODONS]
    rows, apart = np.full(len(coding_bases), -1), np.zeros(len(coding_bases))
    if len(judged) > 1 and genes.is_dense:
        rows[judged] = np.arange(len(judged))
        words = count_words(genes, rows[genes.contigs], len(judged))
        apart[judged] = deviations(words, fitted("composition")["axes"])
    return apart


def _foreign_contigs(apart: Array, lengths: Array) -> Array:
    is_plausible = lengths[apart > _UNLIKE].sum() <= _MOST_IN_MANY_PLASMIDS * lengths.sum()
    most_replicons = _MOST_REPLICONS if is_plausible else _USUAL_REPLICONS
    if len(lengths) <= most_replicons and 2 * lengths.max(initial=0) > lengths.sum():
        apart = np.where(3 * lengths < lengths.max(), 0, apart)
    is_mixed = lengths[apart > _UNLIKE].sum() > _MIXED_SHARE * lengths.sum()
    return apart > (_UNUSUAL if is_mixed else _ALIEN)


def _empty_contigs(genes: Genes, coding_bases: Array) -> Array:
    """Such as a eukaryotic host's."""
    least = genes.density / 4 * genes.known_bases
    is_long = genes.known_bases > _LONGEST_WITHOUT_GENES
    return np.asarray(genes.is_dense & is_long & (coding_bases < least))


def _twinned_contigs(repeated: Array, contigs: Array, lengths: Array) -> Array:
    """The longest contig's twins are the genome's own, such as transposons, so they set the bar."""
    twins, carried = (np.bincount(contigs, n, len(lengths)) for n in (repeated, None))
    own_share = (twins / np.maximum(carried, 1))[np.argsort(-lengths, kind="stable")[:1]].sum()
    return np.asarray(twins >= np.maximum(max(_TWIN_SHARE, 2 * own_share) * carried, 2))


@kernel
def _repeated_genes(genes: Genes, lengths: Array) -> Array:
    """Whether each has a peptide, of _KEYS at its end, that one on a longer contig has too."""
    order = np.argsort(-lengths[genes.contigs], kind="mergesort")
    repeated, seen = np.zeros(len(order), np.bool_), np.zeros(3 * _KEYS * len(order) + 1, np.uint64)
    for gene in order:
        first, step = reading_of(genes.starts[gene], genes.lengths[gene], genes.strands[gene])
        residues = RESIDUES[genes.strands[gene]]
        for before_end in range(_KEY_CODONS, _KEYS * _KEY_CODONS + 1, _KEY_CODONS):
            key, start = (
                u64(before_end << 32),
                first + step * (genes.lengths[gene] // 3 - before_end),
            )
            for i in range(_KEY_CODONS):
                key = (key + u64(residues[genes.codons[u64(start + step * i)]])) * u64(_MIXER)
            slot = i64((key >> u64(32)) * u64(len(seen)) >> u64(32))
            while seen[slot] and seen[slot] != key:
                slot = (slot + 1) % len(seen)
            repeated[gene] |= seen[slot] == key
            seen[slot] = key
    return repeated


@kernel
def _end_runs(repeated: Array, lengths: Array, contigs: Array) -> Array:
    """The genes at a contig's ends that are mostly repeated: an overlap, unlike a transposon."""
    in_run = np.zeros(len(repeated), np.bool_)
    for step in (1, -1):
        edge = best = score = 0
        for gene in np.arange(len(repeated))[::step]:
            if not 0 <= gene - step < len(contigs) or contigs[gene] != contigs[gene - step]:
                edge, best, score = gene, 0, 0
            score += lengths[gene] if repeated[gene] else -2 * lengths[gene]
            if score > best:
                in_run[min(edge, gene) : max(edge, gene) + 1] = True
                edge, best = gene, score
    return in_run
