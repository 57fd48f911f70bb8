"""The report's figures. Each has a view for every column of the sheet, and a bounded size."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list

from genomill.compute.arrays import Array
from genomill.errors import counted
from genomill.metagenomes.ordination import network_layout
from genomill.metagenomes.permanova import Column
from genomill.report.figures import axes, marker_lines
from genomill.report.page import Figure, Traces

# Okabe and Ito's colours, then Tol's. Named here so that a group keeps its colour in every figure.
_COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#882255", "#117733", "#999933", "#aa4499", "#44aa99"),
)
_MOST_LABELS, _MOST_POINT_LABELS = 60, 10
_MOST_CELLS, _MOST_LINKS, _MOST_SPECTRA = 250, 5000, 100
_LINKS_A_SAMPLE = 3
_GREY = "#b4bcc5"
_HIDDEN_AXIS = {"visible": False}
_BAR_ABOVE = {"orientation": "h", "thickness": 10, "y": 1, "yanchor": "bottom", "outlinewidth": 0}
_BY_NAME = "%{text}<extra></extra>"

Trace = dict[str, Any]


@dataclass(frozen=True)
class Group:
    """Samples that are drawn as one trace."""

    label: str
    rows: Array
    marker: Trace
    in_legend: bool = True


Colourings = Mapping[str, Sequence[Group]]


def colourings(columns: Sequence[Column], samples: int) -> Colourings:
    """The groups of each column. Columns with a single value come last."""
    plain = {"": [Group("", np.arange(samples), {"color": _COLOURS[0]}, in_legend=False)]}
    useful_first = sorted(columns, key=lambda column: len(set(column.cells)) < 2)
    return {column.name: _groups(column) for column in useful_first} or plain


def _groups(column: Column) -> list[Group]:
    cells = np.array(column.cells, object)
    groups, rest = [], np.ones(len(cells), bool)
    if column.numbers is not None:
        rest = np.isnan(column.numbers)
        bar = _BAR_ABOVE | {"x": 0, "xanchor": "left", "len": 0.55}
        low, high = np.nanmin(column.numbers), np.nanmax(column.numbers)
        scale = {"colorscale": "Portland", "cmin": low, "cmax": high, "colorbar": bar}
        marker = scale | {"color": column.numbers[~rest]}
        groups.append(Group(column.name, np.flatnonzero(~rest), marker, in_legend=False))
    else:
        largest = Counter(filter(None, column.cells)).most_common(len(_COLOURS))
        for colour, (label, _) in zip(_COLOURS, sorted(largest), strict=False):
            groups.append(Group(label, np.flatnonzero(cells == label), {"color": colour}))
            rest &= cells != label
    if rest.any():
        label = "other or missing" if any(cells[rest]) else "missing"
        groups.append(Group(label, np.flatnonzero(rest), {"color": _GREY}))
    return groups


def _views(by_column: Colourings, draw: Callable[[Group], Trace]) -> dict[str, Traces]:
    return {
        column: [
            {"name": group.label, "showlegend": group.in_legend} | draw(group) for group in groups
        ]
        for column, groups in by_column.items()
    }


def _points(names: Sequence[str], places: Array, by_column: Colourings) -> dict[str, Traces]:
    def draw(group: Group) -> Trace:
        return {
            "x": places[group.rows, 0],
            "y": places[group.rows, 1],
            "text": [names[row] for row in group.rows],
            "mode": "markers+text" if len(names) <= _MOST_POINT_LABELS else "markers",
            "textposition": "top center",
            "textfont": {"size": 10},
            "cliponaxis": False,
            "marker": group.marker | {"size": 10 if len(names) <= _MOST_LABELS else 5},
            "hovertemplate": _BY_NAME,
        }

    return _views(by_column, draw)


def _lines(x: Array, y: Array) -> Trace:
    """One trace for many lines, each a row of x and y."""
    x, y = (np.pad(v.astype(float), ((0, 0), (0, 1)), constant_values=np.nan) for v in (x, y))
    return {"x": x.ravel(), "y": y.ravel(), "mode": "lines", "hoverinfo": "skip"}


def heat_map(names: Sequence[str], distances: Array, tree: Array, by_column: Colourings) -> Figure:
    count, order = len(names), leaves_list(tree)
    positions = np.argsort(order)
    step = -(-count // _MOST_CELLS)
    firsts = np.arange(0, count, step)
    sizes = np.diff(firsts, append=count)
    sums = np.add.reduceat(np.add.reduceat(distances[np.ix_(order, order)], firsts), firsts, axis=1)
    pairs = np.outer(sizes, sizes) - np.diag(sizes)
    # The diagonal's zeros would take most of the colour scale.
    means = np.where(pairs, sums / np.maximum(pairs, 1), np.nan)
    labels = [
        names[order[first]] + (f" and {size - 1} more" if size > 1 else "")
        for first, size in zip(firsts, sizes, strict=True)
    ]
    centres = firsts + (step - 1) / 2
    cells = {
        "type": "heatmap",
        "x": centres,
        "y": centres,
        "z": means.round(4),
        "colorscale": "Viridis",
        "reversescale": True,
        "colorbar": _BAR_ABOVE
        | {"title": {"text": "Distance", "side": "top"}, "x": 1, "xanchor": "right", "len": 0.3},
        "hoverongaps": False,
        "hovertemplate": "%{y}<br>%{x}<br>%{z}<extra></extra>",
    }
    branches = {"line": {"color": "#5b6875", "width": 1}, "xaxis": "x2", "showlegend": False}

    def draw(group: Group) -> Trace:
        shape = {"symbol": "square", "size": float(np.clip(400 / count, 4, 14))}
        return {
            "x": np.zeros(len(group.rows)),
            "y": positions[group.rows],
            "xaxis": "x3",
            "text": [names[row] for row in group.rows],
            "mode": "markers",
            "marker": group.marker | shape,
            "hovertemplate": _BY_NAME,
        }

    ticks = {"tickvals": centres, "ticktext": labels, "showgrid": False, "zeroline": False}
    ticks |= {"showticklabels": count <= _MOST_LABELS, "tickfont": {"size": 11}, "ticks": ""}
    layout = {
        "height": int(np.clip(260 + 24 * count, 380, 900)),
        "xaxis": ticks | {"domain": [0.2, 1], "range": [-0.5, count - 0.5], "tickangle": 45},
        "yaxis": ticks | {"side": "right", "range": [count - 0.5, -0.5]},
        "xaxis2": _HIDDEN_AXIS | {"domain": [0, 0.17], "autorange": "reversed"},
        "xaxis3": _HIDDEN_AXIS | {"domain": [0.17, 0.2]},
    }
    caption = "Samples are in the order of Ward's clustering, whose tree is on the left."
    if step > 1:
        caption += f" Each cell is the mean over {step} by {step} neighbouring samples."
    data = [cells, _lines(*_branches(tree, positions)) | branches]
    return Figure("Distances", data, layout, caption, True, _views(by_column, draw), "Colour by")


def _branches(tree: Array, positions: Array) -> tuple[Array, Array]:
    """Each join as a line through four points: their heights, and their places among the tips."""
    children = tree[:, :2].astype(int)
    heights, places = np.append(np.zeros(len(positions)), tree[:, 2]), positions.tolist()
    for left, right in children:
        places.append((places[left] + places[right]) / 2)
    corners = [heights[children[:, 0]], tree[:, 2], tree[:, 2], heights[children[:, 1]]]
    return np.column_stack(corners), np.array(places)[children[:, [0, 0, 1, 1]]]


def coordinates(
    names: Sequence[str], places: Array, shares: Array, by_column: Colourings
) -> Figure:
    titles = [f"Axis {number} ({share:.1%})" for number, share in enumerate(shares, 1)]
    layout = axes(*titles, height=440, yaxis={"scaleanchor": "x"})
    caption = "Percentages are shares of the sum of the positive eigenvalues."
    views = _points(names, places, by_column)
    return Figure("Principal coordinates", [], layout, caption, False, views, "Colour by")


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
    style = {"line": {"color": _GREY, "width": 1}, "showlegend": False}
    caption = f"{counted(len(within), 'link')} at a distance of {cutoff:.4g} or less."
    if len(shown) < len(within):
        caption += f" The shortest {len(shown):,} are drawn."
    layout = {"height": 440, "xaxis": _HIDDEN_AXIS, "yaxis": _HIDDEN_AXIS}
    data, views = [_lines(ends[..., 0], ends[..., 1]) | style], _points(names, places, by_column)
    return Figure("Similarity network", data, layout, caption, False, views, "Colour by")


def depths(names: Sequence[str], kmers: Sequence[int], by_column: Colourings) -> Figure:
    values = np.array(kmers)
    few = len(names) <= _MOST_LABELS // 2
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
        "ticktext": [names[row] for row in order],
        "tickangle": 45,
    }
    x_title = "" if few else "Samples, deepest first"
    layout = axes(
        x_title,
        "Total k-mers",
        xaxis=ticks if few else {},
        yaxis={"rangemode": "tozero"},
        height=400,
    )
    return Figure("Depth", [], layout, "", False, _views(by_column, draw), "Colour by")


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
                means = np.histogram(exact[row][0], edges, weights=exact[row][1])[0] / np.diff(
                    edges
                )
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
            "line": {"color": _GREY if colours else colour, "width": 1},
            "marker": group.marker | {"size": 3, "color": colours or colour},
            "hovertemplate": "%{text}<br>%{y:,.3~r} k-mers at %{x:,.3~r}<extra></extra>",
        }

    log = {"type": "log", "dtick": 1}
    marks = marker_lines({"min_count": min_count} if min_count > 1 else {})
    layout = axes("Count", "Distinct k-mers", xaxis=log, yaxis=log, shapes=marks, height=400)
    caption = "Before any filter; large counts are averaged in bins."
    if len(shown) < len(names):
        caption += f" {len(shown)} of the samples are drawn."
    return Figure("K-mer spectra", [], layout, caption, False, _views(by_column, draw), "Colour by")
