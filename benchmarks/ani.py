"""Alignment beside pyorthoani and FastANI, and `species` beside galah: python -m benchmarks.ani."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from benchmarks import ani_peers, harness
from benchmarks.dereplicate import command
from benchmarks.genome_sets import LENGTH, standard_collection, write_genomes
from benchmarks.harness import CORES, GENOMILL, Command, measure, verdict
from benchmarks.relatives import relative
from benchmarks.strains import simulate_strains
from genomill.ani.orthoani import ani_of_files
from genomill.compute.arrays import Array
from genomill.genomes.simulate import family_sizes, mutate, random_genome, write_genome

KINDS = ["real", "pairs", "sketching", "standard", "near", "continuum", "strains", "star"]
DENSE_LENGTH = 1_040_000


def time_pairs(data: Path, repeats: int) -> None:
    """One core each. Per pair, nothing is reused: both files are read and indexed every time."""

    def generate(folder: Path) -> None:
        rng = np.random.default_rng(7)
        ancestor = random_genome(rng, LENGTH)
        for number in range(10):
            write_genome(folder / f"{number}.fna", relative(rng, ancestor, 0.01 + number / 250))

    folder = harness.generated(data / "ani-relatives", generate)
    a, b = folder / "0.fna", folder / "5.fna"
    ani_of_files(a, b)
    seconds = {}
    for name, align in (
        ("genomill", lambda: ani_of_files(a, b, threads=1)),
        ("pyorthoani", lambda: ani_peers.pyorthoani(a, b)),
        ("FastANI", lambda: ani_peers.fastani(a, b)),
    ):
        times = []
        for _ in range(repeats):
            started = time.perf_counter()
            align()
            times.append(time.perf_counter() - started)
        seconds[name] = float(np.median(times))
        print(f"one pair, {name}: {seconds[name]:.3f} s")
    for name, least in (("pyorthoani", 30), ("FastANI", 3)):
        verdict(
            f"a pair, times as fast as {name}", seconds[name] / seconds["genomill"], least=least
        )
    measure("the command `genomill ani A B`", [GENOMILL, "ani", a, b], repeats=repeats)
    one_pair = [harness.peer("fastANI"), "-q", a, "-r", b, "-o", "out"]
    measure("the command `fastANI -q A -r B`", one_pair, repeats=repeats)
    (listing := folder / ".list").write_text("".join(f"{path}\n" for path in folder.glob("*.fna")))
    measure(
        "all pairs of 10, genomill", [GENOMILL, "ani", folder, f"--cores={CORES}"], repeats=repeats
    )
    fastani = [
        harness.peer("fastANI"),
        "--ql",
        listing,
        "--rl",
        listing,
        "-t",
        str(CORES),
        "-o",
        "out",
    ]
    measure("all pairs of 10, FastANI", fastani, repeats=repeats)


def near_threshold_collection(data: Path) -> Path:
    """900 genomes of the standard collection, and 100 that lie about 5% from one of those."""
    standard = sorted(standard_collection(data, 1000).glob("*.gz"))
    kept = [path for number, path in enumerate(standard) if number % 10]

    def near() -> Iterator[tuple[str, list[Array]]]:
        rng = np.random.default_rng(11)
        for number, path in enumerate(kept[::9]):
            genome = np.concatenate(ani_peers.contigs_of(path))
            yield f"near{number:03}", relative(rng, genome, rng.uniform(0.025, 0.045))

    def generate(folder: Path) -> None:
        for path in kept:
            os.link(path, folder / path.name)
        write_genomes(folder, near())

    return harness.generated(data / "genomes-near-threshold", generate)


def galah_on(*inputs: str | Path) -> Command:
    program = harness.peer("galah")
    os.environ["PATH"] += os.pathsep + os.path.dirname(harness.peer("skani"))
    return [program, "cluster", *inputs, f"--threads={CORES}", "--output-cluster-definition=out"]


def galah(genomes: Path) -> Command:
    return galah_on("--genome-fasta-directory", genomes, "--genome-fasta-extension", "gz")


def time_real(folders: list[Path], repeats: int) -> None:
    with harness.empty_folder() as genomes:
        for path in (path for folder in folders for path in folder.glob("*.fna.gz")):
            (genomes / path.name).symlink_to(path.absolute())
        theirs = measure("galah", galah(genomes), repeats=repeats)
        default = [GENOMILL, "dereplicate", genomes, f"--cores={CORES}"]
        measure("default settings", default, repeats=repeats)
        ours = measure("species", command(genomes, "species"), repeats=repeats)
        verdict("species, times as fast as galah", theirs.seconds / ours.seconds, least=2)
        triangle = [harness.peer("skani"), "triangle", "--sparse", f"-t{CORES}", *genomes.iterdir()]
        theirs, all_pairs = (
            measure("skani", triangle),
            [GENOMILL, "ani", genomes, f"--cores={CORES}"],
        )
        ours = measure("all pairs", all_pairs)
        verdict("all pairs, times skani's CPU time", ours.cpu_seconds / theirs.cpu_seconds, most=4)
        measure("all pairs, estimated", [*all_pairs, "--align=never"])


def time_beside_galah(kind: str, genomes: Path, ani: float = 95, least: float = 2) -> None:
    theirs = measure(f"galah, {kind}", [*galah(genomes), f"--ani={ani}"])
    threshold = f"--threshold={1 - ani / 100:.4f}"
    ours = measure(f"genomill, {kind}", [*command(genomes, "species"), threshold])
    verdict(f"{kind}, times as fast as galah", theirs.seconds / ours.seconds, least=least)


def time_beside_sketching(genomes: Path, repeats: int) -> None:
    sketching = [harness.peer("simd-sketch"), "triangle", f"-j{CORES}", *genomes.glob("*.gz")]
    floor = measure("simd-sketch", sketching, repeats=repeats)
    ours = measure("species", command(genomes, "species"), repeats=repeats)
    verdict("that, times simd-sketch's time", ours.seconds / floor.seconds, most=1.5)
    without_genes = [*command(genomes, "species"), "--ranking=total_length"]
    measure("species, without gene calls", without_genes, repeats=repeats)


def mutants(folder: Path, shares: Iterable[float]) -> Path:
    """Genomes that lie this far from one ancestor."""

    def generate(folder: Path) -> None:
        ancestor = random_genome(np.random.default_rng(5), DENSE_LENGTH)
        for number, share in enumerate(shares):
            mutant = mutate(np.random.default_rng(number), ancestor, share)
            write_genome(folder / f"{number}.fna.gz", [mutant])

    return harness.generated(folder, generate)


def continuum(data: Path, genomes: int) -> Path:
    """From 93% to 97% of each other."""
    shares = np.random.default_rng(5).uniform(0.015, 0.035, genomes)
    return mutants(data / f"genomes-continuum-{genomes}", shares)


def strains(data: Path, genomes: int) -> Path:
    """Isolates of one species, in a tenth as many strains."""

    def generate(folder: Path) -> None:
        sizes = family_sizes(genomes, genomes // 10)
        for name, contigs in simulate_strains(sizes, DENSE_LENGTH, seed=1):
            write_genome(folder / f"{name}.fna.gz", contigs)

    return harness.generated(data / f"genomes-strains-{genomes}", generate)


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--only", choices=KINDS, nargs="+", default=KINDS)
    parser.add_argument("--real", type=Path, nargs="+", help="folders of genomes, as .fna.gz")
    parser.add_argument("--genomes", type=int, help="in the continuum (400) or strains (2,000)")
    options = parser.parse_args()
    data, only, repeats = options.data, options.only, options.repeats
    if options.real and "real" in only:
        time_real(options.real, repeats)
    if "pairs" in only:
        time_pairs(data, repeats)
    if "sketching" in only:
        time_beside_sketching(standard_collection(data, 1000), repeats)
    if "standard" in only:
        time_beside_galah("standard", standard := standard_collection(data, 1000))
        measure("default settings", [GENOMILL, "dereplicate", standard, f"--cores={CORES}"])
        measure("tqmd", command(standard, "tqmd"))
    if "near" in only:
        time_beside_galah("near the threshold", near_threshold_collection(data), least=1)
    if "continuum" in only:
        time_beside_galah("continuum", continuum(data, options.genomes or 400))
    if "strains" in only:
        time_beside_galah("strains", strains(data, options.genomes or 2000), ani=99.5)
    if "star" in only:
        star = mutants(data / "genomes-star", [0.005] * 100)
        measure("10 representatives of 100 equidistant", [*command(star, "species"), "-r10"])


if __name__ == "__main__":
    main()
