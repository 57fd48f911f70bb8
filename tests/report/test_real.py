"""The reports of one run of every pipeline but `stream` on real data, as a scientist uses them."""

import re
import struct
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

import pytest

from genomill import __version__
from tests.real_genomes import genome_path, genome_rows
from tests.report.reading import figure_faults, resize, rows, saved, search, section
from tests.support import Project, shared_data

GENOMES = [
    *("GCF_000210495.1_ASM21049v1_genomic", "GCF_000092665.1_ASM9266v1_genomic"),  # Chlamydia
    *("GCF_000472205.1_E_CS88_f__genomic", "GCA_000008085.1_genomic", "GCA_000008885.1_genomic"),
    *("GCF_000292685", "GCF_023016305.1_ASM2301630v1_genomic"),  # the last two: Blochmanniella
    "GCF_009827135.1_ASM982713v1_genomic",
]
BARCODED = "nanopore/c4981b897c2bb47fed99916c19c9bd1bd43267a2"
# With a table that each links to, a paper that it cites, one of its settings and one of its inputs.
REPORTS = {
    "dereplicate/main": ("clusters.tsv", "Piñeiro C", "min_shared", GENOMES[0]),
    "genomes": ("metrics.tsv", "Bowers RM", "ssu_identity", "sheet.tsv"),
    "ani": ("matrix.tsv", "Lee I", "min_ani", GENOMES[0]),
    "metagenomes": ("permanova.tsv", "Anderson MJ (2001)", "min_count", "F3D0_"),
    "nanopore": ("runs.tsv", "Mölder F", "flow_cell", "dorado"),
    BARCODED: ("health.tsv", "Mölder F", "flow_cell", "barcoding_summary"),
    "variants": ("kinship.tsv", "Manichaikul A", "kinship.min_kinship", "seldin"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project, known = Project(tmp_path_factory.mktemp("real")), genome_rows()
    lines = [f"{name}\t{genome_path(name)}\t{known[name]['lineage']}" for name in GENOMES]
    (project.folder / "sheet.tsv").write_text("\n".join(["name\tpath\tlineage", *lines]))
    reads = [*shared_data("nanopore", "summary").glob("Guppy*"), shared_data("nanopore/basecalled")]
    project.configure(
        genomes={"sheet": "sheet.tsv", "report": True},
        dereplicate={"main": {"tree": True, "exclude": [GENOMES[5]]}},
        ani={},
        metagenomes={"sheet": str(shared_data("reads/miseq_sop/groups.tsv"))},
        nanopore={"paths": list(map(str, reads))},
        variants={
            "paths": [str(shared_data("variants/1kg/seldin.aisnp.1kg.vcf.gz"))],
            "annotations": [str(shared_data("variants/1kg/1kg_annotations.txt"))],
            "filter_samples": ["population IN ('GBR', 'YRI', 'CHB', 'LWK')"],
            "kinship": {"min_kinship": 0.05},
            "association": {"caffeine_consumption": {"covariates": ["PC1"], "test": "linear"}},
        },
    )
    project.genomill("run", "--cores", 1)
    return project


@pytest.fixture
def report(run, open_report):
    return lambda folder: open_report(run.results / folder / "report.html")


@pytest.mark.parametrize("folder", REPORTS)
def test_a_report_tells_its_origin_and_is_legible_at_any_width(report, run, folder):
    page, (table, paper, setting, file) = report(folder), REPORTS[folder]
    made = (
        rf"Made on 20\d\d-\d\d-\d\d \d\d:\d\d UTC by genomill {__version__}, in an analysis of \d"
    )
    assert re.search(made, page.inner_text("header"))
    links = page.locator("a:not([href^='#'])").evaluate_all("links => links.map(a => a.href)")
    linked = {Path(unquote(urlparse(link).path)) for link in links}
    assert {run.results / "index.html", run.results / folder / table} <= linked
    assert all(path.exists() for path in linked)
    text, *references = section(page, "Methods").locator("p").all_inner_texts()
    assert any(reference.startswith(paper) for reference in references)
    assert len(re.findall(r"\([^()]+ \d{4}\)", text)) == len(references)
    origin = section(page, "Inputs and settings")
    for summary in origin.locator("summary").all():
        summary.click()
    inputs, settings = origin.locator(".table").all()
    assert file in inputs.inner_text()
    assert setting.encode() in saved(settings, "TSV")[1]

    assert figure_faults(page) == []
    page.evaluate("dispatchEvent(new Event('beforeprint'))")  # figures are saved at this size too
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 900})  # A4 less its margins
    assert figure_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 703
    page.emulate_media(media="screen")
    resize(page, 390)
    assert figure_faults(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_any_genome_can_be_looked_up_and_its_cluster_opened(report, run):
    page, clusters = report("dereplicate/main"), run.table("dereplicate/main/clusters.tsv")
    genomes = section(page, "Genomes")
    merged = [row for row in clusters if row["genome"] != row["representative"]]
    assert len(merged) == 2
    metrics = {row["genome"]: row for row in run.table("genomes/metrics.tsv")}
    causes = {"less intact sequence": "intact_length", "more fragmented": "n50"}
    for row in merged:
        shown = search(genomes, row["genome"])[0]
        assert shown["Representative"] == row["representative"]
        assert shown["ANI (%)"] == f"{float(row['ani']):.2f}"
        assert float(shown["Compl. (%)"]) == pytest.approx(float(row["completeness"]), abs=0.01)
        cause = causes[shown["Why not chosen"]]
        assert float(metrics[row["genome"]][cause]) < float(metrics[row["representative"]][cause])
        assert shown["Taxon"] == "Chlamydia trachomatis"
        assert shown in search(genomes, shown["ANI (%)"])
        assert search(genomes, shown["Length (bp)"]) == [shown]
    assert search(genomes, GENOMES[5])[0]["Why not chosen"].startswith("excluded: ")
    section(page, "Representatives").get_by_role("button", name=row["representative"]).click()
    assert sorted(one["Genome"] for one in rows(genomes)) == sorted(GENOMES[:3])
    genomes.get_by_role("button", name="Cluster of").click()
    assert len(rows(genomes)) == len(GENOMES)

    sides = page.locator("figure", has_text="Both sides").locator(".plot")
    far, within = sides.evaluate("plot => plot.data.map(t => t.x.filter((_, bar) => t.y[bar]))")
    assert 80 < max(far) < 90 < 99 <= min(within)
    kept = {row["Representative"]: row for row in rows(section(page, "Representatives"))}
    assert kept[GENOMES[6]]["Nearest other representative"] == GENOMES[7]

    quality = page.locator("figure", has_text="Completeness and contamination")
    names = quality.locator(".textpoint text").all_text_contents()
    assert names
    assert {name.split()[0] for name in names} <= set(GENOMES)
    quality.scroll_into_view_if_needed()
    quality.locator(".trace").last.locator(".point").first.click(force=True)
    assert genomes.get_by_placeholder("Search").input_value() in GENOMES

    methods = section(page, "Methods")
    assert "(ANI), which left 5 representatives" in methods.inner_text()
    methods.get_by_role("button", name="Copy").click()
    assert "doi:10.1099/ijsem.0.000760" in page.evaluate("String(getSelection())")
    assert "Chlamydiota" in section(page, "Tree").locator(".legendtext").all_text_contents()
    printed = page.pdf(prefer_css_page_size=True)
    sizes = set(re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", printed))
    assert [(round(float(a)), round(float(b))) for a, b in sizes] == [(595, 842)]


def test_any_pair_can_be_looked_up_and_the_heat_map_saved_sharp(report, run):
    page = report("ani")
    lookup = section(page, "Look up a pair")
    first, second = lookup.get_by_role("combobox").all()
    pairs = run.table("ani/pairs.tsv")
    assert len(pairs) >= 3
    for pair in pairs:
        first.fill(pair["b"])
        second.fill(pair["a"])
        lookup.get_by_text(f"{pair['b']} and {pair['a']}: {float(pair['ani']):.2f}% ANI").wait_for()
        aligned = rows(lookup)[0]["Aligned part of the genome (%)"]
        assert int(aligned) == round(100 * float(pair["aligned_b"]))
    second.fill("8085")
    lookup.get_by_text(f"{GENOMES[3]}: below 80% ANI").wait_for()

    heat_map = page.locator("figure").first
    name, svg = saved(heat_map, "SVG")
    assert name == "orthoani-of-all-pairs_identities_heat-map.svg"
    drawing = ElementTree.fromstring(svg)
    assert not drawing.findall(".//{*}image")
    assert len(drawing.findall(".//{*}g[@shape-rendering='crispEdges']/{*}path")) >= 2
    assert {"ANI (%)", *GENOMES} <= set(drawing.itertext())
    assert struct.unpack(">I", saved(heat_map, "PNG")[1][16:20])[0] >= 3000  # its width


def test_a_menu_and_its_figure_agree_after_back(report):
    page = report("nanopore")
    figure = page.locator("figure", has_text="By run")

    def shown():
        title = figure.locator(".ytitle").text_content()
        highest = max(figure.locator(".plot").evaluate("plot => plot.data[0].y"))
        return figure.locator("select").input_value(), title, highest

    by_n50, by_bases = ("N50 (bases)", "N50 (bases)", 59_502), ("Bases", "Bases", 31_634_280)
    figure.locator("select").select_option("N50 (bases)")
    assert shown() == by_n50
    assert saved(figure, "SVG")[0] == "nanopore-runs_comparison_by-run_n50-bases.svg"
    page.get_by_role("link", name=Path(BARCODED).name).click()
    assert (
        search(section(page, "Splits").locator(".table").nth(1), "1,099")[0]["barcode"]
        == "barcode04"
    )
    page.go_back()
    page.wait_for_selector("body[data-ready]")
    assert shown() in (by_n50, by_bases)
    assert "The files of 1 run name the basecall model" in section(page, "Methods").inner_text()


def test_hits_are_found_by_their_place_and_cut_tables_say_so(report, run):
    page = report("variants")
    hits = page.locator(".table", has_text="Top hits")
    hit = rows(hits)[3]
    assert search(hits, f"{hit['Contig']}:{hit['Position'].replace(',', '')}") == [hit]
    search(hits, "")
    hits.get_by_role("button", name="Contig").press("Enter")
    contigs = [int(line.split(b"\t")[0]) for line in saved(hits, "TSV")[1].splitlines()[1:]]
    assert contigs == sorted(contigs)
    assert (contigs[0], contigs[-1]) == (1, 22)
    assert "first 100 of 12" in hits.inner_text()
    pairs, kinship = run.table("variants/kinship.tsv"), section(page, "Kinship")
    assert (
        f"first 1,000 of {len(pairs):,} rows are in this page. kinship.tsv" in kinship.inner_text()
    )
    closest = max(pairs, key=lambda pair: float(pair["kinship"]))
    (shown,) = search(kinship, f"{closest['sample_1']} {closest['sample_2']}")
    assert shown["kinship"] == f"{float(closest['kinship']):.4f}"
    assert shown["degree"] == "unknown: too few variants"  # these people are unrelated


def test_reports_that_are_made_again_differ_in_their_time_alone(run):
    def contents():
        pages = (run.results / folder / "report.html" for folder in REPORTS)
        return [re.sub(rb"<time>.*?</time>", b"", page.read_bytes()) for page in pages]

    before = contents()
    for folder in REPORTS.keys() - {BARCODED}:
        (run.results / folder / "report.html").unlink()
    run.genomill("run", "--cores", 1)
    assert contents() == before
