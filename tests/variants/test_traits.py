import numpy as np
import openpyxl
import pandas as pd
import pytest

from genomill.errors import GenomillError
from genomill.variants import Cohort
from tests.variants.support import cohort_from_counts, cohort_of, line, vcf_text

COUNTS = [[0, 1, 2, 1, 0, 2, 1, 1, 0, 2, 0, 1]]
CASES = [0, 1, 1, 0, 0, 1, 1, 0, 1, 0, 0, 1]
AGES = [31.5, 44, 52, 29, 61, 38, 47, 55, 33, 42, 58, 36]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return cohort_from_counts(tmp_path_factory.mktemp("cohort"), COUNTS)


@pytest.fixture
def annotated(cohort, tmp_path):
    def annotate(**columns):
        table = {"sample": [f"s{number}" for number in range(12)], **columns}
        pd.DataFrame(table).to_csv(tmp_path / "a.tsv", sep="\t", index=False)
        return cohort.annotate_samples(tmp_path / "a.tsv")

    return annotate


def spelled(control, case, first=None):
    values = [case if is_case else control for is_case in CASES]
    return values if first is None else [first, *values[1:]]


@pytest.mark.parametrize(
    ("control", "case", "options", "said"),
    [
        ("0", "1", {}, "1 is taken as case"),
        ("1.0", "2.0", {}, "2 is taken as case"),
        ("FALSE", "True", {}, "true (or yes) is taken as case"),
        ("no", "Yes", {"case": "YES"}, "true (or yes) is taken as case"),
        ("CTRL", "CASE", {}, "case is taken as case"),
        ("well", "ill", {"case": "ill"}, "ill is taken as case"),
        ("2", "1", {"case": 1}, "1 is taken as case"),
    ],
)
def test_spellings_of_case_and_control(annotated, control, case, options, said):
    found = annotated(y=spelled(control, case)).association("y", **options)
    assert said in found.attrs["model"]
    assert found["test"][0] == "logistic"
    assert found["beta"][0] == annotated(y=CASES).association("y")["beta"][0] > 0


@pytest.mark.parametrize("unknown", [0, -9])
def test_plink_coding_must_be_declared(annotated, unknown):
    cohort = annotated(y=spelled(1, 2, unknown))
    with pytest.raises(GenomillError, match=r"PLINK's coding.*`coding: plink`"):
        cohort.association("y")
    expected = annotated(y=spelled(0, 1, "NA")).association("y")
    pd.testing.assert_frame_equal(cohort.association("y", coding="plink"), expected)
    pd.testing.assert_frame_equal(cohort.association("y", missing=unknown), expected)
    assert cohort.association("y", coding="quantitative")[["n", "test"]].iloc[0].tolist() == [
        12,
        "linear",
    ]


@pytest.mark.parametrize(
    ("mark", "first"), [(-9, [-9, -1.3]), (-9, [-9, -9, -9, -9, -20.5]), (-999, [-999, -50])]
)
def test_a_mark_among_negative_measurements_must_be_declared(annotated, mark, first):
    values = [*first, *np.arange(len(first), 12) ** 1.5]
    cohort = annotated(y=values, ill=spelled("no", "yes"))
    for trait, covariates in (("y", []), ("ill", ["y"])):
        with pytest.raises(GenomillError, match=f"{mark}.* missing"):
            cohort.association(trait, covariates)
        if mark != -9:
            with pytest.raises(GenomillError, match=f"{mark}.* missing"):
                cohort.association(trait, covariates, coding="plink")
        assert cohort.association(trait, covariates, missing=mark)["n"][0] == 12 - first.count(mark)


@pytest.mark.parametrize("marks", [[-9, -8], [-99, -88], [-999, -888]])
def test_one_mark_does_not_hide_another(annotated, marks):
    cohort = annotated(y=[*marks, *AGES[2:]])
    for declared in (0, 1):
        with pytest.raises(GenomillError, match=f"{marks[declared]} looks like a mark"):
            cohort.association("y", missing=marks[:declared])
    assert cohort.association("y", missing=marks)["n"][0] == 10


def test_whole_numbers_that_run_through_the_marks_are_measurements(annotated):
    assert annotated(y=[-9, -8, -7, *range(-5, 4)]).association("y")["n"][0] == 12


