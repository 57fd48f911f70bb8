"""A report says no more than its run has shown, and agrees with its tables."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from genomill.ani import report as ani
from genomill.ani.screening import PAIR
from genomill.config.ani import AniSettings
from genomill.config.variants import VariantSettings
from genomill.nanopore.index.extraction import Extraction
from genomill.nanopore.output.report import _extraction_methods
from genomill.report.citations import cited_in
from genomill.stream import report as stream
from genomill.stream.tables import Rows
from genomill.variants.output.findings import Findings, TablePreview
from genomill.variants.output.report import _ancestry_methods, _association_methods, with_degrees
from genomill.variants.statistics.relatives import Relatives
from tests.report.reading import rows, section


def test_a_shared_plasmid_does_not_make_the_nearest_genome(tmp_path, open_report):
    names = ["query", "lone", "plasmid", "relative"]
    listed = [(0, 2, 99.9, 0.12, 0.11), (0, 3, 98.5, 0.8, 0.7)]
    settings, path = AniSettings(min_ani=98), tmp_path / "report.html"
    page = open_report(ani.write_report(path, names, 2, 4, np.array(listed, PAIR), None, settings))
    assert [list(row.values()) for row in rows(section(page, "Nearest genomes"))] == [
        ["query", "relative", "98.5", "80"],
        ["lone", "NA", "NA", "NA"],
    ]
    assert "95%" not in section(page, "Summary").inner_text()  # those under 98% are not known
    table = Rows([], [(names[a], names[b], *figures) for a, b, *figures in listed])
    assert stream._nearest(table).rows == [("query", "relative", 98.5, 80)]


@pytest.mark.parametrize(
    ("kind", "least", "degrees"),
    [
        ("outbred", {}, ["first", "second", "third"]),
        ("outbred", {"least_kinship": 0.2}, ["first", "unknown", "unknown"]),
        ("unknown", {}, ["unknown"] * 3),
        ("inbred", {}, ["unknown"] * 3),
    ],
)
def test_a_degree_of_kinship_is_named_only_if_it_can_be_told(kind, least, degrees):
    pairs = TablePreview(["kinship"], [[0.25], [0.12], [0.06]], 3)
    named = with_degrees(pairs, Relatives(kind, *[np.zeros(0)] * 4, **least))
    assert [degree.partition(":")[0] for _, degree in named.rows] == degrees


def test_a_cohorts_methods_keep_the_order_of_the_steps_and_name_the_test():
    settings = VariantSettings(paths=["a.vcf"], filter_after_pca=["PC1 < 1"])
    text = " ".join(_ancestry_methods(Findings("", [], variance_explained=[0.1]), settings))
    assert text.index("1 principal component") < text.index("then kept if PC1 < 1")
    for model, is_partly in (("Firth logistic regression", False), ("logistic regression", True)):
        traits = {"ill": SimpleNamespace(model=model, uses_firth=True)}
        text = " ".join(_association_methods(traits, settings, has_dosages=True, has_x=False))
        assert ("instead" in text) == is_partly
        assert "dosage" in text
        assert [paper.split()[0] for paper in cited_in(text)] == ["Firth"]


def test_the_methods_name_the_filters_of_extracted_reads():
    every_read = Extraction(Path(), ["fastq"], False, False, None, 0, None, 0, 0, 0)
    assert _extraction_methods(every_read) == ""
    text = _extraction_methods(
        Extraction(Path(), ["fastq"], False, True, None, 1000, None, 10, 5, 0)
    )
    for words in ("5 bases at the start", "had passed", "Q10", "at least 1,000 bases"):
        assert words in text
