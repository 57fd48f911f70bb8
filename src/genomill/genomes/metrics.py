"""The names of the per-genome metrics. docs/reference/ranking.md defines them."""

from typing import Any

from genomill.compute.arrays import Array

# The store keeps them in this order.
ASSEMBLY_METRICS = (
    "contigs",
    "total_length",
    "largest_contig",
    "gc_percent",
    "n50",
    "l50",
    "n75",
    "l75",
    "n_per_100kbp",
    "contigs_0bp",
    "contigs_1000bp",
    "total_length_0bp",
    "total_length_1000bp",
)
_FRACTIONAL = ("gc_percent", "n_per_100kbp")
CONTENT_METRICS = (
    "coding_density",
    "foreign_percent",
    "repeated_percent",
    "doubtful_percent",
    "intact_length",
)
CHECK_METRICS = {
    "rrna": ("ssu_count", "ssu_clusters", "ssu_partial", "ssu_min_identity"),
    "markers": (
        "marker_completeness",
        "completeness_low",
        "completeness_high",
        "marker_contamination",
        "markers_found",
        "markers_duplicated",
        "universal_markers",
        "ribosomal_proteins",
        "genetic_code",
    ),
    "mimag": ("has_23s", "has_5s", "trna_types"),
}
REPEAT_METRICS = ("terminal_repeat", "genome_copies")
ANNOTATION_METRICS = ("proteins", "annotation_certainty", "annotation_completeness")
QUALITY_METRICS = ("completeness", "contamination", "strain_heterogeneity")
# No table can replace these.
MEASURED = (
    *ASSEMBLY_METRICS,
    *CONTENT_METRICS,
    *REPEAT_METRICS,
    *(name for names in CHECK_METRICS.values() for name in names),
)
# metrics.tsv always has these, in this order.
LEADING_METRICS = (
    *ASSEMBLY_METRICS[:9],
    "ssu_count",
    "ssu_clusters",
    "completeness",
    "contamination",
    *ASSEMBLY_METRICS[9:],
    "completeness_low",
    "completeness_high",
    "foreign_percent",
    "coding_density",
)
LABELS = ("quality_source", "quality_note")  # text beside the metrics

_COUNTS = {
    *(name for name in ASSEMBLY_METRICS if name not in _FRACTIONAL),
    *("intact_length", "ssu_count", "ssu_clusters", "ssu_partial", *CHECK_METRICS["mimag"]),
    *("markers_found", "markers_duplicated", "universal_markers", "ribosomal_proteins"),
    "genetic_code",
}

Metrics = dict[str, Any]  # a count, a measurement, or None


def metric_values(name: str, column: Array) -> list[Any]:
    """With counts as integers, and None for what is missing."""
    kind = int if name in _COUNTS else float
    return [kind(value) if value == value else None for value in column.tolist()]


def assembly_row(values: list[float]) -> Metrics:
    """Stored values by name: counts as integers, and None for what is missing."""
    return {
        name: None if value != value else value if name in _FRACTIONAL else int(value)
        for name, value in zip(ASSEMBLY_METRICS, values, strict=True)
    }
