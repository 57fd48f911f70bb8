"""Does a genome outrank its parts and its contaminated copies: python -m benchmarks.ranking."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.check_accuracy import REAL_GENOMES, as_sequences, marker_metrics, random_pieces
from genomill.compute.arrays import Array
from genomill.dereplicate.ranking import rank_genomes
from genomill.genomes.assembly import assembly_metrics
from genomill.genomes.checks.rrna import find_rrna
from genomill.genomes.columns import Genome, Genomes
from genomill.genomes.metrics import ASSEMBLY_METRICS, CONTENT_METRICS, Metrics
from genomill.io.fasta import read_fasta

# Of a genome that counts as whole.
_SMALLEST, _LEAST_COMPLETE, _MOST_CONTAMINATED = 1_200_000, 90, 5
_FINISHED_CONTIGS = 5


def metrics_of(contigs: Sequence[Array]) -> Metrics:
    sequences = as_sequences(contigs)
    found = marker_metrics(sequences) | find_rrna(sequences).metrics(97.5)
    found |= {name: found[f"marker_{name}"] for name in ("completeness", "contamination")}
    return found | assembly_metrics(sequences)


def whole_genomes(folder: Path) -> Iterator[tuple[list[Array], Metrics]]:
    for path in sorted(folder.glob("*.fna.gz")):
        sequences = read_fasta(path)
        if len(sequences.codes) >= _SMALLEST and len(sequences.ends) <= 200:
            contigs = [part[:-1] for part in np.split(sequences.codes, sequences.ends + 1)[:-1]]
            metrics = metrics_of(contigs)
            is_complete = (metrics["completeness"] or 0) >= _LEAST_COMPLETE
            if is_complete and metrics["contamination"] <= _MOST_CONTAMINATED:
                yield contigs, metrics


def rivals(
    folder: Path, seed: int, pieces: Sequence[int], trials: int
) -> Iterator[tuple[str, Metrics, Metrics]]:
    """What kind of rival it is, the whole genome's metrics, and the rival's."""
    rng, genomes = np.random.default_rng(seed), list(whole_genomes(folder))
    for place, (contigs, whole) in enumerate(genomes):
        genome, size = np.concatenate(contigs), sum(map(len, contigs))
        form = "finished" if len(contigs) <= _FINISHED_CONTIGS else "draft"
        # Only a genome that looks contaminated can lose much to its parts, so these get more tries.
        is_suspect = whole["contamination"] > 1 or whole["ssu_clusters"] > 1
        for piece in rng.choice(pieces, trials * (3 if is_suspect else 1)):
            part = random_pieces(rng, genome, rng.uniform(0.7, 0.9) * size, piece)
            kind = f"70-90% of a {form} genome{' that looks contaminated' * bool(is_suspect)}"
            yield kind, whole, metrics_of(part)
        for piece in rng.choice(pieces, trials):
            other = np.concatenate(genomes[place - rng.integers(1, len(genomes))][0])
            foreign = random_pieces(rng, other, rng.uniform(0.1, 0.4) * len(other), piece)
            yield "a genome with 10-40% of another", whole, metrics_of([*contigs, *foreign])


def wins(whole: Metrics, rival: Metrics) -> bool:
    both = [Genome("rival", "", "", rival), Genome("whole", "", "", whole)]
    return rank_genomes(Genomes.of(both), "default")[0][0].name == "rival"


def without_checks(metrics: Metrics) -> Metrics:
    return {name: metrics[name] for name in (*ASSEMBLY_METRICS, *CONTENT_METRICS)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genomes", type=Path, default=REAL_GENOMES)
    parser.add_argument("--seed", type=int, default=2, help="the score was tuned on 1")
    parser.add_argument("--pieces", type=int, nargs="+", default=[0, 10_000, 50_000, 200_000])
    parser.add_argument("--trials", type=int, default=4, help="for each genome and kind of rival")
    options = parser.parse_args()
    tried, won, won_unchecked = Counter[str](), Counter[str](), Counter[str]()
    for kind, whole, rival in rivals(options.genomes, options.seed, options.pieces, options.trials):
        tried[kind] += 1
        won[kind] += wins(whole, rival)
        won_unchecked[kind] += wins(without_checks(whole), without_checks(rival))
    for kind in sorted(tried):
        counts = f"{won[kind]} of {tried[kind]}, and {won_unchecked[kind]} without the checks"
        print(f"{kind}: outranks the genome in {counts}")


if __name__ == "__main__":
    main()
