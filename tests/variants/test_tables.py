"""The writer of large tables against the shared one. test_bounds.py runs this too."""

from datetime import date

import numpy as np
import pyarrow as pa

from genomill.io.tsv import write_tsv
from genomill.variants.output.tables import write_table


def check(folder, columns):
    theirs = write_tsv(folder / "a.tsv", list(columns), zip(*columns.values(), strict=True))
    ours = write_table(folder / "b.tsv", pa.table(columns))
    assert ours.read_text().split("\n") == theirs.read_text().split("\n")


def test_tables_are_written_as_the_shared_writer_does(tmp_path):
    columns = {
        "=text": ["=1+1", 'say "a"', None, "-", "-x", "a\tb", "é", "-1.5"],
        "real": [1 / 3, 1e-300, None, float("nan"), 100.0, -2.5e10, 1e-5, float("inf")],
        "whole": [1, None, -3, 2**60, -(2**63), 2**63 - 1, 0, 0],
        "truth": [True, False, None, *[True] * 5],
        "nothing": [None] * 8,
        "empty": ["", None] * 4,
        "day": [date(2020, 1, 31), None] * 4,
    }
    check(tmp_path, columns)


def test_lists_and_categories_stay_one_cell_of_text(tmp_path):
    columns = {"names": [["a\tb\nc"]], "kind": pa.array(["=1+1"]).dictionary_encode()}
    written = write_table(tmp_path / "a.tsv", pa.table(columns))
    assert written.read_text() == 'names\tkind\n"[a\tb\nc]"\t\'=1+1\n'


def test_every_kind_of_float_is_rounded_as_python_does(tmp_path):
    rng, powers = np.random.default_rng(0), 10.0 ** np.arange(-323, 309)
    kinds = [
        rng.integers(2**64, size=20_000, dtype=np.uint64).view(float),
        rng.normal(size=20_000) * 10.0 ** rng.integers(-6, 12, 20_000),
        np.arange(5000) / 4096,  # with exact ties
        *(powers, np.nextafter(powers, 0), powers * 0.99999999995),
        [0.0, -0.0, -np.inf, 9999999999.5, 1234567890.5],
    ]
    values = np.concatenate(kinds).tolist()
    check(tmp_path, {"name": [f"v{place}" for place in range(len(values))], "value": values})


def test_whole_numbers_and_short_decimals_of_every_length(tmp_path):
    whole = [sign * 10**power + step for power in range(19) for sign in (1, -1) for step in (-1, 0)]
    check(tmp_path, {"whole": whole})
    digits = ["1234567891"[:length] for length in range(1, 11)] + ["1000000001", "101"]
    real = [float(f"0.{some}e{power}") for some in digits for power in range(-6, 13)]
    check(tmp_path, {"real": real + [-value for value in real]})


def test_a_coded_column_is_written_as_its_values(tmp_path):
    texts = ["A" * 300, None, "=1", "A" * 300, "A" * 8, "A" * 9] * 50
    coded = pa.table({"text": pa.array(texts).dictionary_encode(), "place": range(300)})
    for start in (1, 298):  # more rows than values, and fewer
        plain = pa.table({"text": texts, "place": range(300)})[start:]
        written = write_table(tmp_path / "a.tsv", coded[start:]).read_text()
        assert written == write_table(tmp_path / "b.tsv", plain).read_text()
