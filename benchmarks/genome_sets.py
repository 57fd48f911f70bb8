"""The genome collections of the benchmarks, generated from a seed."""

import gzip
from collections.abc import Iterable
from pathlib import Path

from benchmarks.harness import CORES, generated
from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.genomes.simulate import family_sizes, fasta_bytes, simulate_families

LENGTH = 3_600_000


def write_genomes(folder: Path, genomes: Iterable[tuple[str, list[Array]]]) -> None:
    def write(genome: tuple[str, list[Array]]) -> None:
        # zlib's default level, as in NCBI's files: inflating is much of the time measured.
        text = gzip.compress(fasta_bytes(genome[1]), 6, mtime=0)
        (folder / f"{genome[0]}.fna.gz").write_bytes(text)

    for _ in thread_map(write, genomes, CORES):
        pass


def standard_collection(data: Path, genomes: int) -> Path:
    """One family in ten genomes, sizes falling as 1/rank, 0.1% to 2% from the ancestor."""
    families = simulate_families(family_sizes(genomes, genomes // 10), LENGTH, seed=2027)
    return generated(data / f"genomes-{genomes}", lambda folder: write_genomes(folder, families))
