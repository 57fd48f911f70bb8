"""The report of all pairs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.cluster import hierarchy

from genomill.ani.pipeline import TASK
from genomill.ani.result import COVERING, MIN_ANI
from genomill.compute.arrays import Array
from genomill.config.ani import AniSettings
from genomill.errors import counted
from genomill.report.figures import histogram
from genomill.report.heatmap import Scale, heat_map
from genomill.report.page import Facts, Figure, Report, Table, Text
from genomill.report.pairs import PairLookup

_SPECIES = 95
_NEAREST = (
    "A shared plasmid alone can give a high ANI, so a pair is preferred if at least half of either "
    "genome aligns."
)


def write_report(
    path: Path,
    names: Sequence[str],
    queries: int,
    total: int,
    pairs: Array,
    matrix: Array | None,
    settings: AniSettings,
) -> Path:
    """`pairs` are those of the `total` that reach `min_ani`. The first `queries` are listed."""
    values, estimated = pairs["ani"], settings.align == "never"
    compared = "of all pairs" if queries == len(names) else "with the references"
    report = Report(f"{'Estimated ANI' if estimated else 'OrthoANI'} {compared}", TASK)
    facts = {
        "genomes": len(set(names)),
        "pairs": total,
        f"pairs of {settings.min_ani:g}% or more": len(values),
    }
    marks = {"species": _SPECIES} if settings.min_ani <= _SPECIES else {}
    if marks:
        facts[f"pairs above {_SPECIES}%"] = (values > _SPECIES).sum()
    report.section("Summary", Facts(facts))
    absent = f"below {settings.min_ani:g}% ANI, too short, or with too little in common to measure"
    report.section("Look up a pair", PairLookup(names, pairs, queries, absent))
    if len(values):
        spread = histogram("ANI of the pairs", {"pairs": values}, "ANI (%)", "Pairs", marks=marks)
        maps = [] if matrix is None else [_heat_map(names, matrix, settings.min_ani)]
        report.section("Identities", *maps, replace(spread, wide=True))
    report.section("Nearest genomes", Text(_NEAREST, muted=True), _nearest(names, queries, pairs))
    report.methods(*_methods(len(names), queries, settings))
    table = "nearest.tsv" if queries < len(names) else "matrix.tsv"
    return report.write(
        path, [path.with_name(table)] * (queries < len(names) or matrix is not None)
    )


def _methods(genomes: int, queries: int, settings: AniSettings) -> list[str]:
    compared = f"all pairs of {counted(genomes, 'genome')}"
    if queries < genomes:
        compared = f"{counted(queries, 'genome')} with {counted(genomes - queries, 'reference')}"
    return [
        f"We compared {compared} by their average nucleotide identity (ANI).",
        "It was estimated from sketches of their k-mers, without alignment."
        if settings.align == "never"
        else "Pairs were screened by sketches of their k-mers. For the related ones, OrthoANI "
        "(Lee et al. 2016) was computed from the reciprocal best hits of fragments of 1,020 bp, "
        "with genomill's own aligner in place of BLAST. Unknown bases, and paralogues that paired "
        "up between two partial genomes, did not count.",
        f"Pairs below {settings.min_ani:g}% were left out.",
    ]


def _heat_map(names: Sequence[str], matrix: Array, min_ani: float) -> Figure:
    values = matrix[np.triu_indices(len(names), 1)]
    tree = hierarchy.linkage(100 - np.nan_to_num(values, nan=MIN_ANI), "average")
    caption = (
        "Genomes are in the order of average linkage, whose tree is on the left. "
        f"Blank pairs are below {min_ani:g}%, or have too little in common to measure. The tree "
        f"takes them as {MIN_ANI:g}%, so its deep branches say nothing of descent."
    )
    return heat_map("Heat map", names, matrix, tree, Scale("ANI (%)", 2, False, "genomes"), caption)


def _nearest(names: Sequence[str], queries: int, pairs: Array) -> Table:
    """As in nearest.tsv."""
    merits = pairs["ani"] + 100 * (np.maximum(pairs["aligned_a"], pairs["aligned_b"]) >= COVERING)
    highest, rows = np.full(len(names), -np.inf), np.full(len(names), -1)
    for side in "ab":
        np.maximum.at(highest, pairs[side], merits)
    for side in "ab":
        best = np.flatnonzero(merits == highest[pairs[side]])
        np.maximum.at(rows, pairs[side][best], best)
    paired = np.flatnonzero(rows[:queries] >= 0)
    chosen = pairs[rows[paired]]
    is_first = chosen["a"] == paired
    others, figures = np.full(queries, None), np.full((2, queries), np.nan)
    others[paired] = [names[n] for n in np.where(is_first, chosen["b"], chosen["a"]).tolist()]
    aligned = np.where(is_first, chosen["aligned_a"], chosen["aligned_b"])
    figures[:, paired] = chosen["ani"], 100 * aligned
    return Table.of_columns(
        {
            "Genome": names[:queries],
            "Nearest": others.tolist(),
            "ANI (%)": figures[0],
            "Aligned part of the genome (%)": figures[1].round(),
        }
    )
