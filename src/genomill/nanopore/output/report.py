"""A report for each run, and one that compares the runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from genomill.errors import counted
from genomill.nanopore.index.extraction import Extraction
from genomill.nanopore.index.index_set import IndexSet
from genomill.nanopore.naming import TASK
from genomill.nanopore.output import figures, tables
from genomill.nanopore.output.figures import BASES, READS
from genomill.nanopore.statistics.histograms import QUALITY_STEPS, Histogram, merged
from genomill.nanopore.statistics.runs import NOT_BASECALLED, YIELD_QUALITIES, SequencingRun
from genomill.report.colours import COLOURS
from genomill.report.figures import axes
from genomill.report.page import Block, Facts, Figure, Report, Table, Text

_TITLES = {
    "n50": "N50",
    "mean_quality": "mean quality (Q)",
    "gc_percent": "GC (%)",
    "min_length": "shortest",
    "max_length": "longest",
    "not_basecalled": "not basecalled",
    "mapped_percent": "mapped (%)",
    **{f"{kind}_identity": f"{kind} identity (%)" for kind in ("median", "mean")},
    **{f"q{n}_{unit}": f"{unit} from Q{n}" for n in YIELD_QUALITIES for unit in ("reads", "bases")},
    **{f"{letter}_count": letter.upper() for letter in "acgtn"},
    **{f"{letter}_percent": f"{letter.upper()} (%)" for letter in "acgtn"},
}
_LENGTHS = ("reads", "bases", "min_length", "mean_length", "median_length", "max_length", "n50")
_SHOWN = (*_LENGTHS, "mean_quality", "gc_percent")
_COMPOSITION = tuple(f"{letter}_{unit}" for unit in ("count", "percent") for letter in "acgtn")
_BY_QUALITY = tuple(f"q{n}_{unit}" for unit in ("reads", "bases") for n in YIELD_QUALITIES)
_COMPARED = (
    "run",
    "sample",
    "reads",
    "bases",
    "n50",
    "mean_quality",
    "gc_percent",
    "not_basecalled",
)
_SPLIT_TITLES = {"status": "Pass and fail", "barcode": "Barcodes", "end_reason": "End reasons"}
_NO_SPLIT = {
    "status": "no summary or folder says which reads passed; `pass_quality` sets a limit",
    "barcode": "no read has a barcode",
    "end_reason": "only summaries, POD5, and later BAM and FAST5 files give them",
}
_MOST_LINES = len(COLOURS)


def _table(header: Sequence[str], rows: Sequence[tables.Row], title: str = "") -> Table:
    titles = [_TITLES.get(name, name.replace("_", " ")) for name in header]
    return Table(titles, tables.cells(header, rows), title)


def write_run_report(
    path: Path, run: SequencingRun, indexes: IndexSet, beside: Sequence[str]
) -> Path:
    """`beside` names the files in its folder."""
    report = Report(f"Nanopore run {run.name}", TASK)
    report.section("Summary", *_summary(run))
    for title, drawn in {
        "Length and quality": [
            figures.lengths(run, READS),
            figures.lengths(run, BASES),
            figures.qualities(run),
            figures.length_against_quality(run),
        ],
        "Bases": [*figures.positions(run), figures.gc_content(run)],
        "Time": [
            figures.over_time(run, BASES),
            figures.over_time(run, READS),
            *figures.health(run),
        ],
        "Channels": [
            *(figures.flow_cell_map(run, unit, indexes.flow_cell) for unit in (READS, BASES)),
            *(figures.per_channel(run, unit) for unit in (READS, BASES)),
        ],
    }.items():
        report.section(title, *figures.figures_first(drawn))
    if rows := tables.alignment_rows(run):
        report.section("Alignments", _table(tables.ALIGNMENTS[1:], rows), figures.identity(run))
    report.section("Splits", *_splits(run))
    report.section(
        "Sources",
        Text(
            "A read that several files hold is counted once, from the first of these formats. "
            "The others add what it lacks, such as a channel or an end reason."
        ),
        _table(tables.SOURCES[1:], tables.source_rows(run)),
        *_notes(indexes, run.is_split_by("barcode")),
    )
    report.methods(*_methods([run], indexes))
    return report.write(path, (path.parent / name for name in beside))


def _methods(runs: Sequence[SequencingRun], indexes: IndexSet) -> list[str]:
    rows = [row for run in runs for row in tables.summary_rows(run)]
    origins = "+".join(row["quality_source"] or "" for row in rows)
    models = sorted({model for run in runs for model in run.models})
    stating = sum(bool(run.models) for run in runs)
    files = "The files" if stating == len(runs) else f"The files of {counted(stating, 'run')}"
    reads = counted(sum(tables.run_row(run)["reads"] for run in runs), "basecalled read")
    return [
        f"We summarised {reads} of {counted(len(runs), 'nanopore run')}.",
        f"{files} name the basecall model{'s' * (len(models) > 1)} {' and '.join(models)}."
        * bool(models),
        "A read that several files held was counted once, and so was a molecule with a duplex or "
        "2D read.",
        "A read's quality is the Phred value of its bases' mean error probability."
        * ("recomputed" in origins),
        "Reads that only a sequencing summary listed kept the basecaller's quality."
        * ("basecaller" in origins),
        "Mean qualities were averaged as error probabilities." * bool(origins.strip("+")),
        "The N50 is the length at which the reads, longest first, reach half of the bases.",
        f"Where no file said which reads passed, those of at least Q{indexes.pass_quality:g} did."
        if indexes.pass_quality is not None
        else "",
        "An alignment's identity is the share of its columns that match, with gaps as differences."
        * any(run.alignments for run in runs),
        _extraction_methods(indexes.extraction) if indexes.extraction else "",
    ]


def _extraction_methods(chosen: Extraction) -> str:
    crops = f"{chosen.head_crop:,} bases at the start and {chosen.tail_crop:,} at the end"
    bases = "bases after cropping" if chosen.crops else "bases"
    needs = {
        "had passed": chosen.only_pass,
        f"had a mean quality of at least Q{chosen.min_quality:g}": chosen.min_quality,
        f"had at least {chosen.min_length:,} {bases}": chosen.min_length,
        f"had at most {chosen.max_length or 0:,} {bases}": chosen.max_length,
    }
    demands = " and ".join(need for need, is_set in needs.items() if is_set)
    steps = [f"kept if they {demands}"] * bool(demands) + [f"cropped by {crops}"] * chosen.crops
    return (
        f"For further analysis, reads were {', and were '.join(steps)}; "
        "the statistics cover all reads, as they were."
    ) * bool(steps)


def _summary(run: SequencingRun) -> list[Block]:
    row, rows = tables.run_row(run), tables.summary_rows(run)
    headline = {
        "Reads": row["reads"],
        "Bases": row["bases"],
        "N50 (bases)": row["n50"],
        "Mean quality": None if row["mean_quality"] is None else f"Q{row['mean_quality']:.1f}",
        "Channels": row["channels"],
        "Not basecalled": row[NOT_BASECALLED] or None,
    }
    about = {
        "Flow cell": row["flow_cell"],
        "Sample": row["sample"],
        "Basecall model": row["basecall_model"],
        "First read": (row["first_read"] or "").replace("T", " ").replace("Z", " UTC"),
    }
    lines = [f"{title}: {value}." for title, value in about.items() if value]
    if len(run.types.keys() - {NOT_BASECALLED}) > 1:
        lines.append(
            "The figures above count each molecule once: by its duplex or 2D read, if it has one."
        )
    rated = [row for row in rows if row["mean_quality"] is not None]
    composed = [row for row in rows if row["a_count"] is not None]
    return [
        Facts({label: value for label, value in headline.items() if value is not None}),
        *[Text(" ".join(lines), muted=True)] * bool(lines),
        _table(("read_type", *_SHOWN), rows),
        *[_table(("read_type", *_BY_QUALITY), rated, "Yield by quality")] * bool(rated),
        *[_table(("read_type", *_COMPOSITION), composed, "Nucleotides")] * bool(composed),
    ]


def _splits(run: SequencingRun) -> list[Block]:
    blocks: list[Block] = []
    for split, title in _SPLIT_TITLES.items():
        if not (rows := tables.split_rows(run, split)):
            blocks.append(Text(f"{title} are left out: {_NO_SPLIT[split]}.", muted=True))
            continue
        named = [row | {split: row["value"]} for row in rows]
        blocks.append(_table((split, "alias", "read_type", *_SHOWN), named, title))
        called = [
            row | {"value": run.barcodes.title(row["value"])}
            for row in rows
            if row["read_type"] != NOT_BASECALLED
        ]
        if split == "barcode" and called:
            views = {
                read_type: [
                    _bars([r for r in called if r["read_type"] == read_type], "value", "bases")
                ]
                for read_type in dict.fromkeys(row["read_type"] for row in called)
            }
            plan = axes("Barcode", "Bases", xaxis={"type": "category"})
            bars = Figure("Yield by barcode", [], plan, views=views, views_label="Read type")
            blocks.append(figures.with_room_for_names(bars))
            blocks += [figures.by_barcode(run, measure) for measure in ("length", "quality")]
    return blocks


def _bars(rows: Sequence[tables.Row], x: str, y: str) -> dict[str, Any]:
    return {"type": "bar", "x": [row[x] for row in rows], "y": [row[y] for row in rows]}


def _notes(indexes: IndexSet, barcoded: bool = True) -> list[Block]:
    notes: list[Block] = [Text(note, muted=True) for note in indexes.notes if barcoded]
    if indexes.excluded:
        title = f"{counted(len(indexes.excluded), 'file')} left out of all runs"
        notes.append(Table(("path", "reason"), indexes.excluded, title, source="excluded.tsv"))
    return notes


def write_comparison(path: Path, runs: Sequence[SequencingRun], indexes: IndexSet) -> Path:
    report, rows = Report("Nanopore runs", TASK), [tables.run_row(run) for run in runs]
    totals = {name.title(): sum(row[name] for row in rows) for name in ("reads", "bases")}
    report.section(
        "Runs",
        Facts({"Runs": len(runs), **totals}),
        Text("Each molecule counts once: by its duplex or 2D read, if it has one.", muted=True),
        replace(
            _table(_COMPARED, rows), links={run.name: f"{run.folder}/report.html" for run in runs}
        ),
    )
    report.section("Comparison", *figures.figures_first(_compared(runs, rows)))
    read = ", ".join(counted(n, f"{source} file") for source, n in indexes.file_counts.items())
    sources = [row for run in runs for row in tables.source_rows(run)]
    report.section(
        "Sources", Text(f"From {read}."), _table(tables.SOURCES, sources), *_notes(indexes)
    )
    report.methods(*_methods(runs, indexes))
    return report.write(path)


def _short_names(runs: Sequence[SequencingRun]) -> list[str]:
    """Run ids are long, and their first eight characters usually tell them apart."""
    short = [f"{run.facts.get('sample', '')[:20]} {run.name[:8]}".strip() for run in runs]
    return [
        name if short.count(name) == 1 else run.name for name, run in zip(short, runs, strict=True)
    ]


def _compared(runs: Sequence[SequencingRun], rows: Sequence[tables.Row]) -> list[figures.Drawn]:
    names = _short_names(runs)
    called = {
        name: (run, run.non_redundant)
        for name, run in zip(names, runs, strict=True)
        if run.non_redundant
    }
    if not called:
        return [Text("The comparison is left out: no read has basecalls.", muted=True)]
    named = [row | {"run": name} for name, row in zip(names, rows, strict=True) if name in called]
    largest = {
        row["run"] for row in sorted(named, key=lambda row: -int(row["bases"]))[:_MOST_LINES]
    }
    caption = f"The {_MOST_LINES} largest runs." if len(called) > _MOST_LINES else ""
    called = {name: both for name, both in called.items() if name in largest}
    shown = {
        "Bases": "bases",
        "Reads": "reads",
        "N50 (bases)": "n50",
        "Mean quality (Phred)": "mean_quality",
    }
    views = {title: [_bars(named, "run", column)] for title, column in shown.items()}
    lengths = {name: measures["length"] for name, (_, measures) in called.items()}
    qualities = {name: measures["quality"] for name, (_, measures) in called.items()}
    times = {name: run.over_time(measures) for name, (run, measures) in called.items()}
    curves = {
        ("Read length", "Length (bases)", "Reads (%)"): _shares(lengths, log=True),
        ("Read quality", "Mean quality (Phred)", "Reads (%)"): _shares(qualities, log=False),
        ("Yield over time", "Hours", "Bases"): {
            name: figures.cumulative(time, BASES) for name, time in times.items() if len(time.bins)
        },
    }
    drawn: list[figures.Drawn] = [
        Figure(
            "By run",
            [],
            axes("Run", "", xaxis={"type": "category"}),
            views=views,
            view_titles="yaxis",
        )
    ]
    for (title, x_title, y_title), points in curves.items():
        # An empty trace keeps each run's colour the same in every figure.
        data = [
            figures.line(*points.get(name, (np.zeros(0), np.zeros(0))), name) for name in called
        ]
        scale = {"type": "log" if title == "Read length" else "linear"}
        plan = axes(x_title, y_title, "Run", xaxis=scale)
        absent = Text(f"{title} is left out: no file gives it.", muted=True)
        drawn.append(Figure(title, data, plan, caption) if points else absent)
    return drawn


def _shares(histograms: dict[str, Histogram], log: bool) -> dict[str, tuple[Any, Any]]:
    """Lengths (`log`) or qualities as percentages of each run's reads, in the same bins."""
    used = merged(histograms.values()).bins
    if not len(used := used[used >= log]):
        return {}
    edges = figures.length_edges(used) if log else figures.quality_edges(used)
    middles = (edges[:-1] + edges[1:]) / 2 / (1 if log else QUALITY_STEPS)
    return {
        name: (middles, 100 * np.histogram(one.bins, edges, weights=one.reads)[0] / one.reads.sum())
        for name, one in histograms.items()
        if len(one.bins)
    }
