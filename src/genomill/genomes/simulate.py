"""Seeded artificial genomes, for the demo, the tests and the benchmarks."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from isal import igzip

from genomill.compute.arrays import Array
from genomill.io.atomic import write_atomically

_LETTERS = bytes.maketrans(bytes(range(5)), b"ACGTN")


def random_genome(rng: np.random.Generator, length: int, gc: float = 0.5) -> Array:
    """Base codes, 0 to 3."""
    bases = np.repeat(
        np.arange(4, dtype=np.uint8), np.round(500 * np.array([1 - gc, gc, gc, 1 - gc])).astype(int)
    )
    return np.take(bases, rng.integers(0, len(bases), length, np.uint16))


def mutate(rng: np.random.Generator, genome: Array, share: float) -> Array:
    """A copy with exactly this share of its bases substituted."""
    places = rng.choice(len(genome), round(share * len(genome)), replace=False)
    mutant = genome.copy()
    mutant[places] = (mutant[places] + rng.integers(1, 4, len(places))) % 4
    return mutant


def cut(rng: np.random.Generator, genome: Array, contigs: int) -> list[Array]:
    """The genome in this many pieces."""
    return np.split(genome, np.sort(rng.choice(len(genome) - 1, contigs - 1, replace=False)) + 1)


def fasta_bytes(contigs: Sequence[Array], width: int = 80) -> bytes:
    parts = []
    for number, contig in enumerate(contigs, 1):
        text = np.asarray(contig, np.uint8).tobytes().translate(_LETTERS)
        lines = np.full((len(text) // width, width + 1), ord("\n"), np.uint8)
        lines[:, :width] = np.frombuffer(text, np.uint8, len(lines) * width).reshape(-1, width)
        rest = text[len(lines) * width :]
        parts += [b">contig_%d\n" % number, lines.tobytes(), rest + b"\n" if rest else b""]
    return b"".join(parts)


def family_sizes(genomes: int, families: int) -> list[int]:
    """Sizes that fall as 1/rank and add up to `genomes`, none of them 0."""
    weights = np.cumsum(1 / np.arange(1, families + 1))
    extra = np.round((genomes - families) * weights / weights[-1]).astype(int)
    return [1 + int(size) for size in np.diff(extra, prepend=0)]


def simulate_families(
    sizes: Sequence[int],
    length: int,
    seed: int,
    divergence: tuple[float, float] = (0.001, 0.02),
    most_contigs: int = 60,
) -> Iterator[tuple[str, list[Array]]]:
    """Named genomes in unrelated families, each at some `divergence` from its family's ancestor."""
    for family, size in enumerate(sizes, 1):
        rng = np.random.default_rng([seed, family])
        ancestor = random_genome(rng, length, gc=rng.uniform(0.35, 0.65))
        for member in range(1, size + 1):
            genome = mutate(rng, ancestor, rng.uniform(*divergence))
            contigs = cut(rng, genome, int(rng.integers(1, most_contigs + 1)))
            yield f"family{family:03}_{member:03}", contigs


def write_genome(path: Path, contigs: Sequence[Array]) -> Path:
    """Write FASTA, gzipped if the name says so."""
    text = fasta_bytes(contigs)
    return write_atomically(path, igzip.compress(text, mtime=0) if path.suffix == ".gz" else text)
