"""What a reader sees: nothing cut or covered, and numbers that can be trusted."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage

from genomill.ani.screening import PAIR
from genomill.dereplicate.tree.drawing import tree_figure
from genomill.dereplicate.tree.inference import Phylogeny
from genomill.genomes.columns import Genome
from genomill.io.newick import parse_newick
from genomill.report import pairs
from genomill.report.colours import by_label, by_number
from genomill.report.encoding import plain
from genomill.report.figures import LEGEND_BESIDE, axes, histogram
from genomill.report.heatmap import Scale, heat_map
from genomill.report.page import MOST_ROWS, Figure, Report, Table
from tests.report.reading import figure_faults, resize, rows, saved, search


def page_of(folder, *blocks):
    report = Report("Test")
    report.section("Test", *blocks)
    return report.write(folder / "report.html")


def test_labels_and_legends_keep_clear_of_each_other(tmp_path, open_report):
    lineage = ("Bacteria", "Pseudomonadota", *[""] * 4, "Blochmannia endosymbiont of Camponotus")
    genomes = [Genome(f"Isolate_{n}_{'long_' * 9}", "", "", {}, lineage=lineage) for n in range(3)]
    tree = Phylogeny(genomes, 9, parse_newick("((0:1,1:0.2)0.9:1,2:0.5);"), [])
    places = np.arange(60.0)
    groups = {
        "site": by_label([f"North Atlantic station {n % 12}" for n in range(60)]),
        "pH": by_number(np.where(places, places, np.nan), "pH"),
    }
    names, scale = [f"sample_{n}_{'x' * 30}" for n in range(60)], Scale("Distance", 1, True)
    distances = abs(places - places[:, None])
    cells = heat_map("Map", names, distances, linkage(places[:, None]), scale, "", groups)
    series = {"kept": places + 1, "removed": places}
    cut = histogram("Cut", series, "x", "y", marks={"limit": 1}, legend_title="Samples")
    many = [{"x": [n], "y": [n], "name": f"population number {n}"} for n in range(29)]
    legends = [
        Figure("Many", many, axes("x", "y", "Group", legend=where), least_width=440)
        for where in ({}, LEGEND_BESIDE)
    ]
    page = open_report(page_of(tmp_path, tree_figure(tree), cells, cut, *legends))
    figures = page.locator("figure").all()
    is_clipped = "label => label.closest('.xy[clip-path], .overplot [clip-path]') !== null"
    assert not figures[0].locator(".textpoint text").first.evaluate(is_clipped)
    assert figures[1].locator(".legendtext").all_text_contents()[2].endswith("station 2")
    assert figure_faults(page) == []
    figures[1].locator("select").select_option("pH")
    resize(page, 390)
    assert figure_faults(page) == []


def test_names_go_where_there_is_room_and_faults_are_noticed(tmp_path, open_report):
    points = {"x": [0, 0.001, 0.002, 9], "y": [0, 0, 0, 1], "text": ["a", "b", "c", "<b>far"]}
    careless = Figure("Plot", [points | {"mode": "markers+text"}])
    careful = Figure("Plot", [points | {"mode": "markers"}], names=True)
    page = open_report(page_of(tmp_path, careless, careful))
    assert {"Plot: b covers a", "Plot: no .xtitle"} <= set(figure_faults(page))
    first, second = page.locator("figure").all()
    assert second.locator(".textpoint").all_text_contents() == ["a and 2 more", "<b>far"]
    second.locator(".plot").evaluate("plot => Plotly.relayout(plot, 'xaxis.range', [-1e-3, 3e-3])")
    second.locator(".textpoint").get_by_text("c", exact=True).wait_for()
    second.get_by_label("Names").uncheck()
    assert second.locator(".textpoint").count() == 0
    assert [saved(one, "SVG")[0] for one in (first, second)] == ["test_plot.svg", "test_plot_2.svg"]


def test_names_avoid_links_and_printed_tables_repeat_their_titles(tmp_path, open_report):
    points = {"x": [0, 1], "y": [0, 0], "text": ["a", "b"], "mode": "markers"}
    link = {"x": [0, 1], "y": [0, 0], "mode": "lines"}
    network = Figure("Network", [link, points], {"xaxis": {"range": [-1, 2]}}, names=True)
    page = open_report(page_of(tmp_path, network, Table(("n",), [(1,)])))
    sides = page.locator(".plot").evaluate("plot => plot.data.at(-1).textposition")
    assert sides == ["middle left", "middle right"]
    page.emulate_media(media="print")  # Chromium repeats no header that has a button's box
    assert page.locator("th button").evaluate("button => button.getClientRects().length") == 0


def test_tables_align_numbers_and_lose_no_small_one(tmp_path, open_report):
    cells = [("a", 53.6, 0.25, 1500.2, None), ("b", 60.314, 3e-9, 1.4, ""), ("c", 7, None, 0, None)]
    more = [(0.08, 100.912), (0.0, 99.123), (0.5, 99.111)]
    cells = [(*row, *rest) for row, rest in zip(cells, more, strict=True)]
    header = "name", "GC", "p", "beta", "note", "contamination", "score"
    numbers = Table(header, cells, links={"a": "x y/report.html"})
    long = Table(("n",), [(n,) for n in range(MOST_ROWS + 1)], source="all.tsv")
    page = open_report(page_of(tmp_path, numbers, long, Table(("ANI",), [(100,), (94.96,)])))
    first, second, third = page.locator(".table").all()
    assert third.locator("td").all_inner_texts() == ["100.00", "94.96"]
    assert [list(row.values()) for row in rows(first)] == [
        ["a", "53.60", "0.2500", "1,500", "0.08", "100.91"],
        ["b", "60.31", "3.00e-9", "1.40", "0.00", "99.12"],
        ["c", "7.00", "NA", "0", "0.50", "99.11"],
    ]
    assert first.locator("a").get_attribute("href") == "./x%20y/report.html"
    assert "first 20,000 of 20,001 rows are in this page. all.tsv has" in second.inner_text()


def test_tables_search_sort_and_save_what_they_show(tmp_path, open_report):
    cells = [(f"bin{n}", "X" if n == 3 else str(n), n * 1000, 90.0) for n in range(30, 0, -1)]
    cells += [("=1+1", "19", 1_667_000, 98.4089), ('a\t"b"', None, -5, None)]
    page = open_report(page_of(tmp_path, Table(("name", "contig", "position", "ANI"), cells)))
    table = page.locator(".table")
    for text in ("1,667,000", "1667000", "98.41", "19:1667000", "19:1,667,000", "98.41 =1"):
        assert [row["name"] for row in search(table, text)] == ["=1+1"], text
    assert saved(table, "TSV") == (
        "test.tsv",
        b"name\tcontig\tposition\tANI\n'=1+1\t19\t1667000\t98.41\n",
    )
    assert search(table, "98.40") == []
    assert [row["name"] for row in search(table, "BIN3")] == ["bin3", "bin30"]

    def saved_column(place):
        return [
            line.split("\t")[place] for line in saved(table, "TSV")[1].decode().splitlines()[1:]
        ]

    search(table, "bin")
    table.get_by_role("button", name="Save TSV").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert table.locator("th").first.get_attribute("aria-sort") == "ascending"
    assert saved_column(0) == [f"bin{n}" for n in range(1, 31)]  # beyond the 20 of a page
    search(table, "")
    for _ in range(2):
        table.get_by_role("button", name="contig").press("Space")
    assert [row["contig"] for row in rows(table)[:3]] == ["X", "30", "29"]
    assert saved(table, "TSV")[1].endswith(b'\n"a\t""b"""\tNA\t-5\tNA\n')


