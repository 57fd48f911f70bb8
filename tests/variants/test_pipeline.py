import gzip
import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from genomill.report.page import Figure
from genomill.variants import Cohort
from genomill.variants.output import figures
from genomill.variants.statistics import association, pca
from genomill.variants.storage.workspace import Workspace
from tests.support import ROOT, Project
from tests.variants.support import families, line, vcf_text, write_counts

HOSTILE = "<img src=x onerror=alert(1)>"
SETTINGS = {
    "paths": ["cohort.vcf.gz"],
    "annotations": "samples.tsv",
    "filter_samples": "gq_mean >= 20",
    "filter_genotypes": "GQ >= 20",
    "filter_variants": ["call_rate > 0.98", "MAF >= 0.05 AND p_value_hwe > 1e-6"],
    "pca": {"components": 4, "prune_r2": 0.2},
    "kinship": True,
    "association": {
        "height": {"covariates": ["sex", "PC1", "PC2", "PC3"]},
        "ill": {"column": "disease", "covariates": ["age", "population"]},
    },
    "queries": {"depth": "SELECT population, avg(DP) AS depth FROM genotypes GROUP BY 1"},
    "export_vcf": True,
}


def project_with(folder, simulated, **sections):
    project = Project(shutil.copytree(simulated[1], folder / "project"))
    project.configure(**sections)
    return project


@pytest.fixture(scope="module")
def finished(tmp_path_factory, simulated):
    project = project_with(tmp_path_factory.mktemp("finished"), simulated, variants=SETTINGS)
    return project, project.genomill("run")


