"""How dereplication grows with a collection: python -m benchmarks.large_collections [PART...]."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import harness, relatives
from benchmarks.ani import galah
from benchmarks.genome_sets import LENGTH
from benchmarks.harness import CORES, GENOMILL, measure, verdict
from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.genomes.simulate import cut, mutate, random_genome, write_genome

_SMALL, _A_FOLDER = 120_000, 10_000
_OPTIONS = ["--no-checks", f"--cores={CORES}"]


def small_genome(number: int) -> Array:
    rng = np.random.default_rng([17, number])
    return random_genome(rng, _SMALL, rng.uniform(0.35, 0.65))


def distinct(data: Path, genomes: int) -> list[Path]:
    """Folders of small genomes that are all unrelated."""

    def generate(first: int, folder: Path) -> None:
        for number in range(first, first + _A_FOLDER):
            write_genome(folder / f"g{number}.fna.gz", [small_genome(number)])

    firsts = range(0, genomes, _A_FOLDER)
    return [harness.generated(data / f"distinct-{at}", partial(generate, at)) for at in firsts]


def mostly_distinct(data: Path, genomes: int = 4000) -> Path:
    """Four in five are of a species of their own. The others are partial, uneven relatives."""

    def species(number: int) -> Iterator[tuple[str, list[Array]]]:
        rng = np.random.default_rng([18, number])
        genome = random_genome(rng, int(LENGTH * rng.uniform(0.4, 1.6)), rng.uniform(0.3, 0.7))
        yield f"s{number}", cut(rng, genome, int(rng.integers(1, 200)))
        for member in range(2 if number % 8 == 0 else 0):
            draft = relatives.relative(rng, genome, rng.uniform(0.002, 0.04))
            yield f"s{number}_{member}", relatives.partial(rng, draft, rng.uniform(0.5, 1))

    def generate(folder: Path) -> None:
        def write(number: int) -> None:
            for name, contigs in species(number):
                write_genome(folder / f"{name}.fna.gz", contigs)

        list(thread_map(write, range(genomes * 4 // 5), CORES))

    return harness.generated(data / f"mostly-distinct-{genomes}", generate)


def beside_peers(data: Path, repeats: int) -> None:
    folder = mostly_distinct(data)
    harness.read_into_cache(folder.glob("*.gz"))
    theirs = measure("galah", galah(folder))
    measure("default settings", [GENOMILL, "dereplicate", folder, f"--cores={CORES}"])
    ours = measure("genomill", [GENOMILL, "dereplicate", folder, *_OPTIONS], repeats=repeats)
    verdict("4,000 genomes, times as fast as galah", theirs.seconds / ours.seconds, least=2)
    skani = [harness.peer("skani"), "triangle", "--sparse", f"-t{CORES}", *folder.glob("*.gz")]
    theirs = measure("skani", skani)
    command = [GENOMILL, "ani", folder, "--align=never", f"--cores={CORES}"]
    ours = measure("genomill ani", command, repeats=repeats)
    verdict("their pairs, times as fast as skani", theirs.seconds / ours.seconds, least=2)


def growth(data: Path, _repeats: int) -> None:
    """Every job is a process of its own here, so every stage counts as a wait in a queue."""
    seconds = []
    for genomes in (10_000, 10_000, 100_000):  # the first run may have kernels to compile
        section = {"paths": list(map(str, distinct(data, genomes))), "checks": []}
        sections = json.dumps({"genomes": section, "dereplicate": {"main": {}}})
        command = [sys.executable, Path(__file__).with_name("main_process.py"), sections]
        with harness.empty_folder() as folder:
            ended = subprocess.run(command, cwd=folder, check=True, capture_output=True)
            logs = list(folder.glob("logs/**/*.benchmark.tsv"))
        # The jobs of a run's rounds are named ROUND.JOB.
        waits = len({(log.parent, log.parent.name == "main" and log.name[:2]) for log in logs})
        costs = json.loads(ended.stdout)
        seconds.append(sum(costs["cpu_seconds"].values()) / genomes)
        print(f"{genomes:,} genomes: {1000 * seconds[-1]:.2f} CPU ms each, {waits} waits, {costs}")
    verdict("CPU a genome, at 100,000 over that at 10,000", seconds[2] / seconds[1], most=1.3)
    verdict("waits in a queue", waits, most=6)
    verdict("MB of the main process", costs["peak_mb"], most=1000)


def references(data: Path, repeats: int) -> None:
    """Five of the ten belong to the catalogue's species. The project is new and its store empty."""
    with harness.empty_folder() as catalogue, harness.empty_folder() as new:
        build = [GENOMILL, "dereplicate", *distinct(data, 50_000), *_OPTIONS]
        print(f"the catalogue of 50,000: {harness.time_in(catalogue, build)}")
        for number in range(49_995, 50_005):
            genome = mutate(np.random.default_rng(number), small_genome(number), 0.02)
            write_genome(new / f"new{number}.fna.gz", [genome])
        given = [new, "--references", catalogue / "results"]
        adding = measure("adding", [GENOMILL, "dereplicate", *given, *_OPTIONS], repeats=repeats)
        verdict("seconds for 10 more", adding.seconds, most=5)
        command = [GENOMILL, "ani", *given, f"--cores={CORES}"]
        searching = measure("searching", command, repeats=repeats)
        verdict("seconds for their nearest references", searching.seconds, most=5)


PARTS = {"peers": beside_peers, "growth": growth, "references": references}


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options.data, options.repeats)


if __name__ == "__main__":
    main()
