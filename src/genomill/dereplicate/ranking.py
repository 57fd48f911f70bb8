"""Which genome is the better representative. docs/reference/ranking.md gives the reasons."""

import difflib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from genomill.compute.arrays import Array
from genomill.config.formulas import Term, parse_formula
from genomill.errors import SettingsError
from genomill.genomes.checks.findings import USUAL_FOREIGN_PERCENT
from genomill.genomes.columns import Genomes, first_known
from genomill.genomes.metrics import ANNOTATION_METRICS, CHECK_METRICS, QUALITY_METRICS

_TOLERATED_CONTAMINATION = 5  # as in MIMAG's high-quality drafts
_DERIVED: dict[str, Callable[["_Metrics"], Array]] = {
    "largest_contig_ratio": lambda metrics: np.where(
        metrics["total_length_1000bp"] > 0,
        metrics["largest_contig"] / np.maximum(metrics["total_length_1000bp"], 1),
        0,
    ),
    "mean_contig_length": lambda metrics: metrics["total_length"] / metrics["contigs"],
    "called_length": lambda metrics: metrics["total_length"] * (1 - metrics["n_per_100kbp"] / 1e5),
}
_SOURCES = {
    **{name: f"the `{check}` check" for check, names in CHECK_METRICS.items() for name in names},
    **dict.fromkeys(ANNOTATION_METRICS, "proteomes with descriptions"),
    **dict.fromkeys(QUALITY_METRICS, "the `markers` check or a `quality` table"),
    "strain_heterogeneity": "a `quality` table from CheckM",
}

# The parts of a score, each after the words for a genome that has less of it than another.
Terms = list[tuple[str, Array]]


@dataclass(frozen=True)
class _Metrics:
    genomes: Genomes

    def __getitem__(self, name: str) -> Array:
        """NaN where a genome lacks it."""
        if name in _DERIVED:
            return _DERIVED[name](self)
        in_sheet = self.genomes.sheet_values.get(name, np.array(np.nan))
        return first_known(self.genomes.metric(name), in_sheet)

    def first_known(self, *names: str) -> Array:
        """The first of these that any genome has; or else the last."""
        return next(
            (self[name] for name in names if not np.isnan(self[name]).all()), self[names[-1]]
        )


def rank_genomes(
    genomes: Genomes,
    ranking: str,
    priority: Collection[str] = (),
    not_numbers: Mapping[str, str] | None = None,
) -> tuple[Genomes, Array]:
    """References and then the others, best first, and their scores. Ties go by checksum, name."""
    scores = np.sum([term for _, term in score_terms(genomes, ranking, not_numbers)], axis=0)
    # Rounding keeps the last bit of a logarithm, which varies by processor, out of the order.
    rounded = np.array([float(f"{score:.10g}") for score in scores.tolist()])
    is_ordinary = [name not in priority for name in genomes.names]
    ties = list(zip(genomes.checksums, genomes.names, strict=True))
    order = np.array(sorted(range(len(ties)), key=ties.__getitem__))
    order = order[np.lexsort(np.array([-rounded, is_ordinary, ~genomes.is_reference])[:, order])]
    return genomes.take(order), rounded[order]


def score_terms(
    genomes: Genomes, ranking: str, not_numbers: Mapping[str, str] | None = None
) -> Terms:
    """What the genomes' scores are the sum of."""
    metrics = _Metrics(genomes)
    named = {"default": _default_score, "tqmd": _sum_of_ranks, "drep": _drep_score}
    if ranking in named:
        return named[ranking](metrics)
    return [
        (
            f"{'lower' if term.weight > 0 else 'higher'} {term.metric}",
            _term(term, metrics, not_numbers or {}),
        )
        for term in parse_formula(ranking)
    ]