@pytest.mark.xdist_group("variants")
class TestAFinishedRun:
    def test_the_tables(self, finished, simulated):
        project, output = finished
        samples, variants = (
            project.table(f"variants/{name}_qc.tsv") for name in ("sample", "variant")
        )
        assert [row["kept"] for row in samples] == (["false"] + ["true"] * 19) * 30
        assert {row["n_filtered"] for row in samples} == {"0"}
        assert list(variants[0])[:5] == ["contig", "position", "id", "ref", "alt"]
        assert {int(v["n_called"]) + int(v["n_filtered"]) for v in variants} == {570}
        kept = [row["id"] for row in variants if row["kept"] == "true"]
        counts = [(r["before"], r["after"]) for r in project.table("variants/filters.tsv")]
        assert (counts[0], counts[2][0], counts[3][1]) == (("600", "570"), "3000", str(len(kept)))
        assert counts[1] == (str(570 * 3000), str(sum(int(v["n_called"]) for v in variants)))
        assert list(project.table("variants/pca.tsv")[0]) == ["sample", "PC1", "PC2", "PC3", "PC4"]
        for trait, test in {"height": "linear", "ill": "logistic"}.items():
            rows = project.table(f"variants/association.{trait}.tsv")
            assert [row["id"] for row in rows] == kept
            assert list(rows[0])[5:11] == ["n", "beta", "standard_error", "p_value", "test", "note"]
            best = min(rows, key=lambda row: float(row["p_value"]))
            assert (int(best["id"][1:]) in simulated[0].causal, best["test"]) == (True, test)
        assert len(project.table("variants/query.depth.tsv")) == 4
        assert "true (or yes) is taken as case" in output
        assert [path.name for path in project.results.glob(".*")] == [".work"]

    def test_the_catalogue_has_the_samples(self, finished):
        listing = finished[0].genomill("catalog", "samples")
        assert "gq_mean" in listing
        assert "S00599" in listing

    def test_grid_jobs_give_the_same_bytes(self, finished, simulated, tmp_path):
        jobs = {"inline_seconds": 0}
        project = project_with(tmp_path, simulated, variants=SETTINGS, jobs=jobs)
        project.environment["OPENBLAS_NUM_THREADS"] = "2"
        output = project.call("snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "1")
        text = "".join(path.read_text() for path in ROOT.glob("rules/variants*.smk"))
        rules = re.findall(r"(?m)^rule (\w+):", text)
        assert len(rules) > 15
        unused = [rule for rule in rules if f"rule {rule}:" not in output]
        assert unused == ["screen_samples", "fit_mixed_model", "test_genes"]
        assert project.tables() == finished[0].tables()
        vcfs = [
            (p.results / "variants/filtered.vcf.gz").read_bytes() for p in (project, finished[0])
        ]
        assert vcfs[0] == vcfs[1]

    def test_a_new_trait_imports_nothing_and_leaves_no_old_table(self, finished, tmp_path):
        project = Project(shutil.copytree(finished[0].folder, tmp_path / "copy"))
        before = {
            path: path.stat().st_mtime_ns
            for path in project.folder.glob("store/variants/*.v*/**/*")
        }
        assert before
        arguments = [
            "variants",
            "cohort.vcf.gz",
            "-a",
            "samples.tsv",
            "-t",
            "age",
            "--covariates",
            "PC1,sex",
        ]
        assert "Importing" not in project.genomill(*arguments)
        assert before == {path: path.stat().st_mtime_ns for path in before}
        assert [path.name for path in project.results.rglob("association*")] == [
            "association.age.tsv"
        ]
        assert len(list(project.folder.glob("store/variants/*/*.h5"))) == 4
        project.genomill("store", "free")
        (step,) = project.folder.glob("store/variants/*/*.h5")
        assert step.parent.name.startswith("pca-")
        assert "Nothing to do" in project.genomill(*arguments)
        (project.folder / "cohort.vcf.gz").unlink()
        assert (
            repr(Cohort.open(project.results, whole=True))
            == "<Cohort of 600 samples and 3,000 variants>"
        )

    def test_the_report(self, finished, open_report):
        page = open_report(finished[0].results / "variants/report.html")
        text = page.inner_text("body")
        for expected in ("true (or yes) is taken as case", "QQ plot of height", "Top hits"):
            assert expected in text
        quality = page.locator("figure", has_text="Mean genotype quality").first
        assert quality.locator(".shapelayer text").all_text_contents() == ["20"]
        plot = page.locator("figure", has_text="PC1 and PC2")
        assert plot.locator(".legendtext").all_text_contents() == ["east", "north", "south", "west"]
        plot.locator("select").select_option(label="sex")
        plot.locator(".legendtext", has_text="female").wait_for()


def test_how_work_is_cut_changes_no_byte(simulated, tmp_path, monkeypatch):
    from genomill.variants.readers import sections

    monkeypatch.setattr(sections, "LEAST_SECTION_BYTES", 2_000_000)
    settings, tables = SETTINGS | {"export_vcf": False}, []
    for cores, seconds in ((1, 300), (2, 0.01)):
        jobs = {"seconds": seconds}
        project = project_with(tmp_path / str(cores), simulated, variants=settings, jobs=jobs)
        Cohort.from_vcf(project.folder / "cohort.vcf.gz", project.folder / "store")  # in many parts
        project.genomill("run", f"--cores={cores}")
        tables.append(project.tables())
    assert len(list(project.results.glob(".work/variants/cohort/filter_genotypes/*.done"))) > 1
    assert len(tables[0]) == 13
    assert tables[0] == tables[1]


def test_a_change_reruns_only_what_it_needs(simulated, tmp_path):
    project = project_with(tmp_path, simulated)

    def rules_run(*targets, **changes):
        shutil.rmtree(project.folder / "logs", ignore_errors=True)
        project.configure(variants=SETTINGS | {"export_vcf": False, "queries": {}} | changes)
        output = project.genomill("run", *targets)
        return {path.stem for path in project.folder.glob("logs/*")}, output

    rules, _ = rules_run("results/variants/sample_qc.tsv")
    assert "filter_samples" in rules
    assert not rules & {"filter_genotypes", "project_genotypes", "test_variants"}
    model = {"covariates": ["PC1"]}
    rules, _ = rules_run(association={"height": model, "age": model})
    assert not rules & {"import_variants", "measure_cohort"}
    first = project.tables()
    rules, output = rules_run(association={"age": model, "disease": model})
    assert "Testing disease\n" in output
    assert not rules & {"filter_samples", "filter_genotypes", "solve_pca", "relate_samples"}
    assert first.pop("variants/association.height.tsv")
    assert first.pop("variants/clumps.height.tsv")
    assert project.tables().items() > first.items()
    assert "variants/association.height.tsv" not in project.tables()


def test_the_store_keeps_a_long_step_for_the_same_calls_only(simulated, tmp_path):
    cohort = Cohort.from_vcf(simulated[1] / "cohort.vcf.gz", tmp_path)

    def is_computed(cohort, components=2):
        workspace = Workspace(tmp_path / "scratch", store=tmp_path)
        step = pca.decomposing(replace(cohort._dataset, workspace=workspace), components)
        assert len(step.result()["values"]) == components
        pieces = list(tmp_path.glob("scratch/pieces/*"))
        step.discard_pieces()
        return bool(pieces)

    assert [is_computed(cohort), is_computed(cohort)] == [True, False]
    (kept,) = tmp_path.rglob("*.h5")
    kept.write_bytes(kept.read_bytes()[:-99])
    assert is_computed(cohort)
    assert is_computed(cohort, components=3)
    assert is_computed(cohort.filter_genotypes("NOT (sample = 'S00001' AND position = 2000)"))
    assert is_computed(cohort.filter_samples("sample != 'S00001'"))


def test_names_stay_text(project, open_report):
    names = [HOSTILE, "=1+1", "007", "it's", "a b", "é"]
    calls = np.random.default_rng(0).choice(["0/0", "0/1", "1/1", "./1"], (20, 6))
    lines = [
        line(place, "A", HOSTILE, "GT", *row, contig=HOSTILE) for place, row in enumerate(calls)
    ]
    (project.folder / "a b;.vcf").write_text(vcf_text(names, lines))
    rows = [
        f"{name}\t{HOSTILE}\t{place % 3}.5\n" for place, name in enumerate([*names, f"{HOSTILE}2"])
    ]
    (project.folder / "t.tsv").write_text(f"id\t{HOSTILE}\ty\n" + "".join(rows))
    condition = f"""sample != 'é' AND "{HOSTILE}" = '{HOSTILE}'"""
    output = project.genomill(
        "variants",
        "a b;.vcf",
        "-a",
        "t.tsv",
        "-t",
        "y",
        "--min-kinship=-9",
        "--filter-samples",
        condition,
    )
    assert f"{np.sum(calls == './1')} half calls" in output
    assert [row["sample"] for row in project.table("variants/pca.tsv")] == [
        HOSTILE,
        "'=1+1",
        *names[2:5],
    ]
    assert [row["name"] for row in project.table("variants/unmatched.tsv")] == [f"{HOSTILE}2"]
    page = open_report(project.results / "variants/report.html")
    assert page.locator("img").count() == 0
    assert HOSTILE in page.inner_text("body")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            ["--filter-samples", "gq_mean > 1"],
            "no sample meets 'gq_mean > 1' (the files have no GQ)",
        ),
        (["-t", "y", "--covariates", "PC2"], "PC2 is both an annotation and a computed component"),
        (["-t", "y", "--covariates", "PC3"], "There are only 1 PC from 1 autosomal variant"),
    ],
)
def test_a_mistake_gives_a_message_and_no_test_result(project, options, cause):
    (project.folder / "a.vcf").write_text(vcf_text("ab", [line(1, "A", "C", "GT", "0/1", "0/0")]))
    (project.folder / "t.tsv").write_text("id\ty\tPC2\na\t1\t1\nb\t0\t2\n")
    assert cause in project.fails("variants", "a.vcf", "-a", "t.tsv", *options)
    assert not list(project.results.rglob("association*"))