def test_histograms_have_whole_counts_visible_bars_and_no_empty_series(tmp_path, open_report):
    series = {"some": np.array([1.0, 1, 2, 3]), "none": np.zeros(0)}
    counts = histogram("Counts", series, "Contigs", "Genomes", log=True)
    close = histogram("Close", {"": np.array([99.81, 99.84])}, "x", "y", marks={"limit": 95})
    first, second = open_report(page_of(tmp_path, counts, close)).locator("figure").all()
    assert first.locator(".xtick").all_text_contents() == ["1", "2", "3"]
    assert "none" not in first.locator(".legendtext").all_text_contents()
    assert second.locator(".point").first.bounding_box()["width"] > 5


def test_pairs_are_found_in_any_chunk(tmp_path, open_report, monkeypatch):
    monkeypatch.setattr(pairs, "PAIRS_A_CHUNK", 7)
    names = [f"g{n}" for n in range(70_000)]  # more than two bytes can number
    listed = [
        (a, b, 80 + a + b % 10 / 100, 0.5, 0.25) for a in range(3) for b in range(69_990, 70_000)
    ]
    lookup = pairs.PairLookup(names, np.array(listed, PAIR), 4, "unrelated")
    page = open_report(page_of(tmp_path, lookup))
    first, second = page.get_by_role("combobox").all()
    for one, other, answer in [
        ("g2", "g69999", "g2 and g69999: 82.09% ANI"),
        ("g69993", "g1", "g69993 and g1: 81.03% ANI"),
        ("g3", "g69999", "g3 and g69999: unrelated"),
        ("g0", "g3", "g0 and g3: not compared"),
        ("G6999", "g1", '11 genomes have "G6999" in the name'),
        ("<i>", "", 'No genome has "<i>" in the name'),
        ("g1", "", "g1 has 10 relatives"),
        ("", "g69991", "g69991 has 3 relatives"),
    ]:
        first.fill(one)
        second.fill(other)
        page.get_by_text(answer).wait_for()
    assert list(rows(page.locator(".table"))[0].values()) == ["g2", "g69991", "82.01", "50", "25"]