def test_the_advice_for_zero_one_and_minus_nine_works(annotated):
    cohort = annotated(y=spelled(0, 1, -9))
    with pytest.raises(GenomillError, match="--missing=-9"):
        cohort.association("y")
    assert cohort.association("y", missing=-9)[["n", "test"]].iloc[0].tolist() == [11, "logistic"]


def test_a_lone_minus_nine_among_measurements_must_be_declared(annotated):
    cohort = annotated(y=[-9, *AGES[1:]])
    with pytest.raises(GenomillError, match="-9 looks like a mark"):
        cohort.association("y")
    assert cohort.association("y", coding="plink")["n"][0] == 11


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"y": spelled("m", "f")}, {}, "among f, m; name one with `case`"),
        ({"y": spelled("no", "yes", "maybe")}, {}, "list any others as `missing`"),
        ({"y": AGES}, {"test": "logistic"}, "cannot tell cases from controls"),
        ({"y": [1] * 12}, {}, "two or more values"),
        ({"y": ["tall", *AGES[1:]]}, {}, r"a\.tsv, line 2: 'tall' in column 'y' is not a number"),
        ({"x": ["31 y", *AGES[1:]]}, {"covariates": "x"}, r"line 2: '31 y' in column 'x'"),
        ({"x": ["inf", *AGES[1:]]}, {"covariates": "x"}, "x has an infinite value"),
        ({"x": [5] * 12}, {"covariates": "x"}, "x is the same for every sample"),
        ({"x": list("abcdefghijkl")}, {"covariates": "x"}, "too few for 11 covariates"),
        ({"x": CASES}, {"covariates": "x"}, "determine the trait"),
        ({"age": AGES}, {"covariates": "aeg"}, "no column 'aeg'; did you mean 'age'"),
        ({}, {"covariate": "x"}, "did you mean 'covariates'"),
        (
            {"age": AGES, "site": list("ab") * 6, "born": [2020 - age for age in AGES]},
            {"covariates": ["age", "site", "born"]},
            "born is collinear with age;",
        ),
        (
            {"site": list("abc") * 4, "north": [0, 0, 1] * 4},
            {"covariates": ["north", "site"]},
            "site=c is collinear with north;",
        ),
    ],
)
def test_mistakes_in_a_model_are_named(annotated, columns, options, cause):
    with pytest.raises(GenomillError, match=cause):
        annotated(**{"y": CASES} | columns).association("y", **options)


def test_categories_in_any_spelling(annotated):
    cohort = annotated(
        y=AGES, a=["None", "Few", "many", "none", "few.", "\uff2dany"] * 2, b=[7, 1, 2] * 4
    )
    by_words, by_codes = cohort.association("Y", ["A"]), cohort.association("y", categorical="b")
    assert by_words["n"][0] == 12
    assert by_words["beta"][0] == pytest.approx(by_codes["beta"][0])
    assert by_words["beta"][0] != pytest.approx(cohort.association("y", ["b"])["beta"][0])


def test_tables_as_people_save_them(cohort, annotated, tmp_path):
    expected = annotated(age=AGES).samples()
    rows = [[f"s{number}", age] for number, age in enumerate(AGES)]
    german = "Title\r\n\r\nID;age\r\n" + "".join(
        f"{s};{age}\r\n".replace(".", ",") for s, age in rows
    )
    (tmp_path / "a.csv").write_text(german + "s3;29\r\n", "utf-8-sig")
    (tmp_path / "plink.txt").write_text(
        "#FID\tIID\tage\n" + "".join(f"0\t{s}\t{a}\n" for s, a in rows)
    )
    workbook = openpyxl.Workbook()
    for row in [["id", "age"], *rows[::-1]]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    for table in ("a.csv", "plink.txt", "a.xlsx"):
        pd.testing.assert_frame_equal(
            cohort.annotate_samples(tmp_path / table).samples()[["sample", "age"]], expected
        )