@pytest.mark.parametrize(("samples", "lines"), [([], [line(1, "A", "C", "")[:8]]), (["a"], [])])
def test_a_file_without_samples_or_without_variants(project, samples, lines):
    (project.folder / "a.vcf.gz").write_bytes(gzip.compress(vcf_text(samples, lines).encode()))
    project.genomill("variants", "a.vcf.gz", "--kinship", "--export-vcf")
    assert len(project.table("variants/sample_qc.tsv")) == len(samples)
    assert len(project.table("variants/variant_qc.tsv")) == len(lines)


def test_a_file_without_calls_says_so_and_pca_can_be_switched_off(project):
    (project.folder / "a.vcf").write_text(vcf_text("ab", [line(1, "A", "C", "DP", 1, 9)]))
    project.configure(variants={"paths": "a.vcf", "pca": False})
    assert "No line has GT" in project.genomill("run")
    assert [row["n_called"] for row in project.table("variants/sample_qc.tsv")] == ["0", "0"]
    assert not (project.results / "variants/pca.tsv").exists()


def test_a_large_cohort_is_searched_for_relatives_by_several_jobs(project):
    calls = np.random.default_rng(0).choice(np.array([0, 2, 2, 3], np.uint8), (1000, 20_000))
    calls[:, -1] = calls[:, 0]
    packed = calls[:, ::4] | calls[:, 1::4] << 2 | calls[:, 2::4] << 4 | calls[:, 3::4] << 6
    (project.folder / "a.bed").write_bytes(b"l\x1b\x01" + packed.tobytes())
    (project.folder / "a.bim").write_text(
        "".join(f"1 . 0 {n + 1}000000 A C\n" for n in range(1000))
    )
    (project.folder / "a.fam").write_text("".join(f"0 s{n} 0 0 0 -9\n" for n in range(20_000)))
    project.configure(variants={"paths": ["a.bed"], "pca": False}, jobs={"seconds": 0.1})
    assert "1 pair of relatives" in project.genomill("run")
    assert len(list(project.results.glob(".work/variants/cohort/screen_samples/*.done"))) > 1


