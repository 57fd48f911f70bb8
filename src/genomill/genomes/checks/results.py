"""Read the checks' findings from the store: as metrics, and as the files that list 16S genes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from genomill.genomes.checks.findings import MarkerFindings, RrnaFindings
from genomill.genomes.collection import Collection, Genome
from genomill.genomes.metrics import Metrics
from genomill.genomes.products import MarkerProteins, RrnaGenes
from genomill.io.atomic import atomic_path
from genomill.io.tsv import write_tsv

_CHIMERA_METRICS = ("ssu_count", "ssu_clusters", "ssu_min_identity")


def with_checks(collection: Collection, checks: Iterable[str], ssu_identity: float) -> Collection:
    """Add these checks' metrics. Completeness and contamination that are known already stay."""
    if not (wanted := set(checks)):
        return collection

    def metrics(genome: Genome) -> Metrics:
        found: Metrics = {}
        if "rrna" in wanted:
            found |= _rrna(collection, genome).metrics(ssu_identity)
        if "markers" in wanted:
            stored = collection.blobs[MarkerProteins()][genome.checksum].read(np.uint8)
            found |= MarkerFindings.unpack(stored).metrics()
            for name in ("completeness", "contamination"):
                found[name] = genome.metrics.get(name, found[f"marker_{name}"])
        return genome.metrics | found

    genomes = [replace(genome, metrics=metrics(genome)) for genome in collection.genomes]
    return replace(collection, genomes=genomes)


def is_chimera(genome: Genome) -> bool:
    return (genome.metrics.get("ssu_clusters") or 0) > 1


def write_rrna(collection: Collection, ssu_identity: float, folder: Path) -> list[Path]:
    """Every 16S gene as FASTA, and the list of likely chimeras."""
    with atomic_path(fasta := folder / "ssu.fasta") as temporary, open(temporary, "wb") as out:
        for genome in collection.genomes:
            out.write("".join(_records(genome, _rrna(collection, genome), ssu_identity)).encode())
    rows = (
        (genome.name, genome.path, *map(genome.metrics.get, _CHIMERA_METRICS))
        for genome in filter(is_chimera, collection.genomes)
    )
    return [fasta, write_tsv(folder / "chimeras.tsv", ("genome", "path", *_CHIMERA_METRICS), rows)]


def _rrna(collection: Collection, genome: Genome) -> RrnaFindings:
    return RrnaFindings.unpack(collection.blobs[RrnaGenes()][genome.checksum].read(np.uint8))


def _records(genome: Genome, findings: RrnaFindings, ssu_identity: float) -> Iterator[str]:
    clusters = iter(findings.clusters(ssu_identity))
    for number, gene in enumerate(findings.genes, 1):
        yield (
            f">{genome.identifier}|{number} contig={gene.contig + 1} start={gene.start + 1} "
            f"end={gene.end} strand={'-' if gene.reverse else '+'} profile={gene.domain} "
            f"{f'cluster={next(clusters)}' if gene.is_full_length else 'partial'}\n"
            f"{gene.sequence}\n"
        )
