"""Dereplication of collections of other shapes and sizes: python -m benchmarks.shapes [NAME...]."""

from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.dereplicate import command
from benchmarks.genome_sets import LENGTH
from benchmarks.harness import CORES, measure, verdict
from genomill.compute.threads import thread_map
from genomill.genomes.simulate import family_sizes, simulate_families, write_genome

SHAPES: dict[str, dict[str, Any]] = {
    "many-small": {"sizes": family_sizes(5000, 500), "length": 150_000, "most_contigs": 10},
    "few-huge": {"sizes": [10, 5, 5], "length": 14_000_000},
    "one-species": {"sizes": [500], "length": LENGTH},
    "all-different": {"sizes": [1] * 500, "length": LENGTH},
    "fragmented": {"sizes": family_sizes(300, 30), "length": LENGTH, "most_contigs": 3000},
    # Compressed more lightly than the standard collection, or making them would take an hour.
    "1000": {"sizes": family_sizes(1000, 100), "length": LENGTH},
    "10000": {"sizes": family_sizes(10_000, 1000), "length": LENGTH},
}


def generate(shape: dict[str, Any], folder: Path) -> None:
    def write(genome: Any) -> Path:
        return write_genome(folder / f"{genome[0]}.fna.gz", genome[1])

    list(thread_map(write, simulate_families(**shape, seed=5), CORES))


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("names", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--presets", nargs="+", default=["species", "tqmd"])
    parser.set_defaults(repeats=1)
    options = parser.parse_args()
    for preset in options.presets:
        timings = {}
        for name in options.names:
            folder = options.data / f"shape-{name}"
            genomes = harness.generated(folder, partial(generate, SHAPES[name]))
            label = f"{name}, {sum(SHAPES[name]['sizes']):,} genomes, {preset}"
            timings[name] = measure(label, command(genomes, preset), repeats=options.repeats)
        if {"1000", "10000"} <= timings.keys():
            small, large = timings["1000"], timings["10000"]
            growth = large.seconds / 10 / small.seconds
            verdict(f"{preset}, time a genome at 10,000 over that at 1,000", growth, most=1.3)
            verdict(f"{preset}, CPU ms a genome at 10,000", large.cpu_seconds / 10, most=30)


if __name__ == "__main__":
    main()
