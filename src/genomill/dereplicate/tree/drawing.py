"""The tree as a figure of the report, coloured by phylum."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from genomill.dereplicate.tree.inference import Phylogeny
from genomill.dereplicate.tree.newick import Node, children_of
from genomill.genomes.collection import Genome
from genomill.report.figures import axes
from genomill.report.page import Figure

_MOST_LABELS = 400
_WELL_SUPPORTED = 0.95
_COLOURS_IN_THEME = 16
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "star", "cross")
_GREY = "#55616e"


def tree_figure(tree: Phylogeny) -> Figure:
    nodes, children = tree.nodes, children_of(tree.nodes)
    x, y = _places(nodes, children)
    labelled = len(tree.genomes) <= _MOST_LABELS
    by_phylum = defaultdict(list)
    for number, node in enumerate(nodes):
        if not children[number]:
            by_phylum[tree.genomes[int(node.label)].phylum].append(number)
    # From the top down, so that the legend runs like the tree.
    phyla = sorted(by_phylum, key=lambda phylum: (not phylum, min(y[n] for n in by_phylum[phylum])))
    traces: list[dict[str, Any]] = [
        {
            "name": phylum or "no phylum",
            "x": [x[leaf] for leaf in by_phylum[phylum]],
            "y": [y[leaf] for leaf in by_phylum[phylum]],
            "text": [_label(tree.genomes[int(nodes[leaf].label)]) for leaf in by_phylum[phylum]],
            "mode": "markers+text" if labelled else "markers",
            "textposition": "middle right",
            "textfont": {"size": 11},
            "cliponaxis": False,
            "hoverinfo": "text+name",
            "marker": {
                "size": 9 if labelled else 5,
                "symbol": _SYMBOLS[place // _COLOURS_IN_THEME % len(_SYMBOLS)],
            }
            | ({} if phylum else {"color": "#b4bcc5"}),
            "zorder": 1,
        }
        for place, phylum in enumerate(phyla)
    ]
    layout = axes(
        "Substitutions per site",
        "",
        xaxis={
            "range": [-0.01 * max(x), (1.9 if labelled else 1.02) * max(x) or 1],
            "showgrid": False,
            "zeroline": False,
        },
        yaxis={"visible": False, "range": [len(tree.genomes), -1]},
        height=120 + max(17 * min(len(tree.genomes), _MOST_LABELS if labelled else 60), 200),
        legend={"orientation": "v", "x": 1.01, "y": 1, "yanchor": "top"},
        showlegend=any(phyla),
    )
    caption = (
        f"Maximum likelihood (VeryFastTree, LG+CAT) on {tree.supermatrix.shape[1]:,} columns of "
        "ribosomal proteins, rooted at the midpoint. A node's dot is filled where its SH-like "
        f"support is at least {_WELL_SUPPORTED}."
    )
    data = [*traces, _branches(nodes, x, y), _supports(nodes, children, x, y)]
    return Figure("Tree of the representatives", data, layout, caption, wide=True)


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
    links = [(node.parent, number) for number, node in enumerate(nodes) if node.parent >= 0]
    return {
        "x": [value for parent, child in links for value in (x[parent], x[parent], x[child], None)],
        "y": [value for parent, child in links for value in (y[parent], y[child], y[child], None)],
        "mode": "lines",
        "line": {"color": _GREY, "width": 1},
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _supports(
    nodes: Sequence[Node], children: list[list[int]], x: list[float], y: list[float]
) -> dict[str, Any]:
    supports = {n: float(node.label) for n, node in enumerate(nodes) if children[n] and node.label}
    fills = [_GREY if support >= _WELL_SUPPORTED else "white" for support in supports.values()]
    return {
        "x": [x[number] for number in supports],
        "y": [y[number] for number in supports],
        "text": [f"support {support:g}" for support in supports.values()],
        "mode": "markers",
        "marker": {"size": 5, "color": fills, "line": {"color": _GREY, "width": 1}},
        "hoverinfo": "text",
        "showlegend": False,
    }


def _label(genome: Genome) -> str:
    taxon = next(filter(None, reversed(genome.lineage)), "")
    name = genome.name.removesuffix("_genomic")
    return f" {taxon.replace('Candidatus ', 'Ca. ')} ({name})" if taxon else f" {name}"
