import gzip

import pytest

from genomill.errors import GenomillError
from genomill.variants import Cohort
from tests.support import Project
from tests.variants.support import FIXTURES, bgzip, exported, line, vcf_text, write_vcf

LINES = gzip.decompress((FIXTURES / "awkward.vcf.gz").read_bytes()).splitlines(keepends=True)
HEADER = [text for text in LINES if text.startswith(b"#")]
BODY = LINES[len(HEADER) :]


def joined(folder):
    return Cohort.from_vcf(folder / "*.vcf*", folder / "store")


def test_padded_files_give_the_tables_of_the_whole(tmp_path):
    whole, scattered = Project(tmp_path / "whole"), Project(tmp_path / "scattered")
    (whole.folder / "a.vcf").write_bytes(b"".join(LINES))
    for start in range(0, len(BODY), 20):
        text = b"".join(HEADER + BODY[max(start - 3, 0) : start + 23])
        (scattered.folder / f"a{start}.vcf").write_bytes(text)
    for name in ("empty1.vcf", "empty2.vcf"):
        (scattered.folder / name).write_bytes(b"".join(HEADER))
    outputs = [project.genomill("variants", ".", "--kinship") for project in (whole, scattered)]
    assert "counted once" not in outputs[0]
    assert "variants that an earlier file has too counted once" in outputs[1]
    assert "1 file with the same content as another" in outputs[1]
    for name in ("sample_qc", "variant_qc", "kinship"):
        assert scattered.tables()[f"variants/{name}.tsv"] == whole.tables()[f"variants/{name}.tsv"]
    assert repr(Cohort.open(scattered.results)) == repr(Cohort.open(whole.results))


def test_whole_copies_in_any_form_and_order_count_once(tmp_path, small_pieces):
    (tmp_path / "a.vcf").write_bytes(b"".join(LINES))
    expected = exported(joined(tmp_path), tmp_path)
    (tmp_path / "b.vcf").symlink_to("a.vcf")
    bgzip(tmp_path / "c.vcf.gz", b"".join(HEADER + BODY[::-1]))
    assert exported(joined(tmp_path), tmp_path) == expected


def test_copies_are_compared_by_sample_after_splitting_and_without_phase(tmp_path):
    first = [line(5, "AT", "CT,GT", "GT", "1|0", "2|2")]
    (tmp_path / "a.vcf").write_text(vcf_text("xy", first))
    second = [line(5, "A", "C", "GT", "0/0", "0/1", info="X=1"), line(5, "A", "T", "GT", "1", ".")]
    (tmp_path / "b.vcf").write_text(vcf_text("yx", second))
    assert [(row[4], *row[9:]) for row in exported(joined(tmp_path), tmp_path)] == [
        ("C", "1|0", "0|0"),
        ("G", "0|0", "1|1"),
        ("T", ".", "1"),
    ]


def test_structural_variants_of_other_extents_are_other_variants(tmp_path):
    def deletion(info, call):
        return line(5, "A", "<DEL>", "GT", call, info=info)

    write_vcf(tmp_path / "a.vcf", [deletion("END=50", "0/1"), deletion("SVLEN=7", "0/1")])
    write_vcf(tmp_path / "b.vcf", [deletion("CIEND=1;END=50", "0/1"), deletion("END=90", "1/1")])
    assert joined(tmp_path).variants()["info"].tolist() == ["END=50", "SVLEN=7", "END=90"]


@pytest.mark.parametrize(
    ("column", "text", "differing"),
    [
        (10, "1/1:7", "calls;"),
        (10, "./.:8", "calls and depths or likelihoods;"),
        (10, "0/1:8", "depths or likelihoods;"),
        (6, "LowQual", "FILTER;"),
    ],
)
def test_copies_that_disagree_are_refused(tmp_path, small_pieces, column, text, differing):
    lines = [line(position, "A", "C", "GT:DP", "0/0:9", "0/1:7") for position in range(300)]
    write_vcf(tmp_path / "a.vcf", lines[:200])
    write_vcf(tmp_path / "b.vcf", lines[250:])
    lines[198][column] = text
    write_vcf(tmp_path / "c.vcf", lines[195:250])
    cause = rf"a\.vcf and .*c\.vcf both have the variant 1:198:A:C, with different {differing}"
    with pytest.raises(GenomillError, match=cause):
        joined(tmp_path)
