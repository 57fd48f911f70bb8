"""Metagenome comparison beside Mash, KMC and Simka: python -m benchmarks.metagenomes."""

import time
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.harness import CORES, GENOMILL, Command, measure, verdict
from genomill.genomes.simulate import mutate, random_genome
from genomill.io.discovery import InputFile
from genomill.metagenomes.counting import Part, count_parts
from genomill.metagenomes.simulate import shotgun_reads, write_fastq

SPEED_TARGETS = {"mash": 1, "kmc": 3, "simka": 4}


def community_samples(data: Path, samples: int, reads: int) -> list[Path]:
    """Samples of one community: 60 genomes of 3 Mbp, with log-normal abundances that vary."""

    def generate(folder: Path) -> None:
        rng = np.random.default_rng(1)
        genomes = [random_genome(rng, 3_000_000, rng.uniform(0.35, 0.65)) for _ in range(60)]
        usual = rng.lognormal(0, 1, len(genomes))
        for number in range(samples):
            abundances = usual * rng.lognormal(0, 1, len(genomes))
            codes = shotgun_reads(rng, genomes, abundances, reads)
            write_fastq(folder / f"sample{number:02}.fastq.gz", codes, seed=number)

    return sorted(harness.generated(data / f"reads-{samples}x{reads}", generate).glob("*.gz"))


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


def counting_seconds(file: Path) -> float:
    """CPU time, the least of three."""
    times = []
    for _ in range(3):
        with harness.empty_folder() as folder:
            started = time.process_time()
            count_parts([Part((InputFile.at(str(file)),), folder / "counts.h5")], 21, 3600)
            times.append(time.process_time() - started)
    return min(times)


def genomill(files: list[Path]) -> Command:
    return [GENOMILL, "compare", *files, f"--cores={CORES}"]


def mash(files: list[Path]) -> list[Command]:
    return [[harness.peer("mash"), "sketch", "-p", str(CORES), "-o", "all", *files]]


def kmc(files: list[Path]) -> list[Command]:
    options = ["-k21", "-ci1", "-cs1000000000", "-m4", f"-t{CORES}", "-hp"]
    return [[harness.peer("kmc"), *options, file, file.stem, "."] for file in files]


def simka(files: list[Path]) -> list[Command]:
    listing = files[0].with_name("simka.txt")
    listing.write_text("".join(f"s{number}: {file}\n" for number, file in enumerate(files)))
    options = ["-abundance-min", "1", "-nb-cores", str(CORES), "-out", "out", "-out-tmp", "tmp"]
    return [["timeout", "1800", harness.peer("simka"), "-in", listing, *options]]


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--reads", type=int, default=1_000_000, help="in each of 8 samples")
    parser.add_argument("--peers", nargs="*", choices=SPEED_TARGETS, default=list(SPEED_TARGETS))
    parser.add_argument("--scaling-reads", type=int, default=250_000, help="in each of 40; 0 skips")
    options = parser.parse_args()
    measure("a tiny run, which also compiles", genomill(community_samples(options.data, 3, 1000)))
    if options.reads:
        files = community_samples(options.data, 8, options.reads)
        ours = measure("genomill compare", genomill(files), repeats=options.repeats)
        for name in options.peers:
            commands = {"mash": mash, "kmc": kmc, "simka": simka}[name](files)
            # KMC and Simka take minutes, so once is enough.
            peer = measure(name, *commands, repeats=options.repeats if name == "mash" else 1)
            ratio = peer.seconds / ours.seconds
            verdict(f"times as fast as {name}", ratio, least=SPEED_TARGETS[name])
        shotgun = counting_seconds(files[0])
        for file in sorted(floods(options.data, options.reads).glob("*.gz")):
            verdict(f"{file.name} over shotgun reads", counting_seconds(file) / shotgun, most=1)
    if options.scaling_reads:
        files = community_samples(options.data, 40, options.scaling_reads)
        few, many = (
            measure(f"{count} samples", genomill(files[:count]), repeats=options.repeats)
            for count in (10, 40)
        )
        verdict("time for 40 samples over that for 10", many.seconds / few.seconds, most=4.4)


if __name__ == "__main__":
    main()
