"""The report's figures. Variants are binned or thinned, so no figure grows with their number."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genomill.compute.arrays import Array
from genomill.errors import counted
from genomill.io.tsv import cell
from genomill.report.figures import axes, histogram
from genomill.report.page import Block, Facts, Figure, Table, Text
from genomill.variants.association import COLUMNS, inflation
from genomill.variants.findings import TraitSummary
from genomill.variants.ordering import table_reader
from genomill.variants.pca import Components
from genomill.variants.views import View, column_of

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
    "p_value_hwe": "Hardy-Weinberg equilibrium",
}
_GRID = 500, 100  # a scatter plot keeps one point in each cell of this
_MOST_POINTS, _MOST_SAMPLES, _LEAST_SAMPLES = 200_000, 10_000, 500
_MOST_CATEGORIES, _MOST_LABELS = 16, 40
_LEAST_P = 1e-320

Marks = Mapping[str, Sequence[float]]


def sample_histograms(samples: pa.Table, kept: Array, marks: Marks) -> list[Block]:
    return _histograms(
        samples.schema, lambda name: samples[name].to_numpy(), kept, marks, "Samples"
    )


def variant_histograms(views: Sequence[View], marks: Marks) -> list[Block]:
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
    for field in schema:
        name, cuts = field.name, marks.get(field.name.casefold(), ())
        if not (_is_number(field.type) and (name in _TITLES or cuts)):
            continue
        values, axis = column(name).astype(float), name
        places = {f"{cut:g}": cut for cut in cuts}
        if name.startswith("p_value"):
            values, axis = _minus_log(values), f"-log10 {name}"
            places = {label: -np.log10(cut) for label, cut in places.items() if cut > 0}
        if np.isfinite(values).any():
            series = {"kept": values[kept]} | ({} if kept.all() else {"removed": values[~kept]})
            blocks.append(
                histogram(_TITLES.get(name, name), series, axis, unit, bins=40, marks=places)
            )
    return blocks


def pca_figures(pca: Components, names: Sequence[str], annotations: pa.Table) -> list[Block]:
    """`annotations` has a row for each of the samples, which `names` names."""
    shares = 100 * pca.variance_table["variance_explained"].to_numpy()
    pcs = pca.scores.column_names
    pairs = [(first, first + 1) for first in (0, 2) if first + 1 < len(pcs)]
    most = np.clip(_MOST_POINTS // (2 * annotations.num_columns + 1), _LEAST_SAMPLES, _MOST_SAMPLES)
    shown = np.sort(np.random.default_rng(0).permutation(len(names))[:most])
    caption = f"A random {len(shown):,} of the samples." if len(shown) < len(names) else ""
    blocks: list[Block] = []
    for pair in pairs:
        x, y = (pca.scores[place].to_numpy()[shown] for place in pair)
        points = {"x": _rounded(x), "y": _rounded(y), "text": np.array(names)[shown]}
        views = {
            name: _coloured(points, annotations[name].take(shown))
            for name in annotations.column_names
        }
        data = [] if views else [_markers(points)]
        layout = axes(*(f"{pcs[place]} ({shares[place]:.2g}%)" for place in pair), height=420)
        title = " and ".join(pcs[place] for place in pair)
        blocks.append(Figure(title, data, layout, caption, views=views, views_label="Colour by"))
    bars = [{"type": "bar", "x": pcs, "y": shares}]
    return [*blocks, Figure("Variance explained", bars, axes("", "Percent"))] if pcs else []


def _markers(points: Mapping[str, Any], **marker: Any) -> dict[str, Any]:
    hover = {"hoverinfo": "text" if "text" in points else "skip"}
    return {"type": "scatter", "mode": "markers", "marker": {"size": 5} | marker, **hover, **points}


def _coloured(points: Mapping[str, Array], column: pa.ChunkedArray) -> list[dict[str, Any]]:
    def some(chosen: Array) -> dict[str, Array]:
        return {key: values[chosen] for key, values in points.items()}

    known = column.is_valid().to_numpy()
    labels = np.array([cell(value) for value in column.to_pylist()])
    sizes = Counter(labels[known].tolist())
    traces = []
    if _is_number(column.type) and len(sizes) > _MOST_CATEGORIES // 2:
        colours = {
            "color": column.drop_null().to_numpy(),
            "colorscale": "Viridis",
            "showscale": True,
        }
        traces.append(_markers(some(known), **colours) | {"showlegend": False})
    else:
        common = sorted(label for label, _ in sizes.most_common(_MOST_CATEGORIES))
        for label in common:
            traces.append(_markers(some(known & (labels == label)), opacity=0.8) | {"name": label})
        known &= np.isin(labels, common)
    if not known.all():
        traces.insert(0, _markers(some(~known), color="#c4cad1") | {"name": "other or unknown"})
    return traces


def summarise_trait(name: str, views: Sequence[View], contigs: Sequence[str]) -> TraitSummary:
    p_values = column_of(views, "p_value")
    tested = np.flatnonzero(~np.isnan(p_values))
    lambda_gc, significant = inflation(p_values), int(np.count_nonzero(p_values < GENOME_WIDE))
    facts = {"Variants tested": len(tested), "Lambda": round(lambda_gc, 3), "p < 5e-8": significant}
    blocks: list[Block] = [Facts(facts)]
    notes = Counter[str]()
    for view in views:
        counts = view.table(["note"])["note"].drop_null().value_counts().to_pylist()
        notes.update({count["values"]: count["counts"] for count in counts})
    blocks += [
        Text(f"{counted(n, 'variant')}: {note}.", muted=True) for note, n in sorted(notes.items())
    ]
    if len(tested):
        order = tested[np.argsort(p_values[tested], kind="stable")]
        heights = _minus_log(p_values[order])
        top = table_reader(views, COLUMNS)(
            np.concatenate([v.rows for v in views])[order[:TOP_HITS]]
        )
        top = top.select([*COLUMNS[:5], "alt_frequency", *COLUMNS[6:10]])
        rows = [
            (contig, str(position), *rest)
            for contig, position, *rest in map(dict.values, top.to_pylist())
        ]
        labels = [f"{':'.join(row[:2])} {row[3]}>{row[4]} {row[2] or ''}"[:80] for row in rows]
        blocks += [
            _manhattan(name, views, contigs, order, heights, labels),
            _quantiles(name, heights, lambda_gc),
            Table(top.column_names, rows, "Top hits; beta is the effect of one more alt allele"),
        ]
    return TraitSummary(len(tested), lambda_gc, significant, blocks)


def _manhattan(
    name: str,
    views: Sequence[View],
    contigs: Sequence[str],
    order: Array,
    heights: Array,
    labels: Sequence[str],
) -> Figure:
    known = pa.array(contigs)
    ranks = np.concatenate([pc.index_in(v.table(["contig"])[0], known).to_numpy() for v in views])[
        order
    ]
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
        for some, colour in ((shown[shades == 1], "#0072b2"), (shown[shades == 0], "#8fbbd9"))
    ]
    top = {"x": x[: len(labels)].round(), "y": heights[: len(labels)].round(2), "text": labels}
    data.append(_markers(top, opacity=0) | {"hoverinfo": "text+y"})
    named = np.sort(np.argsort(-spans, kind="stable")[: min(_MOST_LABELS, used.sum())])
    ticks = {"tickvals": (starts + spans / 2)[named], "ticktext": [contigs[rank] for rank in named]}
    level = -np.log10(GENOME_WIDE)
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": level, "y1": level}
    layout = axes(
        "Contig",
        "-log10 p",
        xaxis=ticks | {"showgrid": False, "zeroline": False},
        yaxis={"range": [0, 1.05 * max(heights[0], level)]},
        shapes=[line | {"line": {"dash": "dash", "width": 1}}],
        showlegend=False,
    )
    caption = "The line marks p = 5e-8. Points that would cover each other are drawn once."
    return Figure(f"Manhattan plot of {name}", data, layout, caption, wide=True)


def _quantiles(name: str, heights: Array, lambda_gc: float) -> Figure:
    expected = -np.log10((np.arange(len(heights)) + 0.5) / len(heights))
    shown = _thinned(expected, heights)
    ends = [0, expected[0]]
    data = [
        {"type": "scatter", "mode": "lines", "x": ends, "y": ends, "line": {"color": "#7f7f7f"}},
        _markers({"x": expected[shown].round(3), "y": heights[shown].round(3)}, color="#0072b2"),
    ]
    layout = axes("Expected -log10 p", "Observed -log10 p", showlegend=False)
    return Figure(f"QQ plot of {name}, lambda {lambda_gc:.3f}", data, layout)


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