def _default_score(metrics: _Metrics) -> Terms:
    """Quality first. Then length, which outweighs contiguity: a fragment loses to a whole draft."""
    foreign, repeated, doubtful = (
        np.nan_to_num(metrics[f"{kind}_percent"]) for kind in ("foreign", "repeated", "doubtful")
    )
    contamination = np.maximum(_filled(metrics["contamination"]), foreign - USUAL_FOREIGN_PERCENT)
    excess = np.maximum(contamination - _TOLERATED_CONTAMINATION, 0)
    # A few species have unlike 16S genes by nature. So this costs little, and at most twice what
    # the contigs beside the largest add for their length: a genome in one piece is no mixture.
    unlike = np.where(metrics["ssu_clusters"] > 1, 100 - metrics["ssu_min_identity"], 0)
    beside_largest = 10 * np.log(metrics["total_length"] / metrics["largest_contig"])
    chimerism = np.minimum(0.3 * unlike, 2 * beside_largest)
    # What is not in genes counts a little, so that sequences without any are ranked too.
    own = metrics["called_length"] * np.maximum(1 - (foreign + repeated + doubtful) / 100, 0.01)
    length = 10 * np.log((np.nan_to_num(metrics["intact_length"]) + 0.1 * own) / 1e6)
    return [
        ("less complete", _completeness(metrics)),
        ("more contaminated", -contamination - 4 * excess),
        ("unlike 16S genes", -chimerism),
        ("less intact sequence", length),
        ("more fragmented", 0.3 * np.log10(metrics["n50"])),
        ("more unknown bases", -metrics["n_per_100kbp"] / 10_000),
        ("more foreign sequence", -0.05 * foreign - 0.02 * doubtful),
        ("more repeated sequence", -0.1 * repeated),
    ]


def _completeness(metrics: _Metrics) -> Array:
    """What the `markers` check takes for no prokaryote has none, rather than the median."""
    values = metrics["completeness"]
    return _filled(np.where(np.isnan(values) & (metrics["markers_found"] >= 0), 0, values))


def _sum_of_ranks(metrics: _Metrics) -> Terms:
    """TQMD's five. Without Forty-Two's two, their nearest kin stand in."""
    five = {
        "more unknown bases": -metrics["n_per_100kbp"],
        "more fragmented": metrics["largest_contig_ratio"],
        "less certain annotation": metrics["annotation_certainty"],
        "more contaminated": -metrics.first_known("contam_perc", "contamination"),
        "less complete": metrics.first_known("added_ali", "ribosomal_proteins", "completeness"),
    }
    return [(fault, _ranks(values)) for fault, values in five.items() if not np.isnan(values).all()]


def _drep_score(metrics: _Metrics) -> Terms:
    """dRep's with its default weights, less the centrality, which needs the clusters."""
    if np.isnan(metrics["markers_found"]).all():
        _require("completeness", metrics, {})
    contamination = _filled(metrics["contamination"])
    of_strains = contamination * _filled(metrics["strain_heterogeneity"]) / 100
    return [
        ("less complete", _completeness(metrics)),
        ("more contaminated", of_strains - 5 * contamination),
        ("more fragmented", 0.5 * np.log10(metrics["n50"])),
    ]


def _term(term: Term, metrics: _Metrics, not_numbers: Mapping[str, str]) -> Array:
    values = _require(term.metric, metrics, not_numbers)
    if term.function == "log10":
        if (values <= 0).any():
            genome = metrics.genomes.names[np.argmax(values <= 0)]
            raise SettingsError(f"`ranking`: {genome} has no log10({term.metric}): it is 0 or less")
        values = np.log10(values)
    return term.weight * (_ranks(values) if term.function == "rank" else _filled(values))


def _require(name: str, metrics: _Metrics, not_numbers: Mapping[str, str]) -> Array:
    if not np.isnan(values := metrics[name]).all():
        return values
    if name in not_numbers:
        raise SettingsError(f"`ranking` uses {name}, but {not_numbers[name]}")
    if name in _SOURCES:
        raise SettingsError(f"`ranking`: no genome has {name}, which needs {_SOURCES[name]}")
    present = [*metrics.genomes.metrics, *metrics.genomes.sheet_values]
    nearest = difflib.get_close_matches(name, [*present, *_DERIVED, *_SOURCES], 1)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    raise SettingsError(f"`ranking`: no genome has a metric or column {name!r}{hint}")


def _filled(values: Array) -> Array:
    """A missing value counts as the median, so that it neither helps nor harms."""
    known = values[~np.isnan(values)]
    return np.where(np.isnan(values), np.median(known) if len(known) else 0, values)


def _ranks(values: Array) -> Array:
    """From 1 up to the number of genomes. Equals share their mean, and the missing the middle."""
    known = np.sort(values[~np.isnan(values)])
    middles = (np.searchsorted(known, values) + np.searchsorted(known, values, "right")) / 2
    return np.where(np.isnan(values), len(values) / 2, middles * (len(values) / len(known))) + 0.5
