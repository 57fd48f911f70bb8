"""Metagenome comparison: python -m benchmarks.metagenomes [PART...]."""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import CORES, GENOMILL, Command, Timing, verdict
from benchmarks.read_sets import (
    SHAPES,
    community_samples,
    deep_samples,
    floods,
    shaped_samples,
    small_samples,
)
from benchmarks.startup import SNAKEMAKE
from genomill.compute.arrays import Array
from genomill.config.metagenomes import Measure
from genomill.io.discovery import InputFile
from genomill.kmers.sweeping import sweep
from genomill.metagenomes.counting import CountingUnit, count_parts
from genomill.metagenomes.counts import read_summary, segments_of
from genomill.metagenomes.distances import Scales

SPEED_TARGETS = {"mash": 2, "kmc": 3, "simka": 4}
IN_PYTHON = f"import sys, genomill.api; genomill.api.compare(paths=sys.argv[1:], cores={CORES})"


def measure(label: str, *commands: Command, repeats: int = 1) -> Timing:
    """The files that the commands name are in the file cache."""
    words = (word for command in commands for word in command)
    harness.read_into_cache(word for word in words if isinstance(word, Path) and word.is_file())
    return harness.measure(label, *commands, repeats=repeats)


def unit_of(files: list[Path], folder: Path) -> CountingUnit:
    return CountingUnit([(InputFile.at(str(file)), None) for file in files], folder / files[0].name)


def counting_seconds(file: Path) -> float:
    """CPU time, the least of three."""
    times = []
    for _ in range(3):
        with harness.empty_folder() as folder:
            started = time.process_time()
            count_parts([unit_of([file], folder)], 21, 3600)
            times.append(time.process_time() - started)
    return min(times)


def genomill(files: list[Path]) -> Command:
    return [GENOMILL, "compare", *files, f"--cores={CORES}"]


def snakemake(files: list[Path]) -> Command:
    config = files[0].with_name("config.yaml")
    config.write_text(json.dumps({"metagenomes": {"paths": list(map(str, files))}}))
    return [*SNAKEMAKE, f"--cores={CORES}", "--configfile", config]


def python(files: list[Path]) -> Command:
    return [sys.executable, "-c", IN_PYTHON, *files]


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


def beside_peers(options: argparse.Namespace) -> None:
    files = community_samples(options.data, 8, options.reads)
    ours = measure("genomill compare", genomill(files), repeats=options.repeats)
    for name in options.peers:
        commands = {"mash": mash, "kmc": kmc, "simka": simka}[name](files)
        # KMC and Simka take minutes, so once is enough.
        peer = measure(name, *commands, repeats=options.repeats if name == "mash" else 1)
        verdict(f"times as fast as {name}", peer.seconds / ours.seconds, least=SPEED_TARGETS[name])


def flooded(options: argparse.Namespace) -> None:
    shotgun = counting_seconds(community_samples(options.data, 8, options.reads)[0])
    for file in sorted(floods(options.data, options.reads).glob("*.gz")):
        verdict(f"{file.name} over shotgun reads", counting_seconds(file) / shotgun, most=1)


