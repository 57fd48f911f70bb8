"""`--per-sequence` beside BLAST, Vclust and galah: python -m benchmarks.viruses [--real FASTA]."""

import csv
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import harness
from benchmarks.ani import galah_on
from benchmarks.harness import Command
from genomill.ani.local import align_locally
from genomill.compute.arrays import Array
from genomill.genomes.simulate import fasta_bytes, mutate, random_genome
from genomill.io.multifasta import record_blocks

Pair = tuple[str, str]  # the shorter, then the longer


class Overlap(NamedTuple):
    identity: float  # from 0 to 1; NaN if nothing aligns
    covered: float  # the share of the query's known bases


def local_overlap(query: Array, target: Array) -> Overlap:
    pair = align_locally(query, target)
    return Overlap(pair.identity / 100 or np.nan, pair.aligned_a or 0)


def write_records(path: Path, records: dict[str, Array]) -> Path:
    with open(path, "wb") as out:
        for name, codes in records.items():
            out.write(fasta_bytes([codes]).replace(b"contig_1", name.encode(), 1))
    return path


def relative(rng: np.random.Generator, genome: Array, distance: float) -> Array:
    """With indels, perhaps a replaced module; opened elsewhere, perhaps cut, on either strand."""
    copy = mutate(rng, genome, 0.9 * distance)
    events = round(0.025 * distance * len(copy))
    copy = np.delete(copy, rng.integers(0, len(copy) - 2, events)[:, None] + np.arange(2))
    copy = np.insert(copy, rng.integers(0, len(copy), events).repeat(2), rng.integers(0, 4))
    module = round(len(copy) * rng.uniform(0, 0.25) * (rng.random() < 0.5))
    copy[:module] = random_genome(rng, module)
    copy = np.roll(copy, rng.integers(len(copy)))[: round(len(copy) * min(rng.uniform(0.3, 2), 1))]
    return 3 - copy[::-1] if rng.random() < 0.5 else copy


def simulated(count: int, seed: int, lengths: tuple[int, int] = (5000, 80_000)) -> dict[str, Array]:
    """Half are unrelated. The others are up to 8% from one of those."""
    rng = np.random.default_rng(seed)
    genomes = [random_genome(rng, rng.integers(*lengths)) for _ in range(count // 2)]
    parents = (len(genomes) * rng.random(count - len(genomes)) ** 2).astype(int)
    genomes += [relative(rng, genomes[parent], rng.uniform(0, 0.08)) for parent in parents]
    return {f"v{number}": genome for number, genome in enumerate(genomes)}


def read_codes(path: Path) -> dict[str, Array]:
    blocks = record_blocks(path, 1 << 30)
    return {name: record.codes for block in blocks for name, record in block.records()}


def blast_overlaps(path: Path, blastn: str) -> dict[Pair, Overlap]:
    """From megablast's alignments. Each base of the shorter counts for its best one."""
    columns = "6 qseqid sseqid qlen slen score qstart qend nident length"
    command = [blastn, "-query", str(path), "-subject", str(path), "-outfmt", columns]
    options = ["-evalue", "1e-3", "-max_target_seqs", "100000"]
    table = subprocess.run(command + options, check=True, capture_output=True, text=True).stdout
    hits = defaultdict(list)
    for query, subject, *numbers in map(str.split, table.splitlines()):
        length, other_length, *hit = map(int, numbers)
        if (length, query) < (other_length, subject):
            hits[query, subject, length].append(hit)
    overlaps = {}
    for (query, subject, length), found in hits.items():
        identities = np.full(length, np.nan)
        for _, start, end, identical, aligned in sorted(found):
            identities[start - 1 : end] = identical / aligned
        overlaps[query, subject] = Overlap(np.nanmean(identities), np.isfinite(identities).mean())
    return overlaps


def is_one_species(overlap: Overlap) -> bool:
    return overlap.identity > 0.95 and overlap.covered >= 0.85


def compare_with_blast(path: Path) -> None:
    codes, theirs = read_codes(path), blast_overlaps(path, harness.peer("blastn"))
    ours = {pair: local_overlap(*map(codes.__getitem__, pair)) for pair in theirs}
    near = [pair for pair, one in theirs.items() if one.identity >= 0.9 and one.covered >= 0.5]
    errors = 100 * np.abs([np.subtract(ours[pair], theirs[pair]) for pair in near])
    print(f"{len(codes):,} sequences; {len(near):,} pairs of 90% and more over half of the shorter")
    for name, error in zip(("identity", "coverage"), errors.T, strict=True):
        print(f"{name}, points from BLAST's: mean {error.mean():.3f}, worst {error.max():.2f}")
    differing = [
        pair for pair in theirs if is_one_species(ours[pair]) != is_one_species(theirs[pair])
    ]
    print(f"{sum(map(is_one_species, theirs.values())):,} pairs merge; {len(differing)} differ")
    for pair in differing:
        print(" ", *pair, "ours", np.round(ours[pair], 4), "BLAST", np.round(theirs[pair], 4))
    with harness.empty_folder() as folder:
        harness.time_in(folder, [harness.GENOMILL, "dereplicate", path, "--per-sequence"])
        with open(
            folder / "results/dereplicate/main/representatives.tsv", encoding="utf-8"
        ) as file:
            kept = {row["genome"] for row in csv.DictReader(file, delimiter="\t")}
    missed = sum(is_one_species(one) for pair, one in ours.items() if kept.issuperset(pair))
    print(f"{len(kept):,} representatives; {missed} pairs of them were lost by the screen")


def vclust(path: Path) -> list[Command]:
    program, threads = harness.peer("vclust"), ["-t", str(harness.CORES)]
    limits = ["--out-ani", "0.95", "--out-qcov", "0.85"]
    return [
        [program, "prefilter", "-i", path, "-o", "f.txt", "--min-ident", "0.95", *threads],
        [program, "align", "-i", path, "-o", "a.tsv", "--filter", "f.txt", *threads, *limits],
        [
            *(program, "cluster", "-i", "a.tsv", "-o", "c.tsv", "--ids", "a.ids.tsv"),
            *("--algorithm", "uclust", "--metric", "ani", "--ani", "0.95", "--qcov", "0.85"),
        ],
    ]


def galah(path: Path) -> list[Command]:
    contigs = ["--cluster-contigs", "--large-contigs", "--min-aligned-fraction=85"]
    return [[*galah_on(f"--genome-fasta-files={path}"), *contigs]]


PEERS = {"vclust": vclust, "galah": galah}


def time_beside_peers(path: Path, peers: list[str], repeats: int) -> None:
    harness.read_into_cache([path])
    command = [harness.GENOMILL, "dereplicate", path, "--per-sequence", f"-c{harness.CORES}"]
    ours = harness.measure("genomill", command, repeats=repeats)
    for name in peers:
        theirs = harness.measure(name, *PEERS[name](path), repeats=repeats)
        harness.verdict(f"times as fast as {name}", theirs.seconds / ours.seconds, least=2)


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--real", type=Path, help="compare these records with BLAST's alignments")
    parser.add_argument("--sequences", type=int, default=2000, help="to generate, for the timing")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    if options.real:
        return compare_with_blast(options.real.absolute())
    folder = harness.generated(
        options.data / f"viruses-{options.sequences}",
        lambda folder: write_records(folder / "all.fna", simulated(options.sequences, seed=1)),
    )
    return time_beside_peers(folder / "all.fna", options.peers, options.repeats)


if __name__ == "__main__":
    main()
