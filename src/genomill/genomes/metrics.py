"""The names of the per-genome metrics, in the order of metrics.tsv."""

# The store keeps them in this order too.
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

Metrics = dict[str, float | None]


def assembly_row(values: list[float]) -> Metrics:
    """Stored values by name: counts as integers, and None for what is missing."""
    return {
        name: None if value != value else value if name in _FRACTIONAL else int(value)
        for name, value in zip(ASSEMBLY_METRICS, values, strict=True)
    }