def test_a_study_of_families(project):
    rng = np.random.default_rng(0)
    counts = families(rng, 40, rng.uniform(0.1, 0.5, 3000))
    counts[-300:, ::2] = 2 * rng.binomial(1, 0.4, (300, 120))  # the males' X
    vcf = write_counts(project.folder / "a.vcf", counts, contigs=10)
    vcf.write_text(vcf.read_text().replace("\n10\t", "\nchrX\t").replace("\tv7\t", "\trs7\t"))
    height = 9 * counts[7] + rng.normal(size=240) / 9
    table = {"height": height, "ill": rng.random(240) < 0.3, "sex": ["F", "F", *"MF" * 119]}
    pd.DataFrame(table | {"IID": [f"s{n}" for n in range(240)]}).to_csv(
        project.folder / "t.csv", index=False
    )
    (project.folder / "genes.bed").write_text("chr1\t0\t900000\tfirst\n")
    (project.folder / "gone.tsv").write_text("name\twhy\ns239\tconsent\n")
    given = ["variants", "a.vcf", "-a", "t.csv", "-t", "height,ill", "--covariates", "PC1-PC2"]
    given += [
        "--table",
        "gone=gone.tsv",
        "--filter-after-pca",
        "sample NOT IN (SELECT name FROM gone)",
    ]
    output = project.genomill(*given, "--genes", "genes.bed")
    for said in (
        "1 sample of another sex than stated: s0",
        "560 pairs of relatives",
        "logistic mixed",
    ):
        assert said in output
    assert project.table("variants/sample_qc.tsv")[0]["sex_mismatch"] == "true"
    row = project.table("variants/association.ill.tsv")[0]
    assert (row["test"], int(row["n_cases"]) + int(row["n_controls"])) == ("mixed", 239)
    assert float(row["odds_ratio"]) == pytest.approx(np.exp(float(row["beta"])))
    assert project.table("variants/clumps.height.tsv")[0]["id"] == "rs7"
    assert project.table("variants/genes.height.tsv")[0]["n_variants"] == "9"
    sumstats = pd.read_csv(
        project.results / "variants/sumstats.height.tsv.gz", sep="\t", na_filter=False
    )
    assert sumstats.iloc[7, [0, 1, 2, 3, 8]].tolist() == [1, 800_000, "C", "A", "rs7"]
    assert sumstats.iloc[-1, [0, 8]].tolist() == [23, "#NA"]
    assert (sumstats.columns[7], sumstats.iloc[7, 7] > 324) == ("neg_log_10_p_value", True)
    cohort = Cohort.open(project.results)
    assert cohort.query("SELECT count(PC2), max(n_relatives), max(sex) FROM samples").iloc[
        0
    ].tolist() == [239, 5, "M"]
    assert cohort.variants(["AN"])["AN"].tolist()[::2999] == [480, 360]

    shutil.copy(project.results / "variants/pca_loadings.tsv", project.folder)
    scores = pd.read_csv(project.results / "variants/pca.tsv", sep="\t")
    shrinkage = float(project.table("variants/pca_variance.tsv")[0]["shrinkage"])
    output = project.genomill(*given, "--unrelated", "--project-onto", "pca_loadings.tsv")
    assert "linear regression on 80 samples" in output
    assert sum(row["kept"] == "true" for row in project.table("variants/tested_samples.tsv")) == 80
    # The parents gave the loadings, so they have not shrunk as new samples would.
    projected = pd.read_csv(project.results / "variants/pca.tsv", sep="\t")
    np.testing.assert_allclose(projected["PC1"][::6] * shrinkage, scores["PC1"][::6], atol=1e-6)

    region = ["--filter-variants", "position < 1e6", "--filter-after-pca", "sample != 's9'"]
    output = project.genomill(*given[:5], "height", "-k", "0", *region)
    assert "560 pairs of relatives" in output
    assert "mixed model on 239 samples; 2,700 markers" in output


