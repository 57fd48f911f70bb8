"""The accessions that `ncbi.accessions` asks for."""

import pytest

from genomill.errors import SettingsError
from genomill.genomes.ncbi.choice import _accessions


def test_comments_and_further_columns_are_not_asked_for(tmp_path):
    (listed := tmp_path / "list.tsv").write_text(
        "accession\ttwin\n# GCF_000000001.1\ngcf_000000002.1_ASM2v1\tGCA_000000002.1\n"
    )
    assert _accessions([str(listed)]) == ["GCF_000000002.1"]


def test_one_item_may_hold_several():
    assert _accessions(["GCF_000000002.1,GCA_000000003"]) == ["GCA_000000003", "GCF_000000002.1"]


@pytest.mark.parametrize("typed", ["GCF_00005845.2", "GCF_0000058451.2", "GCF000005845.2"])
def test_a_mistyped_one_is_named(typed, tmp_path):
    (listed := tmp_path / "list.txt").write_text(f"GCF_000000002.1\n{typed}\n")
    with pytest.raises(SettingsError, match=rf"{typed} in .*list\.txt"):
        _accessions([str(listed)])
