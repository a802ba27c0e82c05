"""Numbers as text, against what Python reads back."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpu_thyro.cytology.number_text import ALL_DECIMALS, csv_rows


def written(number, decimals):
    return csv_rows({"x": np.array([number])}, decimals, [""]).decode().removesuffix(",\n")


@given(st.floats(-1e17, 1e17))
def test_a_number_keeps_fifteen_digits(number):
    assert float(written(number, ALL_DECIMALS)) == pytest.approx(number, rel=1e-14, abs=1e-22)


@given(st.floats(-1e6, 1e6))
def test_a_number_is_rounded_to_its_decimals(number):
    text = written(number, 5)
    assert 1 <= len(text.partition(".")[2]) <= 5
    assert float(text) == pytest.approx(number, rel=0, abs=0.50001e-5)


def test_whole_undefined_and_negative_numbers_and_words():
    columns = {"n": np.array([0, -12, 100]), "x": np.array([0.999996, np.nan, -1e-9])}
    columns["y"] = np.array([-0.05, 1000.0, 0.1 + 0.2])
    lines = csv_rows(columns, 5, ["a", "b c"], np.array([1, 0, 1])).decode().splitlines()
    assert lines == ["0,1.0,-0.05,b c", "-12,,1000.0,a", "100,0.0,0.3,b c"]
    assert csv_rows({"x": np.empty(0)}, 5, ["a"]) == b""