class ManyVariants:
    """Stands in for a view of a million tested variants."""

    first_row, rows, kept = 0, np.arange(1_000_000), np.ones(1_000_000, bool)
    layers = (SimpleNamespace(schema=association.result_schema(False, False)),)

    def places_in(self, name, values):
        return np.zeros(len(self.rows), int)

    def table(self, names, coded=False):
        known = {"position": self.rows * 100, "p_value": (self.rows * 0.618033988749 + 1e-9) % 1}
        same = {name: pa.repeat(pa.scalar("1"), len(self.rows)) for name in figures._HIT_COLUMNS}
        same |= {
            "contig": same["id"],
            "note": same["id"],
            "neg_log10_p": -np.log10(known["p_value"]),
        }
        return pa.table(same | known | {"_row": self.rows}).select([*names, "_row"])


def test_the_plots_of_many_variants_stay_small_and_keep_the_best():
    summary = figures.summarise_trait("y", "", [ManyVariants()], ["1"])
    manhattan, quantiles = (block for block in summary.blocks if isinstance(block, Figure))
    assert float(summary.inflation) == pytest.approx(1, abs=1e-3)
    assert len(str(manhattan.payload())) + len(str(quantiles.payload())) < 500_000
    assert max(manhattan.data[0]["y"]) == max(quantiles.data[1]["y"]) == 9


def test_the_walk_through_in_the_docs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/variants-walkthrough.md").read_text()
    steps, names = re.findall(r"(?s)```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", page), {}
    for code, printed in steps:
        exec(code, names)
        assert capsys.readouterr().out.split() == printed.split()
    assert len(steps) > 5
