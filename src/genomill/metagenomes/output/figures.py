"""The report's figures. Each has a view for every column of the sheet, and a bounded size."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from genomill.compute.arrays import Array
from genomill.errors import counted, shortened
from genomill.metagenomes.statistics.columns import Variable
from genomill.metagenomes.statistics.ordination import network_layout
from genomill.report import heatmap
from genomill.report.colours import (
    GREY,
    Colourings,
    Group,
    Trace,
    by_label,
    by_number,
    uncoloured,
)
from genomill.report.figures import HIDDEN_AXIS, LEGEND_BESIDE, axes, coloured, lines, marker_lines
from genomill.report.page import Figure

_MOST_LARGE_POINTS, _MOST_BARS = 60, 24
_MOST_LINKS, _MOST_SPECTRA = 5000, 100
_LINKS_A_SAMPLE = 3
_LINK_COLOURS = ("#d9d4e7", "#b7a9d3", "#937bbd", "#6f4ca3", "#45197f")


def colourings(columns: Sequence[Variable], samples: int) -> Colourings:
    """The groups of each column. Columns with a single value come last."""
    return {
        column.name: by_label(column.cells)
        if column.numbers is None
        else by_number(column.numbers, column.name)
        for column in sorted(columns, key=lambda column: len(set(column.cells)) < 2)
    } or uncoloured(samples)


def _with_points(
    figure: Figure, names: Sequence[str], places: Array, by_column: Colourings
) -> Figure:
    def draw(group: Group) -> Trace:
        return {
            "x": places[group.rows, 0],
            "y": places[group.rows, 1],
            "text": [names[row] for row in group.rows],
            "mode": "markers",
            "marker": group.marker | {"size": 10 if len(names) <= _MOST_LARGE_POINTS else 5},
            "hovertemplate": "%{text}<extra></extra>",
        }

    return coloured(replace(figure, names=len(names) <= _MOST_BARS), by_column, draw)


def heat_map(
    names: Sequence[str], distances: Array, tree: Array, unit: str, by_column: Colourings
) -> Figure:
    caption = "Samples are in the order of Ward's clustering, whose tree is on the left."
    scale = heatmap.Scale(unit[0].upper() + unit[1:], 3, is_distance=True)
    return heatmap.heat_map("Distances", names, distances, tree, scale, caption, by_column)


def coordinates(
    names: Sequence[str], places: Array, shares: Array, by_column: Colourings
) -> Figure:
    titles = [f"PCo{number} ({share:.1%})" for number, share in enumerate(shares, 1)]
    layout = axes(*titles, height=440, yaxis={"scaleanchor": "x"})
    caption = "Percentages are shares of the sum of the positive eigenvalues."
    figure = Figure("Principal coordinates", [], layout, caption)
    return _with_points(figure, names, places, by_column)


def network(
    names: Sequence[str],
    distances: Array,
    start: Array,
    cutoff: float | None,
    by_column: Colourings,
) -> Figure:
    i, j = np.triu_indices(len(names), 1)
    pairs = distances[i, j]
    if cutoff is None:
        rank = min(_LINKS_A_SAMPLE * len(names) // 2, max(len(pairs) // 3, 1)) - 1
        cutoff = float(np.partition(pairs, rank)[rank])
    within = np.flatnonzero((pairs <= cutoff) & (pairs < 1))
    shown = within[np.argsort(pairs[within], kind="stable")[:_MOST_LINKS]]
    places = network_layout(start, (i[shown], j[shown]))
    ends = places[np.column_stack([i[shown], j[shown]])].round(4)
    caption = f"{counted(len(within), 'link')} at a distance of {cutoff:.4g} or less."
    if len(shown) < len(within):
        caption += f" The shortest {len(shown):,} are drawn."
    layout = {"height": 440, "xaxis": HIDDEN_AXIS, "yaxis": HIDDEN_AXIS}
    data = _links(ends, 1 - pairs[shown])
    layout["legend2"] = LEGEND_BESIDE | {"title": {"text": "Similarity"}}
    caption += " The more similar two samples are, the thicker and darker is their link."
    figure = Figure("Similarity network", data, layout, caption, least_width=440)
    return _with_points(figure, names, places, by_column)


def _links(ends: Array, similarities: Array) -> list[Trace]:
    """A trace for each of a few equal steps of similarity, the strongest on top."""
    if not len(similarities):
        return []
    cuts = np.linspace(similarities.min(), similarities.max(), len(_LINK_COLOURS) + 1)
    steps = np.digitize(similarities, cuts[1:-1])
    traces = []
    for step in np.unique(steps).tolist():
        some, values = ends[steps == step], similarities[steps == step]
        label = " to ".join(dict.fromkeys(f"{value:.3g}" for value in (values.min(), values.max())))
        style = {"line": {"color": _LINK_COLOURS[step], "width": 1 + step}, "name": label}
        entry = {"showlegend": True, "legend": "legend2", "legendrank": -step}
        traces.append(lines(some[..., 0], some[..., 1], GREY) | style | entry)
    return traces


def depths(names: Sequence[str], kmers: Sequence[int], by_column: Colourings) -> Figure:
    values = np.array(kmers)
    few = len(names) <= _MOST_BARS
    order = np.argsort(-values, kind="stable")
    positions = np.argsort(order)

    def draw(group: Group) -> Trace:
        return {
            "type": "bar" if few else "scatter",
            "mode": "markers",
            "x": positions[group.rows],
            "y": values[group.rows],
            "width": 0.8,
            "customdata": [names[row] for row in group.rows],
            "marker": group.marker | {"size": 5},
            "hovertemplate": "%{customdata}: %{y:,}<extra></extra>",
        }

    ticks = {
        "tickvals": np.arange(len(names)),
        "ticktext": [shortened(names[row], 24) for row in order],
        "tickangle": -90,
    }
    layout = axes(
        "Samples, deepest first",
        "Total k-mers",
        xaxis=ticks if few else {},
        yaxis={"rangemode": "tozero"},
        height=400,
    )
    return coloured(Figure("Depth", [], layout, least_width=440 * few), by_column, draw)


def spectra(
    names: Sequence[str], exact: Sequence[Array], min_count: int, by_column: Colourings
) -> Figure:
    top = max(int(counts[-1]) for counts, _ in exact)
    edges = np.unique(np.ceil(1.2 ** np.arange(np.log(top + 1) / np.log(1.2) + 2)))
    middles = np.sqrt(edges[:-1] * (edges[1:] - 1)).round(2)
    shown = set(np.linspace(0, len(names) - 1, _MOST_SPECTRA).round().astype(int).tolist())

    def draw(group: Group) -> Trace:
        x, y, text, colours = (list[Any]() for _ in range(4))
        colour = group.marker["color"]
        for place, row in enumerate(group.rows):
            if row in shown:
                counts, kmers = exact[row]
                means = np.histogram(counts, edges, weights=kmers)[0] / np.diff(edges)
                x += [*middles[means > 0], None]
                y += [*means[means > 0], None]
                text += [names[row]] * (len(x) - len(text))
                if not isinstance(colour, str):
                    colours += [colour[place]] * (len(x) - len(colours))
        return {
            "x": x,
            "y": y,
            "text": text,
            "mode": "lines+markers",
            "line": {"color": GREY if colours else colour, "width": 1},
            "marker": group.marker | {"size": 3, "color": colours or colour},
            "hovertemplate": "%{text}<br>%{y:,.3~r} k-mers at %{x:,.3~r}<extra></extra>",
        }

    log = {"type": "log"}
    marks = marker_lines({"min_count": min_count} if min_count > 1 else {})
    layout = axes(
        "Times seen in the sample",
        "Distinct k-mers",
        xaxis=log,
        yaxis=log,
        shapes=marks,
        height=400,
    )
    layout["legend"] = {"y": 1.06} if marks else {}
    caption = "Before any filter; large counts are averaged in bins."
    if len(shown) < len(names):
        caption += f" {len(shown)} of the samples are drawn."
    return coloured(Figure("K-mer spectra", [], layout, caption), by_column, draw)