def more_samples(options: argparse.Namespace) -> None:
    files = community_samples(options.data, 40, options.reads // 4)
    few, many = (
        measure(f"{count} samples", genomill(files[:count]), repeats=options.repeats)
        for count in (10, 40)
    )
    verdict("time for 40 samples over that for 10", many.seconds / few.seconds, most=4.4)


def thousands(options: argparse.Namespace) -> None:
    files = small_samples(options.data)
    few, many = (
        measure(f"{count:,} samples", genomill(files[:count])).seconds / (count * (count - 1))
        for count in (500, 3000)
    )
    verdict("time a pair among 3,000 samples over that among 500", many / few, most=1)


def shapes(options: argparse.Namespace) -> None:
    for name in options.shapes:
        files = shaped_samples(options.data, name)
        for way in options.ways:
            measure(f"{name}, by {way}", WAYS[way](files))
        if "mash" in options.peers:
            measure(f"{name}, mash", *mash(files))


def ten_times(options: argparse.Namespace) -> None:
    """It needs 30 GB of disk. With fewer reads, memory shrinks too, so as many k-mers spill."""
    few = community_samples(options.data, 8, options.reads)
    memory = f"--memory-mb={700 + 3300 * options.reads // 1_000_000}"
    small = measure("the benchmark", [*genomill(few), memory])
    deep = deep_samples(options.data, options.reads)
    large = measure("ten times its reads", [*genomill(deep), memory])
    verdict("time a read at ten times the reads", large.seconds / 10 / small.seconds, most=1.2)
    verdict("MB of memory at ten times the reads", large.peak_mb, most=4000)


def unit_costs(options: argparse.Namespace) -> None:
    """CPU time without the system's, whose share depends on the machine's memory and disks."""
    shallow = [[file] for file in community_samples(options.data, 40, options.reads // 4)]
    deep = [deep_samples(options.data, options.reads)[:10]]
    # The deep one spills as often as a sample of 100 million reads does under the default settings.
    for samples, memory_mb in ((shallow, 3600), (deep, 400)):
        with harness.empty_folder() as folder:
            parts = [unit_of(files, folder) for files in samples]
            started = os.times().user
            count_parts(parts, 21, memory_mb)
            seconds, paths = os.times().user - started, [part.target for part in parts]
            spectra = [read_summary(path).kept(1) for path in paths]
            total = sum(int(counts @ kmers) for counts, kmers in spectra)
            distinct = sum(int(kmers.sum()) for _, kmers in spectra)
            print(
                f"{len(parts)} x {total // len(parts):,} k-mers, {distinct / total:.0%} distinct, "
                f"in {memory_mb} MB: {seconds / total * 1e9:.1f} ns a k-mer to count, "
                f"{harness.bytes_under(folder) / distinct:.2f} bytes a distinct one"
            )
            for count in (8, 40) if samples is shallow else ():
                cost = min(sweeping_seconds(paths[:count], spectra[:count]) for _ in range(2))
                print(f"sweeping {count} samples: {cost * 1e9:.1f} ns a sample's distinct k-mer")


def sweeping_seconds(paths: list[Path], spectra: list[Array]) -> float:
    """For each stored k-mer, from an eighth of the keys."""
    measures = Scales(spectra, [Measure("cosine", "logarithmic")]).measures
    entries, keys = sum(int(kmers.sum()) for _, kmers in spectra) / 8, range(4**21 // 8)
    started = os.times().user
    sweep([segments_of(path, keys) for path in paths], keys, entries / len(keys), 1, measures)
    return (os.times().user - started) / entries


WAYS = {"genomill": genomill, "snakemake": snakemake, "python": python}
PARTS = {"peers": beside_peers, "floods": flooded, "samples": more_samples, "shapes": shapes}
# These run only when named.
LARGE_PARTS = {"ten-times": ten_times, "thousands": thousands, "costs": unit_costs}


def generate(options: argparse.Namespace) -> None:
    data, reads, parts = options.data, options.reads, set(options.parts)
    if parts & {"peers", "floods", "ten-times"}:
        community_samples(data, 8, reads)
    if parts & {"samples", "costs"}:
        community_samples(data, 40, reads // 4)
    if parts & {"ten-times", "costs"}:
        deep_samples(data, reads)
    if "floods" in parts:
        floods(data, reads)
    if "thousands" in parts:
        small_samples(data)
    for name in options.shapes if "shapes" in parts else ():
        shaped_samples(data, name)


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument(
        "parts", nargs="*", default=list(PARTS), help=", ".join(PARTS | LARGE_PARTS)
    )
    parser.add_argument("--reads", type=int, default=1_000_000, help="in each of 8 samples")
    for name, choices in {"peers": SPEED_TARGETS, "shapes": SHAPES, "ways": WAYS}.items():
        parser.add_argument(f"--{name}", nargs="*", choices=choices, default=list(choices))
    parser.add_argument("--generate", action="store_true", help="only write the inputs")
    options = parser.parse_args()
    if options.generate:
        generate(options)
        return
    measure("a tiny run, which also compiles", genomill(community_samples(options.data, 3, 1000)))
    for part in options.parts:
        (PARTS | LARGE_PARTS)[part](options)


if __name__ == "__main__":
    main()
