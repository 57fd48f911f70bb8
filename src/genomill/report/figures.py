"""Figures that several reports draw. Data is binned here, so a report's size is bounded."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from genomill.compute.arrays import Array
from genomill.report.colours import Colourings, Group, Trace, views_of
from genomill.report.page import Figure

HIDDEN_AXIS = {"visible": False}
LEGEND_BESIDE = {"orientation": "v", "x": 1.01, "y": 1, "yanchor": "top"}


def axes(x_title: str, y_title: str, legend_title: str = "", **layout: Any) -> dict[str, Any]:
    """A layout with titled axes. `xaxis`, `yaxis` and `legend` in `layout` add to them."""
    titles = {"xaxis": x_title, "yaxis": y_title, "legend": legend_title}
    return layout | {
        part: {"title": {"text": title}} | layout.get(part, {}) for part, title in titles.items()
    }


def coloured(figure: Figure, colourings: Colourings, draw: Callable[[Group], Trace]) -> Figure:
    """The figure with a menu of colourings. `draw` gives the trace of one group."""
    views = views_of(colourings, draw)
    return replace(figure, views=views, views_label="Colour by", view_titles="legend")


def lines(x: Array, y: Array, colour: str) -> dict[str, Any]:
    """One trace for many thin lines, each a row of x and y."""
    x, y = (np.pad(v.astype(float), ((0, 0), (0, 1)), constant_values=np.nan) for v in (x, y))
    style = {"line": {"color": colour, "width": 1}, "hoverinfo": "skip", "showlegend": False}
    return {"x": x.ravel(), "y": y.ravel(), "mode": "lines"} | style


def marker_lines(marks: Mapping[str, float]) -> list[dict[str, Any]]:
    """Labelled vertical lines, such as cut-offs, for a layout's `shapes`."""
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"dash": "dash", "width": 1}}
    placing = {"textposition": "end", "yanchor": "bottom", "textangle": 0}
    return [
        line | {"x0": x, "x1": x, "label": placing | {"text": label}} for label, x in marks.items()
    ]


def binned(
    title: str,
    edges: Array,
    counts: Mapping[str, Array],
    x_title: str,
    y_title: str,
    *,
    log: bool = False,
    marks: Mapping[str, float] | None = None,
    legend_title: str = "",
) -> Figure:
    """Stacked bars of counts between `edges`, a colour for each series."""
    bars = {"type": "bar", "x": edges[:-1], "width": np.diff(edges), "offset": 0}
    hover = {
        "customdata": edges[1:],
        "hovertemplate": "%{x:,.4~r} to %{customdata:,.4~r}: %{y:,}<extra></extra>",
    }
    data = [bars | hover | {"name": name, "y": values} for name, values in counts.items()]
    x_axis: dict[str, Any] = {"type": "log" if log else "linear"}
    if marks and not log:  # a label at the axis's very end would be cut off
        low, high = min(edges[0], *marks.values()), max(edges[-1], *marks.values())
        room = 0.15 * (high - low)
        x_axis["range"] = [
            min(low, min(marks.values()) - room),
            max(high, max(marks.values()) + room),
        ]
    layout = axes(
        x_title,
        y_title,
        legend_title,
        xaxis=x_axis,
        barmode="stack",
        shapes=marker_lines(marks or {}),
        legend={"y": 1.08} if marks else {},  # above their labels
    )
    return Figure(title, data, layout)


def histogram(
    title: str,
    series: Mapping[str, Array],
    x_title: str,
    y_title: str,
    *,
    log: bool = False,
    bins: int = 30,
    marks: Mapping[str, float] | None = None,
    caption: str = "",
    legend_title: str = "",
) -> Figure:
    """`binned`, from values. Missing ones are left out, and on a log axis those up to 0."""
    shown = {
        name: values[np.isfinite(values) & ((values > 0) | (not log))]
        for name, values in series.items()
    }
    everything = np.concatenate(list(shown.values()))
    low, high = (float(everything.min()), float(everything.max())) if len(everything) else (0, 0)
    span = np.ptp([low, high, *(marks or {}).values()])  # of the axis
    are_few_counts = span <= bins and not np.any(everything % 1)
    if are_few_counts:
        edges, log = np.arange(low - 0.5, high + 1), False
    elif log:
        edges = 10 ** np.histogram_bin_edges(np.log10(everything), bins)
        edges[[0, -1]] *= 1 - 1e-9, 1 + 1e-9  # rounding must not lose the extremes
    else:
        edges = _round_edges(low, high, max(span, 1e-3 * abs(high), 1e-300) / bins)
    counts = {name: np.histogram(values, edges)[0] for name, values in shown.items()}
    figure = binned(
        title, edges, counts, x_title, y_title, log=log, marks=marks, legend_title=legend_title
    )
    if are_few_counts:  # plotly.js would number the bars' edges
        figure.layout["xaxis"].update(tick0=0, dtick=1 if span <= 10 else 5)
        figure.layout["xaxis"].setdefault("range", edges[[0, -1]])
    # A series without values stays, so that the others keep their colours.
    data = [bars if bars["y"].any() else {**bars, "showlegend": False} for bars in figure.data]
    return replace(figure, data=data, caption=caption)


def _round_edges(low: float, high: float, wanted: float) -> Array:
    """Of a round width near `wanted`, so that a usual cut-off lies between two bars."""
    widths = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(wanted))
    width = widths[np.abs(np.log(widths / wanted)).argmin()]
    first = np.floor(low / width)
    steps = np.arange(first, max(np.ceil(high / width), first + 1) + 1)
    edges = np.array([float(f"{edge:.12g}") for edge in steps * width])
    edges[[0, -1]] = min(edges[0], low), max(edges[-1], high)
    return edges
