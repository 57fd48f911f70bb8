"""The report's figures. Variants are binned or thinned, so no figure grows with their number."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from genomill.compute.arrays import Array
from genomill.errors import counted, shortened
from genomill.io.tsv import cell
from genomill.report.colours import COLOURS, Group, by_label, by_number, uncoloured
from genomill.report.figures import LEGEND_BESIDE, axes, coloured, histogram
from genomill.report.page import Block, Facts, Figure, Table, Text
from genomill.variants.statistics.association import SITE, inflation_of
from genomill.variants.storage.ordering import table_reader
from genomill.variants.storage.views import PartView, column_of

GENOME_WIDE = 5e-8
TOP_HITS = 100
_TITLES = {
    "call_rate": "Call rate",
    "dp_mean": "Mean depth",
    "gq_mean": "Mean genotype quality",
    "r_ti_tv": "Transitions per transversion",
    "r_het_hom_var": "Heterozygous per homozygous alternate call",
    "n_singleton": "Singletons",
    "MAF": "Minor allele frequency",
    "inbreeding": "Inbreeding coefficient",
    "imputation_r2": "Imputation quality",
    "p_value_hwe": "Hardy-Weinberg equilibrium",
}
_GRID = 500, 100  # a scatter plot keeps one point in each cell of this
_MOST_POINTS, _MOST_SAMPLES, _LEAST_SAMPLES = 200_000, 10_000, 500
_MOST_GROUPS, _MOST_NUMBERED_GROUPS = 2 * len(COLOURS), 8
_LETTERS_ACROSS, _MANHATTAN_WIDTH = 120, 960  # the letters that fit this many pixels
_MINUS_LOG = "\N{MINUS SIGN}log₁₀"
_HIT_COLUMNS = [*SITE, "alt_frequency", "beta", "standard_error", "p_value", "test"]
_HIT_TITLES = (
    "Contig",
    "Position",
    "ID",
    "Ref",
    "Alt",
    "Alt frequency",
    "Beta",
    "SE",
    "P value",
    "Test",
)
_LEAST_P, _MOST_HEIGHT = 1e-320, 1e6  # the latter for a perfect fit

Marks = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class TraitSummary:
    model: str
    tested: int
    inflation: str
    significant: int
    blocks: list[Block]
    uses_firth: bool


def sample_histograms(samples: pa.Table, kept: Array, marks: Marks) -> list[Block]:
    return _histograms(
        samples.schema, lambda name: samples[name].to_numpy(), kept, marks, "Samples"
    )


def variant_histograms(views: Sequence[PartView], marks: Marks) -> list[Block]:
    if not views:
        return []
    fields = [field for layer in views[0].layers for field in layer.schema]
    hidden = () if "r_het_hom_var" in marks else ("r_het_hom_var",)
    schema = pa.schema([("qual", pa.float64()), *(f for f in fields if f.name not in hidden)])
    kept = column_of(views, "kept") > 0
    return _histograms(schema, lambda name: column_of(views, name), kept, marks, "Variants")


def _histograms(
    schema: pa.Schema, column: Callable[[str], Array], kept: Array, marks: Marks, unit: str
) -> list[Block]:
    """Of the usual metrics, and of every other one that a filter cuts."""
    blocks: list[Block] = []
    constants = []
    for field in schema:
        name, cuts = field.name, marks.get(field.name.casefold(), ())
        if not (_is_number(field.type) and (name in _TITLES or cuts)):
            continue
        title = _TITLES.get(name, name)
        values, axis = column(name).astype(float), title
        places = {f"{cut:g}".replace("e-0", "e-"): cut for cut in cuts}
        if name.startswith("p_value"):
            values, axis = _minus_log(values), f"{_MINUS_LOG} p, {title}"
            places = {label: -np.log10(cut) for label, cut in places.items() if cut > 0}
        known = values[np.isfinite(values)]
        if len(known) and known.min() == known.max() and not name.startswith("p_value"):
            constants.append(f"{title}: {known[0]:g} throughout.")
        elif len(known):
            series = {"kept": values[kept]} | ({} if kept.all() else {"removed": values[~kept]})
            blocks.append(
                histogram(title, series, axis, unit, bins=40, marks=places, legend_title=unit)
            )
    return blocks + [Text(" ".join(constants), muted=True)] * bool(constants)


def pca_figures(
    samples: pa.Table, explained: Sequence[float], annotations: pa.Table
) -> list[Block]:
    """`samples` has the PCs, and `annotations` has a row for each of them."""
    shares, names = 100 * np.array(explained), samples["sample"].to_pylist()
    pcs = [f"PC{number + 1}" for number in range(len(shares))]
    are_own = bool(np.isfinite(shares).any())
    pairs = [(first, first + 1) for first in (0, 2) if first + 1 < len(pcs)]
    most = np.clip(_MOST_POINTS // (2 * annotations.num_columns + 1), _LEAST_SAMPLES, _MOST_SAMPLES)
    shown = np.sort(np.random.default_rng(0).permutation(len(names))[:most])
    caption = f"A random {len(shown):,} of the samples." if len(shown) < len(names) else ""
    groups = {
        name: _groups(annotations[name].take(shown), name) for name in annotations.column_names
    }
    # A column whose groups all have a colour of their own is shown first.
    colourings = dict(sorted(groups.items(), key=lambda named: len(named[1]) > len(COLOURS)))
    blocks: list[Block] = []
    for pair in pairs:
        x, y = (_rounded(samples[pcs[place]].to_numpy()[shown]) for place in pair)
        points = {"x": x, "y": y, "text": np.array(names)[shown]}
        titles = (pcs[place] + f" ({shares[place]:.2g}%)" * are_own for place in pair)
        layout = axes(*titles, height=440, legend=LEGEND_BESIDE)
        title = " and ".join(pcs[place] for place in pair)
        figure = Figure(title, [], layout, caption, names=False, least_width=440)
        draw = partial(_some_points, points)
        blocks.append(coloured(figure, colourings or uncoloured(len(shown)), draw))
    bars = [{"type": "bar", "x": pcs, "y": shares}]
    return (
        [*blocks, Figure("Variance explained", bars, axes("Component", "Variance (%)"))]
        if are_own
        else blocks
    )


def _some_points(points: Mapping[str, Array], group: Group) -> dict[str, Any]:
    some = {key: values[group.rows] for key, values in points.items()}
    return _markers(some, opacity=0.8, **group.marker)


def _markers(points: Mapping[str, Any], **marker: Any) -> dict[str, Any]:
    hover = {"hoverinfo": "text" if "text" in points else "skip"}
    return {"type": "scatter", "mode": "markers", "marker": {"size": 5} | marker, **hover, **points}


def _groups(column: pa.ChunkedArray, name: str) -> list[Group]:
    if _is_number(column.type):
        numbers = column.to_numpy().astype(float)
        if len(np.unique(numbers[np.isfinite(numbers)])) > _MOST_NUMBERED_GROUPS:
            return by_number(numbers, name)
    labels = [
        value if isinstance(value, str | None) else cell(value) for value in column.to_pylist()
    ]
    return by_label(labels, _MOST_GROUPS)


def summarise_trait(
    name: str, model: str, views: Sequence[PartView], contigs: Sequence[str]
) -> TraitSummary:
    p_values = column_of(views, "p_value")
    tested = np.flatnonzero(~np.isnan(p_values))
    inflation, significant = inflation_of(views), int(np.count_nonzero(p_values < GENOME_WIDE))
    lambda_gc = "unknown (too few common variants)" if np.isnan(inflation) else f"{inflation:.3f}"
    facts = {"Variants tested": len(tested), "Lambda": lambda_gc, "p < 5e-8": significant}
    blocks: list[Block] = [Facts(facts)]
    notes = Counter[str]()
    for view in views:
        counts = view.table(["note"])["note"].drop_null().value_counts().to_pylist()
        notes.update({count["values"]: count["counts"] for count in counts})
    blocks += [
        Text(f"{counted(n, 'variant')}: {note}.", muted=True) for note, n in sorted(notes.items())
    ]
    if len(tested):
        heights = np.minimum(column_of(views, "neg_log10_p"), _MOST_HEIGHT)
        heights = heights[order := tested[_descending(heights[tested])]]
        top = table_reader(views, _HIT_COLUMNS, coded=True)(
            np.concatenate([v.rows for v in views])[order[:TOP_HITS]]
        )
        top = top.select(_HIT_COLUMNS)
        rows = [tuple(row.values()) for row in top.to_pylist()]
        labels = [f"{row[0]}:{row[1]} {row[3]}>{row[4]} {row[2] or ''}"[:80] for row in rows]
        blocks += [
            _manhattan(name, views, contigs, order, heights, labels),
            _quantiles(name, heights, lambda_gc),
            Table(
                _HIT_TITLES, rows, "Top hits", total=len(tested), source=f"association.{name}.tsv"
            ),
            Text("Beta is the effect of one more alt allele.", muted=True),
        ]
    uses_firth = any("Firth" in text for text in (model, *notes))
    return TraitSummary(model, len(tested), lambda_gc, significant, blocks, uses_firth)


def _descending(heights: Array) -> Array:
    """A stable order, by two of the vectorised sorts: together they take half as long."""
    order = np.argsort(-heights)
    ranks = np.cumsum(np.r_[0, np.diff(heights[order]) != 0])
    stable: Array = np.sort(ranks * len(order) + order) % len(order)
    return stable


def _manhattan(
    name: str,
    views: Sequence[PartView],
    contigs: Sequence[str],
    order: Array,
    heights: Array,
    labels: Sequence[str],
) -> Figure:
    ranks = np.concatenate([view.places_in("contig", contigs) for view in views])[order]
    x = column_of(views, "position")[order]
    firsts, lasts = np.full(len(contigs), np.inf), np.full(len(contigs), -np.inf)
    np.minimum.at(firsts, ranks, x)
    np.maximum.at(lasts, ranks, x)
    used = np.isfinite(firsts)
    spans = np.where(used, lasts - firsts + 1, 0)
    widths = spans + used * 0.1 * spans.sum() / used.sum()
    starts = np.cumsum(widths) - widths
    x += (starts - firsts)[ranks]
    shown = _thinned(x, heights)
    shades = (np.cumsum(used) % 2)[ranks[shown]]
    data = [
        _markers({"x": x[some].round(), "y": heights[some].round(2)}, color=colour)
        for some, colour in ((shown[shades == 1], COLOURS[0]), (shown[shades == 0], "#8fbbd9"))
    ]
    top = {"x": x[: len(labels)].round(), "y": heights[: len(labels)].round(2), "text": labels}
    data.append(_markers(top, opacity=0) | {"hoverinfo": "text+y"})
    names = list(compress(contigs, used))
    ticks = _contig_ticks(names, (starts + spans / 2)[used], spans[used])
    level = -np.log10(GENOME_WIDE)
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level}
    layout = axes(
        "Contig",
        f"{_MINUS_LOG} p",
        xaxis=ticks | {"showgrid": False, "zeroline": False},
        yaxis={"range": [0, 1.05 * max(heights[0], level)]},
        shapes=[line | {"line": {"dash": "dash", "width": 1}}],
        showlegend=False,
    )
    caption = "The line marks p = 5e-8. Points that would cover each other are drawn once."
    return Figure(
        f"Manhattan plot of {name}", data, layout, caption, True, least_width=_MANHATTAN_WIDTH
    )


def _contig_ticks(names: Sequence[str], centres: Array, spans: Array) -> dict[str, Any]:
    """The longest contigs first, and of the others those whose names still fit."""
    letter = (centres[-1] + spans[-1] / 2) / _LETTERS_ACROSS
    labels: dict[float, str] = {}
    for place in np.argsort(-spans, kind="stable")[:_LETTERS_ACROSS].tolist():
        label = shortened(re.sub(r"^chr(?=\w{1,2}$)", "", names[place]), 20)
        if all(
            abs(centres[place] - centre) >= letter * (len(label) + len(other) + 1) / 2
            for centre, other in labels.items()
        ):
            labels[centres[place]] = label
    return {"tickvals": list(labels), "ticktext": list(labels.values()), "tickangle": 0}


def _quantiles(name: str, heights: Array, lambda_gc: str) -> Figure:
    expected = -np.log10((np.arange(len(heights)) + 0.5) / len(heights))
    shown = _thinned(expected, heights)
    ends = [0, expected[0]]
    data = [
        {"type": "scatter", "mode": "lines", "x": ends, "y": ends, "line": {"color": "#7f7f7f"}},
        _markers({"x": expected[shown].round(3), "y": heights[shown].round(3)}, color=COLOURS[0]),
    ]
    layout = axes(f"Expected {_MINUS_LOG} p", f"Observed {_MINUS_LOG} p", showlegend=False)
    corner = {"xref": "paper", "yref": "paper", "x": 0.02, "y": 1, "showarrow": False}
    layout["annotations"] = [corner | {"text": f"λ = {lambda_gc}"}]
    return Figure(f"QQ plot of {name}", data, layout)


def _thinned(x: Array, heights: Array) -> Array:
    """The place of the first point in each cell of a grid that is finer at low heights."""
    columns, rows = _GRID
    cells = ((x - x.min()) * (columns / (np.ptp(x) or 1))).astype(np.int32) * (rows + 1)
    cells += (np.log1p(heights / 5) * (rows / np.log1p(max(heights.max(), 10) / 5))).astype(
        np.int32
    )
    firsts = np.full((columns + 1) * (rows + 1), len(x))
    np.minimum.at(firsts, cells, np.arange(len(x)))
    return np.union1d(firsts[firsts < len(x)], np.arange(min(TOP_HITS, len(x))))


def _minus_log(p_values: Array) -> Array:
    heights: Array = -np.log10(np.clip(p_values, _LEAST_P, 1))
    return heights


def _rounded(values: Array) -> Array:
    """To four digits of the largest, which no screen can tell from all."""
    return values.round(3 - int(np.floor(np.log10(np.abs(values).max() or 1))))


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))
