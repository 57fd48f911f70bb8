import numpy as np
import pytest

from genomill.io import tsv_columns
from genomill.io.tsv import write_tsv


@pytest.mark.parametrize("odd", ["", None, "=1+1", "-x", "-1.5", "@a", 'a"b', "a\tb", "a\nb", "é"])
def test_columns_give_the_table_that_rows_give(odd, tmp_path, monkeypatch):
    monkeypatch.setattr(tsv_columns, "_ROWS_AT_A_TIME", 3)
    columns = {
        "name": ["a", "b", "c", odd, "e", None, "g"],
        "=real": np.array([0.0, -0.0, np.nan, 1 / 3, 1e-20, np.inf, 5e6]),
        "whole": np.arange(14)[::2] - 3,
    }
    by_rows = write_tsv(tmp_path / "rows.tsv", list(columns), zip(*columns.values(), strict=True))
    by_columns = tsv_columns.write_columns(tmp_path / "columns.tsv", columns)
    assert by_columns.read_bytes() == by_rows.read_bytes()
