"""Files to drop onto the tree in iTOL: a strip of phyla, and a bar for each cluster's size."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path

from genomill.genomes.columns import Genome
from genomill.io.atomic import write_atomically
from genomill.report.colours import COLOURS, DARK_GREY


def write_phyla(path: Path, leaves: Sequence[Genome]) -> None:
    phyla = {
        genome.identifier: " ".join(genome.phylum.split()) for genome in leaves if genome.phylum
    }
    colours = dict(zip(sorted(set(phyla.values())), cycle(COLOURS)))
    legend = [
        ("LEGEND_TITLE", "Phylum"),
        ("LEGEND_SHAPES", *"1" * len(colours)),
        ("LEGEND_COLORS", *colours.values()),
        ("LEGEND_LABELS", *colours),
    ]
    rows = ((leaf, colours[phylum], phylum) for leaf, phylum in phyla.items())
    _write(path, "COLORSTRIP", "Phylum", legend if colours else [], rows)


def write_members(path: Path, leaves: Sequence[Genome], sizes: Iterable[int]) -> None:
    rows = ((genome.identifier, str(size)) for genome, size in zip(leaves, sizes, strict=True))
    _write(path, "SIMPLEBAR", "Genomes in the cluster", [], rows)


def _write(
    path: Path,
    kind: str,
    label: str,
    settings: Iterable[Sequence[str]],
    rows: Iterable[Sequence[str]],
) -> None:
    head = [[f"DATASET_{kind}"], ["SEPARATOR TAB"], ["DATASET_LABEL", label], ["COLOR", DARK_GREY]]
    lines = (*head, *settings, ["DATA"], *rows)
    write_atomically(path, "".join("\t".join(line) + "\n" for line in lines))