def test_a_query_that_is_also_a_reference_is_found_as_either(tmp_path, open_report):
    names, listed = ["both", "query", "both", "known"], [(0, 2, 100), (0, 3, 99), (1, 2, 98)]
    lookup = pairs.PairLookup(names, np.array([(*row, 1, 1) for row in listed], PAIR), 2, "far")
    page = open_report(page_of(tmp_path, lookup))
    first, second = page.get_by_role("combobox").all()
    first.fill("bo")
    page.get_by_text("both has 2 relatives").wait_for()
    second.fill("query")
    page.get_by_text("both and query: 98.00% ANI").wait_for()


@given(st.lists(st.floats()))
def test_numbers_keep_seven_digits(values):
    expected = [pytest.approx(one, rel=6e-7, abs=0) if np.isfinite(one) else None for one in values]
    assert plain(np.array(values, float)) == expected


@given(
    values=st.lists(st.floats(-1e12, 1e12, width=64) | st.integers(0, 50), max_size=20),
    log=st.booleans(),
)
def test_a_histogram_counts_every_value_in_few_bars(values, log):
    values = np.array(values, float)
    (bars,) = histogram("", {"all": values}, "", "", log=log).data
    assert bars["y"].sum() == np.count_nonzero(values > 0 if log else np.isfinite(values))
    assert len(bars["y"]) <= 60
    assert (bars["width"] >= 0).all()


def test_a_large_heat_map_averages_the_values_that_there_are():
    side = np.arange(600) // 300
    matrix = np.where(side == side[:, None], 98.0, np.nan)
    matrix[0, 1] = matrix[1, 0] = np.nan
    tree, scale = linkage(side[:, None].astype(float)), Scale("ANI", 2, is_distance=False)
    figure = heat_map("", [""] * 600, matrix, tree, scale, "")
    expected = np.kron([[98, np.nan], [np.nan, 98]], np.ones((100, 100)))
    np.testing.assert_array_equal(figure.data[0]["z"], expected)
