"""Generated samples of one community, in the shapes that the metagenome benchmarks time."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import harness
from genomill.compute.arrays import Array
from genomill.genomes.simulate import cut, mutate, random_genome, write_genome
from genomill.metagenomes.simulate import shotgun_reads, write_fastq

_READS_AT_A_TIME = 1_000_000


def community(
    rng: np.random.Generator, samples: int, species: int = 60
) -> Iterator[tuple[str, list[Array], Array]]:
    """Each sample's name, the genomes, of 3 Mbp, and their log-normal abundances in it."""
    genomes = [random_genome(rng, 3_000_000, rng.uniform(0.35, 0.65)) for _ in range(species)]
    usual = rng.lognormal(0, 1, species)
    for number in range(samples):
        yield f"sample{number:02}", genomes, usual * rng.lognormal(0, 1, species)


def write_reads(folder: Path, depths: Sequence[int], **kind: float) -> None:
    """A sample for each depth. `kind` is the length and error rate of its reads."""
    rng, piece = np.random.default_rng(1), folder / "piece"
    for number, (name, *sources) in enumerate(community(rng, len(depths))):
        with open(folder / f"{name}.fastq.gz", "wb") as file:
            for rest in range(depths[number], 0, -_READS_AT_A_TIME):
                codes = shotgun_reads(rng, *sources, min(rest, _READS_AT_A_TIME), **kind)
                with open(write_fastq(piece, codes, seed=number), "rb") as written:
                    shutil.copyfileobj(written, file)
    piece.unlink()


def write_assemblies(folder: Path) -> None:
    """Each holds its own strains of the ten commonest species, in wrapped contigs of 5 kb."""
    rng = np.random.default_rng(1)
    for name, genomes, abundances in community(rng, 20):
        strains = [mutate(rng, genomes[species], 0.005) for species in abundances.argsort()[-10:]]
        write_genome(folder / f"{name}.fna.gz", [c for s in strains for c in cut(rng, s, 600)])


SHAPES: dict[str, Callable[[Path], None]] = {
    "shallow": partial(write_reads, depths=[25_000] * 200),
    "long-reads": partial(write_reads, depths=[10_000] * 6, length=10_000, error_rate=0.03),
    "one-deep": partial(write_reads, depths=[8_000_000] + [100_000] * 7),
    "contigs": write_assemblies,
}


def community_samples(data: Path, samples: int, reads: int) -> list[Path]:
    generate = partial(write_reads, depths=[reads] * samples)
    return sorted(harness.generated(data / f"reads-{samples}x{reads}", generate).glob("*.gz"))


def shaped_samples(data: Path, shape: str) -> list[Path]:
    return sorted(harness.generated(data / f"reads-{shape}", SHAPES[shape]).glob("*.gz"))


def deep_samples(data: Path, reads: int) -> list[Path]:
    """Eight samples of ten lanes of `reads`, with ten times the species, so as many k-mers differ.

    To spare time, the lanes are drawn from twenty. No sample has a read twice, but two samples
    have about half of their reads in common.
    """

    def write_lanes(folder: Path) -> None:
        rng = np.random.default_rng(1)
        for number, (name, *sources) in enumerate(community(rng, 2, species=600)):
            for lane in range(10):
                codes = shotgun_reads(rng, *sources, reads)
                write_fastq(folder / f"{name}-{lane}.gz", codes, seed=number)

    def link(folder: Path) -> None:
        lanes = sorted(harness.generated(data / f"lanes-{reads}", write_lanes).glob("*.gz"))
        for number in range(8):
            for lane, drawn in enumerate(np.random.default_rng(number).permutation(20)[:10]):
                (folder / f"sample{number}_L00{lane}.fastq.gz").hardlink_to(lanes[drawn])

    return sorted(harness.generated(data / f"reads-8x10x{reads}", link).glob("*.gz"))


def small_samples(data: Path) -> list[Path]:
    """3,000 samples of 200 reads, from genomes so small that any two samples share k-mers."""

    def generate(folder: Path) -> None:
        rng = np.random.default_rng(1)
        for name, genomes, abundances in community(rng, 3000):
            codes = shotgun_reads(rng, [genome[:20_000] for genome in genomes], abundances, 200)
            write_fastq(folder / f"{name}.fastq.gz", codes)

    return sorted(harness.generated(data / "reads-3000x200", generate).glob("*.gz"))


def floods(data: Path, reads: int) -> Path:
    """Samples in which a few k-mers are nearly all: poly-A, and amplicons of 30 related genes."""

    def generate(folder: Path) -> None:
        rng = np.random.default_rng(2)
        gene = random_genome(rng, 150)
        genes = [mutate(rng, gene, 0.1) for _ in range(30)]
        for name, sources in {"poly-a": [0 * gene], "amplicons": genes}.items():
            codes = shotgun_reads(rng, sources, rng.lognormal(0, 2, len(sources)), reads)
            write_fastq(folder / f"{name}.fastq.gz", codes)

    return harness.generated(data / f"floods-{reads}", generate)
