"""How right the checks are on real genomes: python -m benchmarks.check_accuracy."""

import argparse
import csv
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import harness
from genomill.compute.arrays import Array
from genomill.genomes.checks.findings import FULL_LENGTH
from genomill.genomes.checks.markers import find_markers
from genomill.genomes.checks.rrna import find_rrna
from genomill.io.compressed import open_input
from genomill.io.fasta import RECORD_END, Sequences, read_fasta

REAL_GENOMES = Path(__file__).parents[2] / "shared/data/genomes"
# Finished genomes of ordinary size, from several phyla and both domains.
FINISHED = [
    "GCA_000006785.2_ASM678v2",
    "GCA_000015865.1_ASM1586v1",
    "GCA_000025905.1_ASM2590v1",
    "GCA_000027305",
    "GCA_000143845.1_ASM14384v1",
    "GCA_000235405.3_ASM23540v3",
    "GCF_000005845.2_ASM584v2_genomic",
    "NC_010655.1",
    "GCA_000014945.1_ASM1494v1_genomic",
    "gtdbtk_genome_1",
]


def rows_of(table: Path) -> list[dict[str, str]]:
    with open(table, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def unpack(genome: Path, folder: Path) -> Path:
    plain = folder / genome.stem
    with open_input(genome) as text, open(plain, "wb") as file:
        shutil.copyfileobj(text, file)
    return plain


def barrnap_command(program: str, fasta: Path, lineage: str) -> list[str]:
    kingdom = "arc" if lineage.startswith("Archaea") else "bac"
    return [program, "--quiet", "--threads", "1", "--kingdom", kingdom, str(fasta)]


def agrees_with_barrnap(program: str, genome: Path, lineage: str, folder: Path) -> bool:
    """The same full-length 16S genes, with their ends within 20 bp."""
    command = barrnap_command(program, plain := unpack(genome, folder), lineage)
    gff = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    plain.unlink()
    rows = [line.split("\t") for line in gff.splitlines() if "Name=16S" in line]
    spans = sorted((int(row[3]) - 1, int(row[4])) for row in rows)
    theirs = [(start, end) for start, end in spans if end - start >= FULL_LENGTH]
    genes = find_rrna(read_fasta(genome)).genes
    ours = sorted((gene.start, gene.end) for gene in genes if gene.is_full_length)
    return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=0, atol=20)


def as_sequences(contigs: Sequence[Array]) -> Sequences:
    codes = np.concatenate([np.append(contig, np.uint8(RECORD_END)) for contig in contigs])
    return Sequences(codes, np.flatnonzero(codes == RECORD_END))


def quality_of(contigs: Sequence[Array]) -> tuple[float | None, float | None]:
    metrics = find_markers(as_sequences(contigs).codes).metrics()
    return metrics["marker_completeness"], metrics["marker_contamination"]


def random_pieces(rng: np.random.Generator, genome: Array, bases: float, piece: int) -> list[Array]:
    """About this many bases, as a metagenome's bin has them. With `piece` 0, in one stretch."""
    genome = np.roll(genome, rng.integers(len(genome)))
    if not piece:
        return [genome[: int(bases)]]
    pieces = np.split(genome, np.arange(piece, len(genome), piece))
    return [pieces[place] for place in rng.permutation(len(pieces))[: round(bases / piece)]]


def planted_errors(genomes: Sequence[Array], piece: int, trials: int) -> Array:
    """Of completeness with 40% to 100% of a genome, and contamination with 0 to 40% of another."""
    rng, errors = np.random.default_rng(piece), []
    for genome, other in zip(genomes, [*genomes[3:], *genomes[:3]], strict=True):
        for kept, added in rng.uniform((0.4, 0), (1, 0.4), (trials, 2)):
            part = random_pieces(rng, genome, kept * len(genome), piece)
            foreign = random_pieces(rng, other, added * len(other), piece)
            found = quality_of(part)[0], quality_of([genome, *foreign])[1]
            truth = sum(map(len, part)) / len(genome), sum(map(len, foreign)) / len(other)
            errors.append(np.array(found) - 100 * np.array(truth))
    return np.array(errors)


def checkm_differences(folder: Path) -> Array:
    """Our completeness and contamination less CheckM's published ones."""
    rows = {row["file"]: row for row in rows_of(folder / "expected/wol_checkm.tsv")}
    for row in rows_of(folder / "expected/galah_abisko_checkm.tsv"):
        rows[f"abisko_{row['Bin Id']}.fna.gz"] = row
    return np.array(
        [
            np.array(quality_of([read_fasta(folder / file).codes[:-1]]))
            - (float(row["Completeness"]), float(row["Contamination"]))
            for file, row in rows.items()
            if (folder / file).exists()
        ]
    )


def show(what: str, errors: Array) -> None:
    for metric, values in zip(("completeness", "contamination"), errors.T, strict=True):
        label = f"{what}, {metric} (n = {len(values)}, bias {values.mean():+.1f}), mean error"
        harness.verdict(label, np.abs(values).mean(), most=10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genomes", type=Path, default=REAL_GENOMES)
    parser.add_argument("--no-barrnap", action="store_true", help="which takes two minutes")
    options = parser.parse_args()
    folder = options.genomes
    show("against CheckM", checkm_differences(folder))
    genomes = [read_fasta(folder / f"{name}.fna.gz").codes[:-1] for name in FINISHED]
    for piece in (4000, 20_000, 100_000, 0):
        shape = f"pieces of {piece:,} bp" if piece else "one stretch"
        show(shape, planted_errors(genomes, piece, trials=15))
    if not options.no_barrnap:
        with harness.empty_folder() as work:
            agreeing = [
                agrees_with_barrnap(
                    harness.peer("barrnap"), folder / row["file"], row["lineage"], work
                )
                for row in rows_of(folder / "genomes.tsv")
            ]
        harness.verdict("% of genomes with Barrnap's 16S genes", 100 * np.mean(agreeing), least=97)


if __name__ == "__main__":
    main()
