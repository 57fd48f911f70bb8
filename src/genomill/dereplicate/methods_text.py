"""The methods paragraph of a run's report."""

import numpy as np

from genomill.config.dereplicate import PRESETS, RunSettings
from genomill.dereplicate.result import Dereplication
from genomill.dereplicate.tree.inference import Phylogeny
from genomill.errors import counted
from genomill.genomes.report import quality_methods

_DISTANCES = {"jaccard": "Jaccard", "igf": "k-mer", "markers": "protein"}
_RANKINGS = {
    "default": "a score of completeness, contamination, length and contiguity",
    "tqmd": "the sum of ranks of TQMD (Léonard et al. 2021)",
    "drep": "the score of dRep (Olm et al. 2017), without its centrality",
    PRESETS["miuvig"]["ranking"]: "length, with a penalty for holding the genome more than once",
}


def threshold_text(result: Dereplication) -> str:
    """Such as "95% ANI"."""
    return _in_words(result.settings, result.clustering.threshold)


def _in_words(run: RunSettings, threshold: float) -> str:
    if run.is_an_ani:
        return f"{100 * (1 - threshold):g}% ANI"
    return f"a {_DISTANCES[run.distance]} distance of {threshold:g}"


def methods_of(result: Dereplication, tree: Phylogeny | None) -> list[str]:
    run, count = result.settings, len(result.clustering.representatives)
    references = int(result.ranked.is_reference.sum())
    ranking = _RANKINGS.get(run.ranking, f"the formula {run.ranking}")
    if run.ranking == "default" and np.isnan(result.ranked.metric("completeness")).all():
        ranking = "a score of length, contiguity and foreign sequence"
    threshold = threshold_text(result).replace("ANI", "average nucleotide identity (ANI)")
    return [
        f"We dereplicated {counted(len(result.ranked), 'genome')} at {threshold}, "
        f"which left {counted(count, 'representative')}.",
        f"That threshold was chosen to leave at most {run.representatives:,}."
        if run.representatives
        else "",
        f"The representatives include {counted(references, 'reference')}, kept in any case."
        * bool(references),
        quality_methods(result.ranked),
        *_filters(result),
        f"Genomes were ranked by {ranking}"
        + ", after those on a priority list" * bool(run.priority)
        + ".",
        _distances(result),
        *_clustering(result),
        f"A maximum-likelihood tree of {counted(len(tree.genomes), 'representative')} was inferred "
        f"with VeryFastTree (Piñeiro et al. 2020) under LG+CAT, from {tree.columns:,} aligned "
        "columns of up to 39 universal single-copy proteins, and rooted at its midpoint."
        if tree and tree.nodes
        else "",
    ]


def _filters(result: Dereplication) -> list[str]:
    run, excluded = result.settings, len(result.excluded)
    needs = {
        "be on a given list": run.include,
        "not be on a list of exclusions": run.exclude,
        "be a representative of an earlier dereplication": run.from_run,
        f"belong to {' or '.join(run.taxa)}": run.taxa,
        f"not belong to {' or '.join(run.exclude_taxa)}": run.exclude_taxa,
        f"be at least {run.min_completeness or 0:g}% complete": run.min_completeness,
        f"be at most {run.max_contamination or 0:g}% contaminated": (
            run.max_contamination is not None
        ),
        "have a full-length 16S gene": run.require_rrna,
        "not be a likely chimera by its 16S genes": run.exclude_chimeras,
        f"have at least {run.min_markers} of 39 universal proteins": run.distance == "markers",
    }
    demands = [need for need, is_set in needs.items() if is_set]
    causes = (
        "This, and checks of the files and their lengths,"
        if demands
        else "Checks of the files and their lengths"
    )
    return [
        f"To take part, a genome had to {', and '.join(demands)}." * bool(demands),
        f"{causes} left out {counted(excluded, 'further genome')}." * bool(excluded),
    ]


def _clustering(result: Dereplication) -> list[str]:
    run = result.settings
    within_taxa = _in_words(run, run.split_threshold or result.clustering.threshold)
    rule = (
        "a genome became a representative unless a better representative lay within the "
        "threshold, and each other genome joined its nearest representative"
        if run.mode == "strict"
        else "a genome joined the first cluster with a member within the threshold, or founded one"
    )
    is_chained = run.mode == "loose" or run.split_by or not run.closing
    return [
        f"Each {run.split_by} was first clustered by itself, at {within_taxa}."
        * bool(run.split_by),
        f"Clustering was greedy, from the best genome down: {rule}.",
        f"As in TQMD (Léonard et al. 2021), packs of up to {run.pack_size:,} genomes were "
        f"clustered independently, in rounds, until {result.clustering.stop_reason}."
        * (not run.closing),
        "A genome may therefore lie beyond the threshold from its representative."
        * bool(is_chained),
    ]


def _distances(result: Dereplication) -> str:
    run = result.settings
    is_miuvig = (result.clustering.threshold, run.min_shared) == (0.05, 0.85)
    kmers = f"{'canonical' if run.canonical else 'strand-specific'} {run.k}-mers"
    estimated = f"ANI was estimated from sketches of {kmers}"
    aligned = {
        "never": "",
        "near": ", and computed by alignment as OrthoANI (Lee et al. 2016) wherever the sketches "
        "left a merge in doubt",
        "all": ", and computed by alignment as OrthoANI (Lee et al. 2016) for every pair that "
        "might merge",
    }
    return {
        "ani": f"{estimated}{aligned[run.align]}. Two genomes merged only if they shared "
        f"at least {100 * run.min_shared:g}% of the smaller, or less in proportion if both were "
        "incomplete.",
        "mash": f"{estimated}, as 1 minus the Mash distance (Ondov et al. 2016).",
        "sequence": "ANI was computed from local alignments, which "
        f"had to cover {100 * run.min_shared:g}% of the shorter sequence"
        + ", after the MIUViG standard (Roux et al. 2019)" * is_miuvig
        + ".",
        "jaccard": f"Distances were 1 minus the Jaccard index of two genomes' {kmers}.",
        "igf": f"Distances were 1 minus the shared {kmers} over those of the genome with fewer.",
        "markers": "Distances were the share of differing residues in up to 39 universal "
        "single-copy proteins, scaled down for lineages that evolve fast.",
    }[run.distance]
