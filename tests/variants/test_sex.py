"""X, Y and the mitochondrion."""

from fractions import Fraction
from math import factorial

import numpy as np
import pandas as pd
import pytest

from genomill.variants import Cohort
from genomill.variants.statistics.hwe import hardy_weinberg_on_x
from tests.variants.support import (
    case,
    cohort_of,
    line,
    plink,
    plink_table,
    vcf_text,
    with_columns,
    write_vcf,
)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    return [
        Cohort.from_vcf(case(f"X_{form}.vcf.gz"), store).annotate_samples(case("X_pheno.tsv"))
        for form in ("haploid", "diploid")
    ]


@pytest.fixture(scope="module")
def by_plink2(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("plink"), case("X_pheno.tsv")
    given = "--vcf", case("X_haploid.vcf.gz"), "--psam", table, "--split-par", "b37"
    plink(folder, *given, "--make-pgen")
    model = "--glm", "omit-ref", "hide-covar", "sex", "allow-no-covars"
    plink(folder, "--pfile", folder / "plink", *model, "--hardy", "midp")
    return folder


def test_one_association_however_males_are_written_and_it_is_plink2s(both, by_plink2):
    haploid, diploid = (cohort.association("y", ["SEX"]) for cohort in both)
    pd.testing.assert_frame_equal(haploid, diploid)
    theirs = plink_table(by_plink2 / "plink.y.glm.linear").dropna(subset="BETA")
    pairs = haploid[haploid["id"].notna()].merge(
        theirs, left_on=["id", "alt"], right_on=["ID", "ALT"]
    )
    assert len(pairs) > 20_000
    for own, other in {"beta": "BETA", "p_value": "P"}.items():
        np.testing.assert_allclose(pairs[own], pairs[other], rtol=1e-4, atol=1e-6)
    on_x = haploid["position"].between(2_699_521, 154_931_043)
    np.testing.assert_allclose(
        both[0].association("y")["beta"][on_x], haploid["beta"][on_x], atol=1e-9
    )


def test_one_hardy_weinberg_test_and_it_is_plink2s(both, by_plink2):
    haploid, diploid = (cohort.variant_qc().variants() for cohort in both)
    columns = ["AC", "AN", "call_rate", "p_value_hwe"]
    pd.testing.assert_frame_equal(haploid[columns], diploid[columns])
    theirs = pd.concat(plink_table(by_plink2 / name) for name in ("plink.hardy", "plink.hardy.x"))
    pairs = haploid.merge(theirs.drop_duplicates("ID", keep=False), left_on="id", right_on="ID")
    assert len(pairs) > 40_000
    # Where another table is exactly as likely, plink2 a3.5 may count all of it, and we count half.
    ratios = pairs["MIDP"] / pairs["p_value_hwe"]
    assert np.isclose(ratios, 1, rtol=1e-4).mean() > 0.98
    assert ratios.between(0.5, 2).all()


def test_the_test_on_x_equals_exact_fractions():
    def weight(hom_ref, het, hom_var, ref, alt):
        return Fraction(
            2**het, np.prod([factorial(n) for n in (hom_ref, het, hom_var, ref, alt)], dtype=object)
        )

    def exact(*counts):
        n, males, alt = sum(counts[:3]), sum(counts[3:]), counts[1] + 2 * counts[2] + counts[4]
        tables = [
            (n - het - hom, het, hom, males - rest, rest)
            for hom in range(n + 1)
            for het in range(n - hom + 1)
            if 0 <= (rest := alt - het - 2 * hom) <= males
        ]
        weights, seen = [weight(*table) for table in tables], weight(*counts)
        return float(sum(w if w < seen else w / 2 for w in weights if w <= seen) / sum(weights))

    cases = [
        *np.random.default_rng(0).integers(0, 5, (200, 5)).tolist(),
        [60, 0, 0, 0, 50],
        [30, 40, 9, 70, 9],
    ]
    counts = np.ascontiguousarray(np.transpose(cases))
    np.testing.assert_allclose(
        hardy_weinberg_on_x(counts[:3], counts[3:]), [exact(*c) for c in cases], rtol=1e-8
    )


def test_a_file_of_y_is_read_with_the_others(tmp_path):
    files = [case("X_haploid.vcf.gz"), case("Y_males.vcf.gz")]
    cohort = Cohort.from_vcf(files, tmp_path).sample_qc().annotate_samples(case("X_pheno.tsv"))
    samples = cohort.samples()
    assert samples["call_rate"].tolist() == [1] * 26
    known = samples.dropna(subset="imputed_sex")
    assert len(known) > 23
    assert known["imputed_sex"].tolist() == known["SEX"].map({1: "male", 2: "female"}).tolist()
    on_y = cohort.variant_qc().filter_variants("contig = 'Y' AND MAC > 0")
    assert set(on_y.variants()["call_rate"]) == {1}
    found = on_y.association("y", ["SEX"]).iloc[0]
    calls = on_y.query(
        f"SELECT y, n_alt_alleles AS x FROM genotypes WHERE SEX = 1 AND position = {found.position}"
    )
    assert (found["n"], found["beta"]) == (
        11,
        pytest.approx(np.polyfit(calls["x"], calls["y"], 1)[0]),
    )


@pytest.mark.parametrize("form", ["--make-bed", "--make-pgen", "--export bgen-1.2"])
def test_the_sexes_beside_the_genotypes_are_used(tmp_path, form):
    lines = [line(9_000_000, "A", "C", "GT", "1/1", "0/1", "0/0", contig="X")]
    (tmp_path / "a.psam").write_text("#IID\tSEX\ns0\t1\ns1\t2\ns2\tNA\n")
    given = "--vcf", write_vcf(tmp_path / "a.vcf", lines), "--psam", tmp_path / "a.psam"
    plink(tmp_path, *given, *form.split())
    cohort = Cohort.from_vcf(tmp_path / "plink.*[dn]", tmp_path / "store")
    assert cohort.variant_qc().variants()["AN"].tolist() == [5]
    assert with_columns(cohort, sex="F").samples().columns.tolist() == ["sample", "sex"]


def test_plinks_23_is_x(tmp_path):
    numbered, named = (Cohort.from_vcf(case(f"x_as_{x}.vcf.gz"), tmp_path) for x in ("23", "X"))
    pd.testing.assert_frame_equal(numbered.kinship(), named.kinship())
    assert (len(named.kinship()), named.kinship()["n_variants"][0]) == (50, 500)
    assert (
        len(Cohort.from_vcf(case("x_as_23.vcf.gz"), tmp_path, plink_numbers=False).kinship()) == 17
    )


@pytest.mark.parametrize(
    ("meta", "other", "call", "n_autosomal"),
    [
        (["##source=PLINKv1.90"], "24", "1/1", 0),
        (["##contig=<ID=23,length=156040895>"], "22", "0/1", 1),
        ([], "22", "0/1", 2),
        (["##source=PLINKv1.90"], "29", "0/1", 2),
        (["##source=PLINKv1.90"], "24", "0/1", 2),
        (["##source=PLINKv1.90"], "25", "0/1", 2),
        (["##source=PLINKv1.90"], "X", "0/1", 1),
        (["##source=PLINKv2.00", "##chrSet=<autosomePairCt=25,X>"], "22", "0/1", 2),
    ],
)
def test_another_organisms_23_is_an_autosome(tmp_path, meta, other, call, n_autosomal):
    lines = [line(9_000_000, "A", "C", "GT", call, "0/0", contig=name) for name in ("23", other)]
    assert f"from {n_autosomal} autosomal" in cohort_of(tmp_path, lines, meta).pca().notes[0]


@pytest.mark.parametrize(
    ("second", "step", "n_autosomal"), [("0/1", 1000, 101), ("1/1", 1000, 1), ("0/1", 1_500_000, 1)]
)
def test_a_last_autosome_23_is_short_and_shows_no_males(tmp_path, second, step, n_autosomal):
    lines = [line(1, "A", "C", "GT", "0/1", "0/0", contig="22")]
    lines += [line(step * n, "A", "C", "GT", "0/1", second, contig="23") for n in range(1, 101)]
    cohort = cohort_of(tmp_path, lines, ["##source=PLINKv1.90"])
    assert f"from {n_autosomal} autosomal" in cohort.pca().notes[0]


def inbred_lines(contigs, last):
    calls = np.random.default_rng(0).choice(["0/0", "1/1"], (len(contigs), 40, 6))
    return [
        line(last - 39 + place, "A", "C", "GT", *row, contig=contig)
        for contig, rows in zip(contigs, calls, strict=True)
        for place, row in enumerate(rows)
    ]


@pytest.mark.parametrize(
    ("contigs", "last", "sex_linked"),
    [
        (["22", "23"], 30_000_000, []),
        (["22", "23", "24"], 130_000_000, []),
        (["19", "23"], 170_000_000, ["23"]),  # mice, whose X PLINK has numbered as it does ours
        (["22", "23", "24"], 155_000_000, ["23", "24"]),  # ancient people
    ],
)
def test_an_inbred_organisms_23(tmp_path, contigs, last, sex_linked):
    cohort = cohort_of(tmp_path, inbred_lines(contigs, last), ["##source=PLINKv1.90"])
    used = cohort.pca(1).loadings["contig"]
    assert sorted(set(contigs) - set(used)) == sex_linked


def test_inbred_females_keep_their_two_copies_of_x(tmp_path):
    cohort = cohort_of(tmp_path, inbred_lines(["1", "X"], 9_000_000)).sample_qc()
    assert cohort.samples()["imputed_sex"].isna().all()
    measured = with_columns(cohort, sex=list("FFFFMM")).variant_qc().variants()
    assert set(measured["AN"][measured["contig"] == "X"]) == {10}


@pytest.mark.parametrize(("other", "n_autosomal"), [("chrIX", 2), ("chrV", 1)])
def test_an_x_after_ix_is_the_tenth(tmp_path, other, n_autosomal):
    lines = [line(9, "A", "C", "GT", "0/1", "0/0", contig=name) for name in (other, "chrX")]
    assert f"from {n_autosomal} autosomal" in cohort_of(tmp_path, lines).pca().notes[0]


@pytest.mark.parametrize(
    ("meta", "options", "diploid"),
    [
        (["##contig=<ID=chrX,length=155270560>"], {}, [True, False, False, True]),
        (["##reference=file:///Homo_sapiens_assembly38.fasta"], {}, [True, True, False, False]),
        ([], {}, [True, False, False, True]),
        ([], {"build": "GRCh38"}, [True, True, False, False]),
        ([], {"build": "none"}, [False] * 4),
        ([], {"non_autosomes": []}, [True] * 4),
    ],
)
def test_where_a_male_has_two_copies(tmp_path, meta, options, diploid):
    positions = 2_699_520, 2_699_521, 2_781_480, 154_931_044
    lines = [line(position, "A", "C", "GT", "1/1", contig="chrX") for position in positions]
    (tmp_path / "a.vcf").write_text(vcf_text("a", lines, meta))
    cohort = with_columns(Cohort.from_vcf(tmp_path / "a.vcf", tmp_path, **options), Sex="M")
    assert (cohort.variant_qc().variants()["AN"] == 2).tolist() == diploid
