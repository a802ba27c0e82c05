import json
from datetime import date
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpu_thyro.files import atomic_path, csv_text, file_stems, write_csv, write_json


@pytest.mark.parametrize("kind", ["str", "object", "category"])
def test_no_cell_is_a_formula(tmp_path, kind):
    cells = ["=1+1", "@A1", "+cmd", "-2+3", "-", "-1", "007"]
    write_csv(tmp_path / "t.csv", pd.DataFrame({"text": pd.array(cells, kind), "=n": -1.5}))
    written = pd.read_csv(tmp_path / "t.csv", dtype=str)
    assert written["text"].tolist() == ["'=1+1", "'@A1", "'+cmd", "'-2+3", "-", "-1", "007"]
    assert set(written["'=n"]) == {"-1.5"}


def test_texts_that_differ_after_a_nul_character_stay_apart():
    table = pd.DataFrame({"sample": ["a\0b", "a\0c"]})
    assert "".join(csv_text.csv_text(table)) == "sample\na\0b\na\0c\n"


_WORDS = st.text('ab ,"\né', max_size=4)
_CELLS = {
    "float64": st.floats(),
    "float32": st.floats(width=32),
    "int64": st.integers(-(2**63), 2**63 - 1),
    "uint8": st.integers(0, 255),
    "bool": st.booleans(),
    "Int64": st.none() | st.integers(-5, 5),
    "boolean": st.none() | st.booleans(),
    "str": st.none() | _WORDS,
    "category": st.none() | _WORDS,
    "object": st.none() | _WORDS | st.floats() | st.integers() | st.booleans(),
    "datetime64[s]": st.none() | st.dates(date(1900, 1, 1), date(2100, 1, 1)),
}


@given(
    st.data(), st.lists(st.sampled_from(list(_CELLS)), min_size=1, max_size=6), st.integers(0, 5)
)
def test_a_table_is_written_as_pandas_writes_it(data, kinds, rows):
    cells = (data.draw(st.lists(_CELLS[kind], min_size=rows, max_size=rows)) for kind in kinds)
    table = pd.concat(map(lambda cells, kind: pd.Series(cells, dtype=kind), cells, kinds), axis=1)
    table.columns = [data.draw(_WORDS) for _ in kinds]
    with patch.object(csv_text, "_CELLS_AT_ONCE", 10):
        assert "".join(csv_text.csv_text(table)) == table.to_csv(index=False, lineterminator="\n")


@given(st.lists(st.text(max_size=300) | st.sampled_from(["a", "A", "a~2", "..", "../a", "a/b"])))
def test_file_names_are_safe_and_distinct(names):
    stems = file_stems(names)
    assert len({stem.casefold() for stem in stems}) == len(names)
    for stem in stems:
        assert 0 < len(stem.encode()) < 250
        assert not set(stem) & set("/\\\0")
        assert not stem.startswith((".", "-"))


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    write_json(tmp_path / "a.json", {"value": [float("nan")]})

    def write_half():
        with atomic_path(tmp_path / "a.json") as partial:
            partial.write_text("{")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [json.loads(path.read_text()) for path in tmp_path.iterdir()] == [{"value": [None]}]
