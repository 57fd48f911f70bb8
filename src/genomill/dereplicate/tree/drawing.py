"""The tree as a figure of the report, coloured by phylum."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from genomill.dereplicate.tree.inference import Phylogeny
from genomill.errors import shortened
from genomill.genomes.columns import Genome
from genomill.io.newick import Node, children_of
from genomill.report.colours import DARK_GREY, GREY, nth_marker
from genomill.report.figures import LEGEND_BESIDE, axes, lines
from genomill.report.page import Figure

_MOST_LABELS = 400
_WELL_SUPPORTED = 0.95
# In pixels: the width between the margins, and that of the legend and of a letter.
_WIDTH, _LEGEND, _LETTER = 1020, 250, 6.3
_ACCESSION = re.compile(r"GC[AF]_\d{9}\.\d+")


def tree_figure(tree: Phylogeny) -> Figure:
    nodes, children = tree.nodes, children_of(tree.nodes)
    x, y = _places(nodes, children)
    leaves = {n: tree.genomes[int(node.label)] for n, node in enumerate(nodes) if not children[n]}
    labels = {leaf: _label(genome) for leaf, genome in leaves.items()}
    labelled = len(leaves) <= _MOST_LABELS
    # From the top down, so that the legend runs like the tree.
    by_phylum = defaultdict(list)
    for leaf in sorted(leaves, key=lambda leaf: (not leaves[leaf].phylum, y[leaf])):
        by_phylum[leaves[leaf].phylum].append(leaf)
    traces: list[dict[str, Any]] = [
        {
            "name": shortened(phylum, 30) or "no phylum",
            "x": [x[leaf] for leaf in members],
            "y": [y[leaf] for leaf in members],
            "text": [labels[leaf] for leaf in members],
            "mode": "markers+text" if labelled else "markers",
            "textposition": "middle right",
            "textfont": {"size": 11},
            "cliponaxis": False,  # plotly.js ignores this for a trace with a zorder
            "hoverinfo": "text+name",
            "marker": {"size": 9 if labelled else 5}
            | (nth_marker(place) if phylum else {"color": GREY}),
        }
        for place, (phylum, members) in enumerate(by_phylum.items())
    ]
    depth, width = max(x) or 1, _WIDTH - _LEGEND * any(by_phylum)
    share = 1.0  # of the width, that leaves room for every label
    for leaf in filter(x.__getitem__, leaves if labelled else ()):
        share = min(share, (1 - _LETTER * len(labels[leaf]) / width) * depth / x[leaf])
    scale = {"domain": [0, share], "range": [-0.01 * depth, 1.01 * depth]}
    layout = axes(
        "Substitutions per site",
        "",
        "Phylum",
        xaxis=scale | {"showgrid": False, "zeroline": False, "ticks": "outside", "showline": True},
        yaxis={"visible": False, "range": [len(leaves), -1]},
        height=120 + max(17 * (len(leaves) if labelled else 60), 200),
        legend=LEGEND_BESIDE | {"bgcolor": "rgba(0,0,0,0)"},
        margin={"l": 10},
        showlegend=any(by_phylum),
    )
    caption = (
        f"Maximum likelihood (VeryFastTree, LG+CAT) on {tree.columns:,} columns of "
        "universal proteins, rooted at the midpoint."
    )
    data = [_branches(nodes, x, y)]
    if labelled:
        data.append(_supports(nodes, children, x, y))
        caption += f" A dot is filled where the SH-like support is at least {_WELL_SUPPORTED}."
    title, least = "Tree of the representatives", _WIDTH + 45 if labelled else 600
    return Figure(title, data + traces, layout, caption, wide=True, least_width=least)


def _places(nodes: Sequence[Node], children: list[list[int]]) -> tuple[list[float], list[float]]:
    """Small clades come first, and a node lies midway between its outer children."""
    x, y, sizes = [0.0] * len(nodes), [0.0] * len(nodes), [1] * len(nodes)
    for number in reversed(range(len(nodes))):
        sizes[number] = sum(sizes[child] for child in children[number]) or 1
    for number in range(len(nodes)):  # y is of a clade's first leaf for now
        row = y[number]
        for child in sorted(children[number], key=sizes.__getitem__):
            x[child], y[child] = x[number] + nodes[child].length, row
            row += sizes[child]
    for number in reversed(range(len(nodes))):
        if rows := [y[child] for child in children[number]]:
            y[number] = (min(rows) + max(rows)) / 2
    return x, y


def _branches(nodes: Sequence[Node], x: list[float], y: list[float]) -> dict[str, Any]:
    corners = np.array([(node.parent, n) for n, node in enumerate(nodes) if node.parent >= 0])
    return lines(np.array(x)[corners[:, [0, 0, 1]]], np.array(y)[corners[:, [0, 1, 1]]], DARK_GREY)


def _supports(
    nodes: Sequence[Node], children: list[list[int]], x: list[float], y: list[float]
) -> dict[str, Any]:
    supports = {n: float(node.label) for n, node in enumerate(nodes) if children[n] and node.label}
    fills = [DARK_GREY if support >= _WELL_SUPPORTED else "white" for support in supports.values()]
    return {
        "x": [x[number] for number in supports],
        "y": [y[number] for number in supports],
        "text": [f"support {support:g}" for support in supports.values()],
        "mode": "markers",
        "marker": {"size": 5, "color": fills, "line": {"color": DARK_GREY, "width": 1}},
        "hoverinfo": "text",
        "showlegend": False,
    }


def _label(genome: Genome) -> str:
    taxon = next(filter(None, reversed(genome.lineage)), "")
    accession = _ACCESSION.match(genome.name)
    name = accession[0] if accession and taxon else shortened(genome.name.removesuffix("_genomic"))
    taxon = shortened(taxon.replace("Candidatus ", "Ca. "), 60)
    return f" {taxon} ({name})" if taxon else f" {name}"