def test_rows_that_do_not_match_are_named(cohort, tmp_path):
    def annotate(text):
        (tmp_path / "a.tsv").write_text(text)
        return cohort.annotate_samples(tmp_path / "a.tsv")

    with pytest.warns(UserWarning, match=r"a\.tsv") as caught:
        assert annotate("id\tcode\ns0\t007\nS1\t8\n").samples()["code"][0] == "007"
    assert "1 row for no sample here: S1" in str(caught[0].message)
    assert "no row for 11 samples: s1, s2" in str(caught[1].message)
    for text, cause in {
        "id\tx\ns0\t1\ns0\t2\n": "s0 has two rows that differ",
        "x\tid\n1\tt0\n": "no column names them",
        "id\ns0\n": "one column only",
        "id\tSample\ns0\t1\n": "already a column Sample",
    }.items():
        with pytest.raises(GenomillError, match=cause):
            annotate(text)


def test_minus_nine_in_a_covariate_is_not_taken_for_a_number(annotated):
    expected = annotated(y=CASES, age=["NA", *AGES[1:]]).association("y", "age")
    cohort = annotated(y=spelled(1, 2), age=[-9, *AGES[1:]])
    with pytest.raises(GenomillError, match=r"the covariate age has -9.*`missing: -9`"):
        cohort.association("y", "age")
    for declared in ({"coding": "plink"}, {"missing": -9}):
        pd.testing.assert_frame_equal(cohort.association("y", "age", **declared), expected)
    assert annotated(y=CASES, x=[-9, -6.5, *AGES[2:]]).association("y", "x")["n"][0] == 12


def test_the_model_says_which_covariates_are_categories(annotated):
    cohort = annotated(y=CASES, age=AGES, month=["01", "02", "11"] * 4)
    assert (
        "for age, month (3 categories)" in cohort.association("y", ["age", "month"]).attrs["model"]
    )


def test_the_exact_name_wins_over_a_like_one(annotated):
    cohort = annotated(y=CASES, **{"n het": AGES}).sample_qc()
    assert cohort.association("y", "n het").attrs["model"].endswith("adjusted for n het")


@pytest.mark.parametrize(
    ("columns", "cause"), [({"x": [1, "a"]}, "column x"), ({"x": 1, "X": 2}, "is named x")]
)
def test_faults_of_a_data_frame_are_named(cohort, columns, cause):
    with pytest.raises(GenomillError, match=cause):
        cohort.annotate_samples(pd.DataFrame({"sample": ["s0", "s1"], **columns}))


@pytest.mark.parametrize("first", ["", "Unnamed: 0"])
def test_row_numbers_before_the_sample_are_not_taken_for_it(tmp_path, first):
    (tmp_path / "a.vcf").write_text(vcf_text("01", [line(1, "A", "C", "GT", "0/1", "0/0")]))
    (tmp_path / "t.csv").write_text(f"{first},Sample ID,age\n0,1,30\n1,0,40\n")
    cohort = Cohort.from_vcf(tmp_path / "a.vcf", tmp_path).annotate_samples(tmp_path / "t.csv")
    assert cohort.samples()["age"].tolist() == [40, 30]


@pytest.mark.parametrize("mark", ",. '\N{NO-BREAK SPACE}")
def test_positions_with_marks_between_the_thousands(tmp_path, mark):
    cohort = cohort_of(tmp_path, [line(place, "A", "C", "GT", "0/1") for place in (1000, 1234567)])
    (tmp_path / "t.tsv").write_text(
        "chr\tpos\tgene\n1\t1_000\ta\n1\t1_234_567\tb\n".replace("_", mark)
    )
    assert cohort.annotate_variants(tmp_path / "t.tsv").variants()["gene"].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.psam", '"FID" "IID" "SEX" "PHENO2"\n"f" "s0" 0 -9\n"f" "s1" 2 1.5\n'),
        ("a.psam", "#IID\tSEX\ttown\tPHENO2\ns0\t\tNew York\t\ns1\t2\tNONE\t1.5\n"),
        ("a.fam", "f s0 0 0 0 7 -9\nf s1 0 0 2 8 1.5\n"),
        ("a.sample", "ID_1 ID_2 missing SEX PHENO2\n0 0 0 D P\nf s0 0 0 NA\nf s1 0 2 1.5\n"),
    ],
)
def test_lists_of_samples_as_other_programs_write_them(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    cohort = cohort_from_counts(tmp_path, [[0, 1]]).annotate_samples(tmp_path / name)
    found = cohort.samples()[["SEX", "PHENO2"]].to_numpy()
    np.testing.assert_equal(found, [[np.nan, np.nan], [2, 1.5]])
