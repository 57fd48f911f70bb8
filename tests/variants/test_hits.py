"""What is made of a trait's results: small p-values, clumps, conditioning and genes."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from genomill.config.variants import ClumpSettings
from genomill.errors import GenomillError
from genomill.variants import Cohort
from genomill.variants.output import sumstats
from genomill.variants.readers.intervals import read_intervals
from genomill.variants.statistics import genes
from genomill.variants.statistics.clumps import find_clumps
from genomill.variants.statistics.tails import log_mixture_p, log_t_p
from tests.variants.support import (
    cohort_from_counts,
    families,
    plink,
    plink_table,
    with_columns,
    write_counts,
)


@pytest.mark.parametrize(("t", "freedom"), [(40, 100_000), (90, 2000), (1e9, 50)])
def test_the_logarithm_of_a_p_value_too_small_for_a_float(t, freedom):
    top = stats.t.logpdf(t, freedom)
    rest = integrate.quad(
        lambda u: t * np.exp(stats.t.logpdf(t * u, freedom) - top), 1, 2, points=[1.01]
    )[0]
    assert log_t_p(np.array([t], float), freedom, np.zeros(1))[0] == pytest.approx(
        top + np.log(2 * rest), abs=1e-3
    )


@pytest.mark.parametrize("statistic", [1e-3, 0.5, 3, 40, 900])
def test_the_tail_of_a_sum_of_chi_squared_variables(statistic):
    for count in (1, 2, 7, 500):
        expected = stats.chi2.logsf(statistic, count)
        assert log_mixture_p(3 * statistic, np.full(count, 3.0)) == pytest.approx(
            expected, abs=1e-6
        )
    expected = special.logsumexp([-statistic / 8, -statistic / 2], b=[4 / 3, -1 / 3])
    assert log_mixture_p(statistic, np.array([4.0, 4, 1, 1])) == pytest.approx(expected, abs=1e-6)


def test_clumps_equal_plink2s(tmp_path):
    rng = np.random.default_rng(0)
    founders = rng.random((600, 4)) < 0.4
    picks = np.cumsum(rng.random((2, 600, 400)) < 0.01, axis=1) + rng.integers(4, size=(2, 1, 400))
    counts = founders[np.arange(600)[:, None], picks % 4].sum(axis=0)
    cohort = Cohort.from_vcf(vcf := write_counts(tmp_path / "a.vcf", counts, contigs=2), tmp_path)
    cohort = with_columns(cohort, y=counts[::60].sum(axis=0) + rng.normal(size=400) / 9)
    found = cohort.association("y", test="linear")
    found.rename(columns={"id": "SNP", "p_value": "P"})[["SNP", "P"]].dropna().to_csv(
        tmp_path / "p", sep=" ", index=False
    )
    options = "--clump", tmp_path / "p", "--clump-kb", 2000, "--clump-r2", 0.3
    plink(tmp_path, "--vcf", vcf, *options, program="plink2-newer")
    theirs = plink_table(tmp_path / "plink.clumps")
    tested = cohort.annotate_variants(found[["id", "beta", "p_value", "neg_log10_p"]])._dataset
    ours = find_clumps(tested, ClumpSettings(window=2_000_000, r2=0.3)).to_pandas()
    assert ours["n_members"].sum() > 30
    assert dict(zip(ours["id"], ours["members"].fillna("."), strict=True)) == dict(
        zip(theirs["ID"], theirs["SP2"], strict=True)
    )


def test_singletons_do_not_move_lambda(tmp_path):
    counts = np.random.default_rng(3).binomial(2, 0.3, (3000, 200))
    counts = np.vstack([counts, *[np.eye(200, dtype=int)] * 20])
    cohort = Cohort.from_vcf(write_counts(tmp_path / "a.vcf", counts), tmp_path)
    cohort = with_columns(cohort, y=np.arange(200) % 2)
    assert cohort.association("y").attrs["lambda"] == pytest.approx(1, abs=0.1)
    nearly_all_rare = cohort.filter_variants("position > 2.99e8")
    assert np.isnan(nearly_all_rare.association("y").attrs["lambda"])


def test_conditioning_is_a_covariate(tmp_path):
    rng = np.random.default_rng(1)
    counts = rng.binomial(2, 0.4, (3, 50))
    cohort = with_columns(cohort_from_counts(tmp_path, counts), y=rng.normal(size=50), x=counts[1])
    found = cohort.association("y", condition="1:2:A:C")
    pd.testing.assert_frame_equal(found, cohort.association("y", ["x"]))
    assert "collinear" in found["note"][1]
    with pytest.raises(GenomillError, match=r"0 variants .* named rs9"):
        cohort.association("y", condition="rs9")


@pytest.mark.parametrize(
    "text",
    [
        "track name=genes\nchr1\t9\t20\tabc d\r\n",
        "##gff-version 3\nchr1\t.\tregion\t1\t99\t.\t+\t.\tID=r\n"
        "chr1\t.\tgene\t10\t20\t.\t+\t.\tID=g1;Name=abc%20d\n",
        'chr1\t.\tCDS\t10\t20\t.\t+\t0\tgene_id "g1"; gene_name "abc d";\n##FASTA\n>chr1\nACGT\n',
    ],
    ids=["BED", "GFF", "GTF"],
)
def test_intervals(tmp_path, text):
    (tmp_path / "a").write_text(text)
    assert read_intervals(tmp_path / "a") == [("abc d", "chr1", 10, 20)]


@pytest.mark.parametrize("share", [None, 0.02])
def test_gene_tests_in_families_find_the_gene_and_are_calibrated(tmp_path, share):
    rng = np.random.default_rng(2)
    counts = families(rng, 200, np.r_[rng.uniform(0.002, 0.02, 4000), rng.uniform(0.1, 0.5, 4000)])
    y = stats.zscore(rng.normal(size=300) @ families(rng, 200, np.full(300, 0.5)))
    y += rng.normal(size=1200)
    cohort = Cohort.from_vcf(write_counts(tmp_path / "a.vcf", counts), tmp_path)
    rows = (f"chr1\t{n * 800_000}\t{(n + 1) * 800_000}\tg{n}\n" for n in range(500))
    (tmp_path / "genes.bed").write_text("".join(rows) + "chr9\t1\t2\tabsent\n")
    null, planted = (
        with_columns(cohort, y=v > np.quantile(v, 1 - share) if share else v).gene_tests(
            tmp_path / "genes.bed", "y"
        )
        for v in (y, y + 3 * counts[:3].sum(axis=0))
    )
    assert null["n_variants"].tolist()[::500] == [8, 0]
    for name in ("p_burden", "p_skat"):
        assert planted[name][0] < 1e-9 < 2e-5 < null[name].min()
        assert 10 <= np.sum(null[name] < 0.05) <= 40


@pytest.mark.parametrize("n_variants", [30, 300])
def test_a_gene_is_read_in_batches(tmp_path, monkeypatch, n_variants):
    counts = np.random.default_rng(4).binomial(2, 0.03, (n_variants, 200))
    counts[7:14] = 0
    cohort = with_columns(cohort_from_counts(tmp_path, counts), y=counts[:3].any(axis=0))
    (tmp_path / "genes.bed").write_text("1\t0\t999\tgene\n")
    whole = cohort.gene_tests(tmp_path / "genes.bed", "y")
    assert whole["p_skat"][0] < 0.01
    monkeypatch.setattr(genes, "BATCH_CELLS", 1500)
    pd.testing.assert_frame_equal(cohort.gene_tests(tmp_path / "genes.bed", "y"), whole)


def test_sumstats_of_more_variants_than_are_written_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sumstats, "BATCH_ROWS", 70)
    path = write_counts(tmp_path / "a.vcf", np.ones((200, 1), int))
    path.write_text(path.read_text().replace("\tv199\t", "\trs5\t"))
    cohort = Cohort.from_vcf(path, tmp_path)
    numbers = dict.fromkeys(["beta", "standard_error", "alt_frequency", "p_value", "n"], 0.5)
    tested = cohort.annotate_variants(cohort.variants(["id"]).assign(**numbers))._dataset
    sumstats.write_sumstats(tmp_path / "a.tsv.gz", tested)
    written = pd.read_csv(tmp_path / "a.tsv.gz", sep="\t", na_filter=False)
    assert written["rsid"].tolist() == ["#NA"] * 199 + ["rs5"]
