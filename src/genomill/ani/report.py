"""The report of all pairs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.cluster import hierarchy

from genomill.ani.result import MIN_ANI
from genomill.compute.arrays import Array
from genomill.report.figures import histogram
from genomill.report.heatmap import Scale, heat_map
from genomill.report.page import Facts, Figure, Report, Table

_SPECIES = 95


def write_report(path: Path, names: Sequence[str], matrix: Array) -> Path:
    values = matrix[np.triu_indices(len(names), 1)]
    report = Report("OrthoANI of all pairs")
    facts = {
        "genomes": len(names),
        "pairs": len(values),
        "pairs with an ANI": np.isfinite(values).sum(),
        f"pairs above {_SPECIES}%": (values > _SPECIES).sum(),
    }
    report.section("Summary", Facts(facts))
    spread = histogram(
        "ANI of the pairs", {"pairs": values}, "ANI (%)", "Pairs", marks={"species": _SPECIES}
    )
    if np.isfinite(values).any():
        report.section("Identities", _heat_map(names, matrix, values), replace(spread, wide=True))
    report.section("Nearest genomes", _nearest(names, matrix))
    return report.write(path)


def _heat_map(names: Sequence[str], matrix: Array, values: Array) -> Figure:
    tree = hierarchy.linkage(100 - np.nan_to_num(values, nan=MIN_ANI), "average")
    caption = (
        "Genomes are in the order of average linkage, whose tree is on the left. "
        "Blank pairs are too distant or too short for an ANI."
    )
    return heat_map("Heat map", names, matrix, tree, Scale("ANI (%)", 2, False), caption)


def _nearest(names: Sequence[str], matrix: Array) -> Table:
    others = np.where(np.eye(len(names), dtype=bool), 0, np.nan_to_num(matrix))
    rows = [
        (name, names[best], row[best]) if row[best] else (name, None, None)
        for name, row, best in zip(names, others, others.argmax(axis=1), strict=True)
    ]
    return Table(("Genome", "Nearest", "ANI (%)"), rows)
