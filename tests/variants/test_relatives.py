"""Relatives and clones: finding them, PCs without them, and the mixed model."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from genomill.errors import GenomillError
from genomill.variants import Cohort
from genomill.variants.statistics import cholesky, gram, kinship, relationship
from genomill.variants.statistics.association import inflation
from genomill.variants.statistics.relatives import Relatives, gathered
from genomill.variants.statistics.tails import saddlepoint
from tests.support import run_peer
from tests.variants.support import (
    case,
    cohort_from_counts,
    families,
    plink,
    plink_table,
    with_columns,
    write_counts,
)


def imported(folder, counts, **options):
    return Cohort.from_vcf(write_counts(folder / "a.vcf", counts, **options), folder, 1)


def family_effects(rng, n_families, children=4):
    """Of variants that the cohort does not have, so that every one of its own is null."""
    causal = families(rng, n_families, np.full(300, 0.5), children)
    return stats.zscore(rng.normal(size=300) @ causal)


@pytest.fixture(scope="module")
def related(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("families")
    counts = families(rng, 100, rng.uniform(0.1, 0.5, 6000))
    y = family_effects(rng, 100) + 0.7 * rng.normal(size=600) + 0.5 * counts[7]
    return with_columns(imported(folder, counts, contigs=6), y=y, age=rng.normal(size=600)), folder


def test_the_parents_are_the_unrelated_set(related):
    names = related[0].unrelated().samples()["sample"].tolist()
    assert names == [f"s{number}" for number in range(600) if number % 6 < 2]


def test_relatives_are_known_after_a_filter_that_keeps_few_variants(related):
    region = related[0].filter_variants("position < 1e6").filter_samples("sample != 's9'")
    expected = related[0].filter_samples("sample != 's9'").association("y")[:9]
    pd.testing.assert_frame_equal(region.association("y"), expected)


def test_jobs_that_share_the_pairs_find_the_same_relatives(related, monkeypatch):
    screen = related[0]._screen
    whole = screen.relatives()
    monkeypatch.setattr(kinship, "TILE_SAMPLES", 130)
    shares = [screen.relatives(share, 4) for share in range(4)]
    np.testing.assert_equal(vars(gathered(shares)), vars(whole))
    monkeypatch.setattr(kinship, "MAX_PAIRS", len(whole.kinship) - 1)
    assert gathered(shares).kind == screen.relatives().kind == "one family"


def test_pcs_come_from_the_unrelated_and_children_lie_between_their_parents(tmp_path):
    rng = np.random.default_rng(1)
    counts = np.hstack([families(rng, 30, rng.uniform(0.1, 0.9, 3000)) for _ in range(2)])
    cohort = imported(tmp_path, counts)
    pca = cohort.pca(2)
    assert "among 120 unrelated samples, with 240 projected" in pca.notes[1]
    scores = pca.scores[["PC1", "PC2"]].to_numpy().reshape(60, 6, 2)
    np.testing.assert_allclose(
        scores[:, :2].reshape(-1, 2), cohort.unrelated().pca(2).scores[["PC1", "PC2"]]
    )
    np.testing.assert_allclose(
        scores[:, 2:, 0].mean(axis=1), scores[:, :2, 0].mean(axis=1), atol=0.02
    )


@pytest.mark.parametrize(("most_dense", "tolerance"), [(1500, 0.02), (0, 0.1)])
def test_the_mixed_model_agrees_with_gemma(related, tmp_path, monkeypatch, most_dense, tolerance):
    monkeypatch.setattr(relationship, "MOST_DENSE_SAMPLES", most_dense)
    cohort, folder = related
    samples = cohort.samples().assign(one=1)
    samples[["y"]].to_csv(tmp_path / "y", index=False, header=False)
    samples[["one", "age"]].to_csv(tmp_path / "c", sep=" ", index=False, header=False)
    for chosen, step in (
        ("--not-chr", ["-gk", 2]),
        ("--chr", ["-lmm", 1, "-k", "output/result.sXX.txt", "-c", "c"]),
    ):
        plink(tmp_path, "--vcf", folder / "a.vcf", chosen, 1, "--make-bed")
        run_peer("gemma", "-bfile", "plink", "-p", "y", *step, cwd=tmp_path)
    theirs = plink_table(tmp_path / "output/result.assoc.txt")
    ours = cohort.association("y", ["age"])[:1000]
    assert set(ours["test"]) == {"mixed"}
    assert ours["neg_log10_p"].idxmax() == 7
    assert ((ours["beta"] - theirs["beta"]) / theirs["se"]).std() < 2 * tolerance
    # GEMMA does not allow for the relatedness that the markers miss, and its lambda here is 1.07.
    ratios = ours["standard_error"] / theirs["se"]
    assert 1 < ratios.median() < 1.05
    assert (ratios / ratios.median()).std() < tolerance / 2


def test_a_null_trait_in_families_is_calibrated(related):
    rng, found = np.random.default_rng(2), {"auto": [], "linear": []}
    for _ in range(4):
        cohort = with_columns(related[0], y=family_effects(rng, 100) + 0.7 * rng.normal(size=600))
        for test, p_values in found.items():
            p_values += cohort.association("y", test=test)["p_value"].tolist()
    mixed, plain = map(np.array, found.values())
    assert 0.95 < inflation(mixed) < 1.05 < 1.3 < inflation(plain)
    assert np.sum(mixed < 1e-3) == pytest.approx(24, abs=15)


def test_partly_inbred_families_are_calibrated_though_kinship_misses_them(tmp_path):
    """Twenty crosses of inbred lines, each selfed once."""
    rng = np.random.default_rng(10)
    parents = rng.integers(2, size=(2, 4300, 20)).repeat(15, axis=2)
    first = rng.choice(3, parents.shape[1:], p=[1 / 4, 1 / 2, 1 / 4])
    counts = first * parents[0] + (2 - first) * parents[1]
    traits = stats.zscore(rng.normal(size=(6, 300)) @ counts[4000:], axis=1)
    cohort = imported(tmp_path, counts[:4000], contigs=4)
    traits += rng.normal(size=traits.shape)
    assert cohort.kinship()["kinship"].max() < 0.088  # so no pair counts as related
    with pytest.raises(GenomillError, match=r"no such set.*partly inbred"):
        cohort.unrelated()
    auto, plain = p_values_of(cohort, traits), p_values_of(cohort, traits[:2], test="linear")
    assert 0.95 < inflation(auto) < 1.05 < 2 < inflation(plain)


@pytest.mark.parametrize("children", [0, 4])
def test_one_case_to_a_hundred_controls_is_calibrated(tmp_path, children):
    rng, n_families = np.random.default_rng(3), 3030 // (2 + children)
    frequencies = np.r_[rng.uniform(0.1, 0.5, 4000), rng.uniform(0.002, 0.01, 2000)]
    counts = families(rng, n_families, frequencies, children)
    cohort, found = imported(tmp_path, counts, contigs=4), []
    for _ in range(3):
        liability = family_effects(rng, n_families, children) + 1.5 * rng.normal(size=3030)
        cohort = with_columns(cohort, y=liability > np.quantile(liability, 100 / 101))
        found.append((table := cohort.association("y"))["p_value"])
    assert ("mixed" in set(table["test"]), table["n_cases"][0]) == (children > 0, 30)
    # Most rare variants have no case at all, so their median says nothing.
    common, rare = np.hsplit(np.array(found), [4000])
    assert 0.95 < inflation(common) < 1.05
    assert 0.7 < np.mean(common < 0.01) / 0.01 < 1.3
    assert max(np.mean(common < 1e-3), np.mean(rare < 1e-3)) < 2e-3
    assert np.nanmin(found) > 1e-6


def test_the_saddle_point_gives_a_binomial_tail():
    mu, x = np.full(5000, 0.01), (np.arange(5000) < 50) - 0.01
    for cases in (3, 6, 12):
        log_p, effect = saddlepoint(x, mu, cases - 0.5)
        exact = stats.hypergeom(5000, 50, 50)
        assert exact.logsf(cases) < log_p < exact.logsf(cases - 2)
        assert effect == pytest.approx(special.logit(cases / 50) - special.logit(0.01), rel=0.15)


@pytest.fixture(scope="module")
def clones(tmp_path_factory):
    """The cohort, and null traits: they depend on variants that it does not have."""
    rng = np.random.default_rng(4)
    lineages = rng.random((3000, 12)) < 0.3
    clones = np.repeat(lineages, 5, axis=1) ^ (rng.random((3000, 60)) < 0.05)
    counts = (np.repeat(clones, 5, axis=1) ^ (rng.random((3000, 300)) < 0.005)).astype(int)
    genetic = stats.zscore(rng.normal(size=(16, 500)) @ counts[2500:], axis=1)
    cohort = imported(tmp_path_factory.mktemp("clones"), counts[:2500], haploid=True)
    return cohort, genetic + rng.normal(size=genetic.shape) / 2


def p_values_of(cohort, traits, **options):
    cohort = with_columns(cohort, **{f"y{number}": y for number, y in enumerate(traits)})
    tables = (cohort.association(f"y{number}", **options) for number in range(len(traits)))
    return np.concatenate([table["p_value"].dropna() for table in tables])


def test_a_haploid_cohort_of_clones_is_calibrated(clones):
    cohort, traits = clones
    mixed, plain = p_values_of(cohort, traits), p_values_of(cohort, traits[:2], test="linear")
    assert 0.95 < inflation(mixed) < 1.05 < 3 < inflation(plain)
    assert 0.5 < np.mean(mixed < 1e-3) / 1e-3 < 1.5


@pytest.mark.parametrize("kind", ["haploid", "cases", "inbred"])
def test_clones_too_many_for_memory_get_the_same_results(clones, tmp_path, monkeypatch, kind):
    cohort, (y, *_) = clones
    if kind == "inbred":
        calls = cohort.query("SELECT n_alt_alleles FROM genotypes ORDER BY position, sample")
        cohort = imported(tmp_path, 2 * calls.to_numpy(int).reshape(2500, -1)[:1000], contigs=4)
    whole = (cohort := with_columns(cohort, y=y > 0 if kind == "cases" else y)).association("y")
    monkeypatch.setattr(relationship, "MOST_DENSE_CLONES", 0)
    monkeypatch.setattr(cholesky, "BAND_ROWS", 70)
    monkeypatch.setattr(gram, "_TILE", 50)
    # Fewer probes would move the fitted variance a little.
    monkeypatch.setattr("genomill.variants.statistics.mixed.LANES", 256)
    banded = cohort.association("y")
    for name in ("beta", "standard_error"):
        assert abs((banded[name] - whole[name]) / whole["standard_error"]).max() < 0.01


def test_a_factor_in_bands_solves_for_identical_samples(tmp_path, monkeypatch):
    monkeypatch.setattr(cholesky, "BAND_ROWS", 150)
    x = np.random.default_rng(0).normal(size=(50, 8)).repeat(100, axis=1)
    matrix = np.eye(800) + 1000 * x.T @ x / 50
    factor = cholesky.Factor.of(lambda r: matrix[r, : r.stop].copy(), 800, tmp_path / "a", 2)
    expected = np.linalg.solve(matrix, x.T).T
    np.testing.assert_allclose(factor.solve_transposed(factor.solve(x)[0]), expected[0], atol=1e-9)
    factor.save(tmp_path / "b")
    solved = cholesky.Factor(tmp_path / "b", 800).solve(x)
    np.testing.assert_allclose(np.vecdot(solved, solved), np.vecdot(x, expected), rtol=1e-4)


def test_a_divided_cohort_needs_no_pcs(tmp_path, monkeypatch):
    rng = np.random.default_rng(6)
    counts = np.hstack([families(rng, 70, rng.beta(4, 4, 4300), 2) for _ in range(3)])
    y = stats.zscore(rng.normal(size=300) @ counts[4000:]) + rng.normal(size=840)
    cohort = with_columns(imported(tmp_path, counts[:4000], contigs=4), y=y)
    exact = cohort.association("y")
    monkeypatch.setattr(relationship, "MOST_DENSE_SAMPLES", 0)
    ratios = cohort.association("y")["standard_error"] / exact["standard_error"]
    assert ratios.median() == pytest.approx(1, abs=0.02)
    assert ratios.std() < 0.015  # and 0.05 with one ratio for all variants


def test_the_mixed_model_knows_the_sexes_on_x_and_y(related, tmp_path):
    rng, is_male = np.random.default_rng(7), np.arange(600) % 2 == 0
    on_x = np.where(is_male, 2 * rng.binomial(1, 0.6, (5, 600)), rng.binomial(2, 0.2, (5, 600)))
    text = write_counts(tmp_path / "x.vcf", np.vstack([on_x, on_x[:1]])).read_text()
    (tmp_path / "x.vcf").write_text(text.replace("\n1\t", "\nX\t", 5).replace("\n1\t", "\nY\t"))
    y, sex = related[0].samples()["y"] + 3 * is_male, np.where(is_male, "M", "F")
    cohort = Cohort.from_vcf([related[1] / "a.vcf", tmp_path / "x.vcf"], related[1], 1)
    cohort = with_columns(cohort, y=y, sex=sex, in_males=y.where(is_male))
    found = cohort.association("y").set_index("contig")
    for contig, trait, covariates in (("X", "y", ["sex"]), ("Y", "in_males", [])):
        expected = cohort.association(trait, covariates).set_index("contig").loc[[contig]]
        for column in ("n", "beta", "standard_error"):
            np.testing.assert_allclose(found.loc[[contig], column], expected[column], rtol=0.01)
    assert set(found["test"]) == {"mixed"}
    assert found.loc["X", "p_value"].min() > 1e-3

    (tmp_path / "genes.bed").write_text("X\t0\t9000000\tgene\n")
    genes = [cohort.gene_tests(tmp_path / "genes.bed", "y", given) for given in ([], ["sex"])]
    assert genes[0]["p_skat"][0] == pytest.approx(genes[1]["p_skat"][0], rel=0.01)


def test_the_unrelated_set_is_a_largest_one():
    rng, gains = np.random.default_rng(8), 0
    subsets = np.arange(2**12)[:, None] >> np.arange(12) & 1
    for _ in range(60):
        pairs = np.array(np.nonzero(np.triu(rng.random((12, 12)) < 0.4, 1)))
        found = Relatives("outbred", [], np.array(list("abcdefghijkl")), pairs, pairs[0] + 0.1)
        kept = found.most_unrelated()
        assert not np.isin(pairs, kept).all(axis=0).any()
        assert len(kept) == subsets[~subsets[:, pairs].all(axis=1).any(axis=1)].sum(axis=1).max()
        gains += len(kept) > len(found.unrelated())
    assert gains


def test_samples_with_few_calls_are_not_related_by_chance(tmp_path):
    rng = np.random.default_rng(9)
    counts = rng.binomial(2, 0.4, (600, 120))
    counts[10:, :10], counts[:, -1] = -1, counts[:, -2]
    cohort = cohort_from_counts(tmp_path, counts)
    assert len(cohort.kinship(0.25)) > 10
    assert cohort.unrelated().n_samples == 119


def test_saiges_families(tmp_path):
    cohort = Cohort.from_vcf(case("families.vcf.gz"), tmp_path).annotate_samples(
        case("saige_pheno.txt")
    )
    cohort = cohort.annotate_samples(cohort.pca(4).scores)
    for trait in ("y_quantitative", "y_binary"):
        found = cohort.association(trait, ["x1", "x2", "PC1-PC4"])
        assert "mixed model" in found.attrs["model"]
        assert "x1, x2, PC1, PC2, PC3, PC4" in found.attrs["model"]
        assert 0.95 < found.attrs["lambda"] < 1.05


def test_the_limit_of_kinship_does_not_depend_on_the_order_of_samples(tmp_path, monkeypatch):
    counts = np.random.default_rng(5).binomial(2, 0.4, (1000, 300))
    counts[:, :30] = counts[:, :1]
    cohort = imported(tmp_path, counts)
    monkeypatch.setattr(kinship, "TILE_SAMPLES", 30)
    monkeypatch.setattr(kinship, "MAX_PAIRS", 435)
    assert len(cohort.kinship(0.3)) == 435
    monkeypatch.setattr(kinship, "_TRIAL_SAMPLES", 50)
    monkeypatch.setattr(kinship, "relating", None)  # a cohort far over it is refused before that
    with pytest.raises(GenomillError, match="too many pairs"):
        cohort.kinship(-1)
