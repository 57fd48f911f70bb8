"""Translate a genome's genes into HMMER's codes of the amino acids."""

from typing import NamedTuple

import numpy as np

from genomill.compute.arrays import Array, u64
from genomill.compute.jit import kernel
from genomill.genomes.checks.frames import AS_READ
from genomill.genomes.checks.genes import Genes, reading_of

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
ANY, STOP = 20, 21
# What TGA means in NCBI's genetic codes: 4 is of mycoplasmas, 25 of Gracilibacteria and SR1.
TGA_MEANINGS = {4: AMINO_ACIDS.index("W"), 25: AMINO_ACIDS.index("G")}
_CODE = "KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSSXCWCLFLF"  # AAA, AAC, ...
# For each strand, by the codon of the forward one.
RESIDUES = np.array([f"{AMINO_ACIDS}X*".index(letter) for letter in _CODE], np.uint8)[AS_READ]


class Proteins(NamedTuple):
    residues: Array  # of all, each followed by a STOP. A TGA within a gene is ANY
    starts: Array
    ends: Array


def translate(genes: Genes) -> Proteins:
    lengths = genes.lengths // 3
    ends = np.cumsum(lengths + 1) - 1
    return Proteins(_translate(genes), ends - lengths, ends)


@kernel
def _translate(genes: Genes) -> Array:
    residues, done = np.empty(genes.lengths.sum() // 3 + len(genes.lengths), np.uint8), 0
    for gene, length in enumerate(genes.lengths // 3):
        strand = genes.strands[gene]
        (first, step), table = reading_of(genes.starts[gene], 3 * length, strand), RESIDUES[strand]
        for i in range(length):
            residues[u64(done + i)] = table[genes.codons[u64(first + step * i)]]
        residues[done + length] = STOP
        done += length + 1
    return residues
