"""What the report of a dereplication says of each genome."""

from dataclasses import replace

import numpy as np
import pytest

from genomill.config.dereplicate import RunSettings
from genomill.dereplicate.clustering import Clustering
from genomill.dereplicate.lookup import why_not_chosen
from genomill.dereplicate.methods_text import methods_of
from genomill.dereplicate.ranking import rank_genomes
from genomill.dereplicate.report import write_report
from genomill.dereplicate.result import Dereplication
from genomill.genomes.collection import Excluded
from genomill.genomes.columns import Genome, Genomes
from genomill.genomes.report import metric_histograms
from genomill.report.citations import cited_in
from genomill.report.page import MOST_ROWS
from tests.report.reading import rows, search, section

WHOLE = {"completeness": 99.0, "contamination": 0.5, "n_per_100kbp": 0.0, "intact_length": 3e6}
WHOLE |= dict.fromkeys(("total_length", "total_length_1000bp", "largest_contig", "n50"), 3_000_000)


def genome(name, **metrics):
    return Genome(name, "", name, WHOLE | metrics)


def result_of(genomes, owners=None, priority=(), **settings):
    """Without `owners`, which are ranks, all join the best."""
    run = RunSettings(**settings)
    ranked, scores = rank_genomes(Genomes.of(genomes), run.ranking, priority)
    clustering = Clustering.apart(len(ranked), run.threshold)
    clustering.owners[:] = 0 if owners is None else owners
    clustering.distances[~clustering.is_representative] = 0.0159
    clustering.end_round("closing", 1)
    return Dereplication(ranked, scores, [], [], [], [], run, clustering, "sketch", None)


@pytest.mark.parametrize(
    ("ranking", "metrics", "reason"),
    [
        ("default", {"completeness": 80.0, "contamination": 3.0}, "less complete"),
        ("default", {"completeness": 97.0, "contamination": 7.0}, "more contaminated"),
        ("default", {"completeness": 99.5, "intact_length": 2e6}, "less intact sequence"),
        ("default", {"n50": 10_000}, "more fragmented"),
        ("default", {}, "equal score"),
        ("drep", {"completeness": 97.0, "contamination": 1.5}, "more contaminated"),
        ("log10(called_length)", {"total_length": 2_000_000}, "shorter"),
        ("tqmd", {"n_per_100kbp": 9.0}, "more unknown bases"),
        ("completeness - 5*contamination", {"contamination": 1.0}, "higher contamination"),
    ],
)
def test_a_genome_loses_for_its_largest_shortfall(ranking, metrics, reason):
    result = result_of([genome("a"), genome("b", **metrics)], ranking=ranking)
    assert why_not_chosen(result).tolist() == ["", reason]


def test_a_genome_may_lose_for_other_things_than_its_score():
    best, fair, poor = genome("a"), genome("b", completeness=90.0), genome("c", completeness=60.0)
    for result, reason in [
        (result_of([best, poor], priority=["c"]), "its representative has priority"),
        (result_of([best, replace(poor, is_reference=True)]), "its representative is a reference"),
        (result_of([best, replace(best, name="copy")]), "the same sequence"),
        (result_of([best, fair, poor], [0, 2, 2]), "close to a better genome in another cluster"),
    ]:
        assert why_not_chosen(result)[1] == reason


@pytest.mark.parametrize(
    ("settings", "words", "authors"),
    [
        ({"ani": 99.5}, "at 99.5% average nucleotide identity (ANI)", ["Lee"]),
        ({"align": "never", "ranking": "drep"}, "estimated from sketches", ["Olm"]),
        ({"distance": "mash", "min_completeness": 50}, "be at least 50% complete", ["Ondov"]),
        ({"preset": "tqmd"}, "Jaccard distance of 0.84", ["Léonard"]),
        ({"preset": "miuvig", "ranking": "n50"}, "cover 85% of the shorter", ["Roux"]),
        ({"preset": "broad"}, "universal single-copy proteins", []),
        ({"preset": "miuvig", "ranking": "n50", "min_shared": 0.905}, "cover 90.5% of", []),
        ({"preset": "broad", "min_markers": 9}, "at least 9 of 39 universal proteins", []),
        ({"taxa": ["A", "B"], "exclude": ["x"]}, "of exclusions, and belong to A or B", ["Lee"]),
        ({"split_by": "genus", "split_threshold": 0.01}, "by itself, at 99% ANI", ["Lee"]),
        ({"split_by": "genus"}, "may therefore lie beyond the threshold", ["Lee"]),
        ({"mode": "loose"}, "the first cluster with a member within", ["Lee"]),
        ({"distance": "igf"}, "the genome with fewer", []),
    ],
)
def test_the_methods_follow_the_settings(settings, words, authors):
    text = " ".join(methods_of(result_of([genome("a"), genome("b")], **settings), None))
    assert words in text
    assert [reference.split()[0] for reference in cited_in(text)] == authors


def test_the_methods_count_the_excluded_and_name_the_source_of_the_quality():
    sources = ["genomill", "CheckM2", "CheckM2", "mine.tsv"]
    genomes = [
        replace(genome(f"g{n}"), labels={"quality_source": name}) for n, name in enumerate(sources)
    ]
    result = replace(result_of(genomes), excluded=[Excluded("tiny", "", "too short")])
    text = " ".join(methods_of(result, None))
    assert "left out 1 further genome" in text
    assert "CheckM2 for 2 genomes, and taken from supplied tables for 1 genome" in text


def test_histograms_are_of_metrics_that_differ_and_logarithmic_over_a_wide_range():
    genomes = Genomes.of([genome("a"), genome("b", total_length=5000, n50=2_000_000)])
    drawn = metric_histograms(genomes, ["total_length", "n50", "completeness"], {"": [0, 1]})
    scales = {figure.title: figure.layout["xaxis"]["type"] for figure in drawn}
    assert scales == {"Length": "log", "N50": "linear"}


def test_all_genomes_are_listed_but_references_without_members(tmp_path, open_report):
    count = MOST_ROWS + 1
    references = [replace(genome(name), is_reference=True) for name in ("joined", "lone")]
    genomes = [genome(f"bin{n}", completeness=99 - n / 1000) for n in range(count)]
    genomes[7].metrics["contamination"] = 40.0
    result = result_of(references + genomes, np.append([0, 1], np.zeros(count)))
    page = open_report(write_report(tmp_path / "report.html", "main", result, None, None))
    assert "1 reference gained no member" in section(page, "Summary").inner_text()
    assert [row["Representative"] for row in rows(section(page, "Representatives"))] == ["joined"]
    (last,) = search(section(page, "Genomes"), f"bin{count - 1}")
    assert (last["Representative"], last["ANI (%)"]) == ("joined", "98.41")
    quality = page.locator("figure", has_text="Completeness and")
    assert quality.locator(".point").count() < count / 5
    assert "bin7" in quality.locator(".textpoint").all_text_contents()
