"""The report of all pairs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.cluster import hierarchy

from genomill.ani.result import MIN_ANI
from genomill.compute.arrays import Array
from genomill.report.figures import histogram
from genomill.report.page import Facts, Figure, Report, Table

_SPECIES = 95
_MOST_LABELS = 60
_MOST_CELLS = 800  # a side; more could not be told apart on a screen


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
    report.section("Identities", _heat_map(names, matrix, values), spread)
    report.section("Nearest genomes", _nearest(names, matrix))
    return report.write(path)


def _heat_map(names: Sequence[str], matrix: Array, values: Array) -> Figure:
    tree = hierarchy.linkage(100 - np.nan_to_num(values, nan=MIN_ANI), "average")
    step = -(-len(names) // _MOST_CELLS)
    order = hierarchy.leaves_list(tree)[::step]
    labels = [names[place] for place in order]
    cells = {
        "type": "heatmap",
        "x": labels,
        "y": labels,
        "z": matrix[np.ix_(order, order)].round(2),
        "colorscale": "Viridis",
        "zmax": 100,
        "zmin": np.floor(np.nanmin(matrix, initial=99)),
        "colorbar": {"title": {"text": "ANI (%)"}},
        "hoverongaps": False,
        "hovertemplate": "%{y}<br>%{x}<br>%{z}%<extra></extra>",
    }
    axis = {"type": "category", "showticklabels": len(order) <= _MOST_LABELS, "showgrid": False}
    axis |= {"constrain": "domain", "dtick": 1, "tickfont": {"size": 10}}
    layout = {
        "height": 850,
        "xaxis": axis,
        "yaxis": axis | {"autorange": "reversed", "scaleanchor": "x"},
    }
    thinned = f" One genome in {step} is drawn; matrix.tsv has all." if step > 1 else ""
    caption = f"Ordered by average linkage. Blank pairs are too distant or too short.{thinned}"
    return Figure("Heat map", [cells], layout, caption, wide=True)


def _nearest(names: Sequence[str], matrix: Array) -> Table:
    others = np.where(np.eye(len(names), dtype=bool), 0, np.nan_to_num(matrix))
    rows = [
        (name, names[best], row[best]) if row[best] else (name, None, None)
        for name, row, best in zip(names, others, others.argmax(axis=1), strict=True)
    ]
    return Table(("Genome", "Nearest", "ANI (%)"), rows)
