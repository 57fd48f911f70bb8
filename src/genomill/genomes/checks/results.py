"""Read the checks' findings from the store: as metrics, and as the files that list 16S genes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from genomill.compute.arrays import Array
from genomill.genomes.checks.findings import (
    ContentFindings,
    MarkerFindings,
    RrnaFindings,
    Suspect,
)
from genomill.genomes.collection import Collection
from genomill.genomes.columns import Genome, Genomes, as_columns, first_known
from genomill.genomes.metrics import CHECK_METRICS
from genomill.genomes.products import Content, MarkerGenes, MimagGenes, Product, RrnaGenes
from genomill.io.atomic import atomic_path
from genomill.io.tsv import write_tsv

_MIMAG_TRNAS = 18
_CHIMERA_METRICS = ("ssu_count", "ssu_clusters", "ssu_min_identity")


def with_checks(collection: Collection, checks: Iterable[str], ssu_identity: float) -> Collection:
    """Add these checks' metrics, and those of the content if the collection has that.

    Completeness and contamination that are known already stay.
    """
    wanted, genomes, stored = set(checks), collection.genomes, collection.read_each
    if not genomes:
        return collection
    metrics = dict(genomes.metrics)
    if Content() in collection.blobs and "intact_length" not in metrics:
        metrics |= as_columns(ContentFindings.unpack(one).metrics() for one in stored(Content()))
    if "rrna" in wanted:
        findings = map(RrnaFindings.unpack, stored(RrnaGenes()))
        metrics |= as_columns(one.metrics(ssu_identity) for one in findings)
    if "mimag" in wanted:
        counts = np.array(list(map(list, stored(MimagGenes()))), float)
        metrics |= zip(CHECK_METRICS["mimag"], counts.T, strict=True)
    genomes = replace(genomes, metrics=metrics)
    if "markers" in wanted:
        genomes = _with_markers(genomes, list(map(MarkerFindings.unpack, stored(MarkerGenes()))))
    return replace(collection, genomes=genomes)


def _with_markers(genomes: Genomes, findings: list[MarkerFindings]) -> Genomes:
    foreign = np.nan_to_num(genomes.metrics["foreign_percent"]).tolist()
    metrics = genomes.metrics | as_columns(map(MarkerFindings.metrics, findings, foreign))
    is_given = np.isfinite(genomes.metric("completeness"))
    for name in ("completeness", "contamination"):
        metrics[name] = first_known(genomes.metric(name), metrics[f"marker_{name}"])
    for name in ("completeness_low", "completeness_high"):
        metrics[name] = np.where(is_given, np.nan, metrics[name])
    sources, notes = dict(genomes.labels.get("quality_source", {})), {}
    for place in np.flatnonzero(~is_given).tolist():
        if findings[place].estimate:
            sources[genomes.names[place]] = "genomill"
        else:
            notes[genomes.names[place]] = findings[place].note
    return replace(
        genomes, metrics=metrics, labels={"quality_source": sources, "quality_note": notes}
    )


def suspect_contigs(collection: Collection, genome: Genome) -> list[Suspect]:
    """By the `markers` check and the content, in the order of the file."""
    content = ContentFindings.unpack(_stored(collection, Content(), genome))
    markers = MarkerFindings.unpack(_stored(collection, MarkerGenes(), genome))
    return sorted(content.suspects + markers.suspects) if markers.estimate else []


def mimag_classes(genomes: Genomes) -> Array:
    """Each one's, or None. "near-complete" lacks the RNA genes of "high", or none were sought."""
    completeness, contamination = map(genomes.metric, ("completeness", "contamination"))
    has_genes = genomes.metric("trna_types") >= _MIMAG_TRNAS
    for name in ("ssu_count", "has_23s", "has_5s"):
        has_genes &= genomes.metric(name) > 0
    is_near_complete = (completeness > 90) & (contamination < 5)
    rules = {  # the first that holds
        None: np.isnan(completeness + contamination),
        "contaminated": contamination >= 10,
        "high": is_near_complete & has_genes,
        "near-complete": is_near_complete,
        "medium": completeness >= 50,
        "low": completeness < 50,
    }
    return np.asarray(np.array(list(rules), object)[np.argmax(list(rules.values()), axis=0)])


def are_chimeras(genomes: Genomes) -> Array:
    return genomes.metric("ssu_clusters") > 1


def write_rrna(collection: Collection, ssu_identity: float, folder: Path) -> list[Path]:
    """Every 16S gene as FASTA, and the list of likely chimeras."""
    with atomic_path(fasta := folder / "ssu.fasta") as temporary, open(temporary, "wb") as out:
        for genome in collection.genomes:
            out.write("".join(_records(genome, _rrna(collection, genome), ssu_identity)).encode())
    rows = (
        (genome.name, genome.path, *map(genome.metrics.get, _CHIMERA_METRICS))
        for genome in collection.genomes.take(are_chimeras(collection.genomes))
    )
    return [fasta, write_tsv(folder / "chimeras.tsv", ("genome", "path", *_CHIMERA_METRICS), rows)]


def _rrna(collection: Collection, genome: Genome) -> RrnaFindings:
    return RrnaFindings.unpack(_stored(collection, RrnaGenes(), genome))


def _stored(collection: Collection, product: Product, genome: Genome) -> Array:
    array: Array = collection.blobs[product][genome.checksum].read(np.uint8)
    return array


def _records(genome: Genome, findings: RrnaFindings, ssu_identity: float) -> Iterator[str]:
    clusters = iter(findings.clusters(ssu_identity))
    for number, gene in enumerate(findings.genes, 1):
        yield (
            f">{genome.identifier}|{number} contig={gene.contig + 1} start={gene.start + 1} "
            f"end={gene.end} strand={'-' if gene.reverse else '+'} profile={gene.domain} "
            f"{f'cluster={next(clusters)}' if gene.is_full_length else 'partial'}\n"
            f"{gene.sequence}\n"
        )
