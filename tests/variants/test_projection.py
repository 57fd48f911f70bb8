"""The scores of samples that had no part in finding the principal components."""

import numpy as np
import pytest

from genomill.errors import GenomillError
from genomill.variants import Cohort
from genomill.variants.statistics import pca
from tests.variants.support import families, write_counts


def populations(rng, n_variants, distances):
    """Each one's allele frequencies."""
    common = rng.uniform(0.2, 0.8, n_variants)
    return [rng.beta(common / fst, (1 - common) / fst) for fst in distances]


def imported(path, counts):
    return Cohort.from_vcf(write_counts(path, counts), path.parent, 1)


def spread(scores):
    return np.sqrt(np.mean(np.square(scores.filter(like="PC")), axis=0).to_numpy())


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    """A cohort, and the counts of as many others from its three populations, with linkage."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("projection")
    counts = [
        rng.binomial(2, p, (120, 3000)).T for p in populations(rng, 3000, [0.005, 0.01, 0.03])
    ]
    counts = np.hstack(counts).repeat(2, axis=0)
    return imported(folder / "a.vcf", counts[:, ::2]), counts[:, 1::2]


@pytest.mark.parametrize("in_one_pass", [0, 1000])
def test_other_samples_lie_as_far_out_as_the_fitted(halves, tmp_path, monkeypatch, in_one_pass):
    monkeypatch.setattr(pca, "MOST_SAMPLES_IN_ONE_PASS", in_one_pass)
    own = halves[0].pca(4)
    own.loadings.to_csv(tmp_path / "loadings.tsv", sep="\t", index=False)
    others = imported(tmp_path / "b.vcf", halves[1]).pca(project_onto=tmp_path / "loadings.tsv")
    assert own.variance["shrinkage"].max() < 0.75
    ratios = spread(others.scores) / spread(own.scores)
    np.testing.assert_allclose(ratios[:2], 1, atol=0.06)
    np.testing.assert_allclose(ratios[2:], 1, atol=0.3)  # these two are noise


def test_exchanged_alleles_and_missing_calls_do_not_move_a_sample(halves, tmp_path):
    halves[0].pca(1).loadings.to_csv(loadings := tmp_path / "loadings.tsv", sep="\t", index=False)
    counts = halves[1][:, -12:]
    whole = imported(tmp_path / "b.vcf", counts).pca(project_onto=loadings).scores["PC1"]
    path = write_counts(tmp_path / "c.vcf", 2 - counts)
    path.write_text(path.read_text().replace("A\tC", "C\tA"))
    exchanged = Cohort.from_vcf(path, tmp_path)
    np.testing.assert_allclose(exchanged.pca(project_onto=loadings).scores["PC1"], whole)
    for some in (
        exchanged.filter_variants("position % 200000 = 0"),
        exchanged.filter_genotypes("position % 200000 = 0 OR sample < 's5'"),
    ):
        np.testing.assert_allclose(some.pca(project_onto=loadings).scores["PC1"], whole)
    with pytest.raises(GenomillError, match="only 9 of the 6,000 variants"):
        exchanged.filter_variants("position < 1e6").pca(project_onto=loadings)


@pytest.mark.parametrize("n_parents", [0, 1, 2])
def test_relatives_lie_as_far_out_as_the_unrelated(tmp_path, n_parents):
    rng = np.random.default_rng(1)
    counts = np.hstack([families(rng, 40, p, 2) for p in populations(rng, 6000, [0.01, 0.01])])
    cohort = imported(tmp_path / "a.vcf", counts[:, np.arange(320) % 4 >= 2 - n_parents])
    found = cohort.pca(1)
    assert found.variance["shrinkage"][0] < 0.75
    is_fitted = found.scores["sample"].isin(cohort.unrelated().samples()["sample"])
    ratio = spread(found.scores[~is_fitted]) / spread(found.scores[is_fitted])
    assert ratio == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_relative_with_missing_calls_stays_in_its_population(tmp_path, is_shared):
    """As in a fitted sample, a missing call counts as the mean."""
    rng = np.random.default_rng(2)
    counts = np.hstack(
        [rng.binomial(2, p, (40, 20_000)).T for p in populations(rng, 20_000, [0.005, 0.005])]
    )
    cohort = imported(tmp_path / "a.vcf", np.hstack([counts, counts[:, :1]]))
    lacking = "'s80', 's0'" if is_shared else "'s80'"
    kept = f"position % 500000 > 100000 OR sample NOT IN ({lacking})"
    found = cohort.filter_genotypes(kept).pca(1)
    assert found.variance["shrinkage"][0] < 0.5
    scores = found.scores["PC1"].to_numpy()
    assert scores[80] / scores[0] == pytest.approx(1 if is_shared else 0.6, abs=0.15)
