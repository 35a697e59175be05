import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammolab.files.formulas import defused, restored
from mammolab.files.outputs import write_table
from mammolab.files.tables import read_table, table_of


@given(st.text("'=+-@ \t1.a", max_size=5))
def test_any_text_comes_back_as_it_was(text):
    assert restored(defused(text)) == text


@pytest.mark.parametrize("text", ["-1", "+0.5", "-1,5e-3", "-", "a=b", "'t Hart", ""])
def test_numbers_and_plain_text_are_left_alone(text):
    assert defused(text) == text


def test_a_table_keeps_its_formulas_as_text(tmp_path):
    table = pd.DataFrame({"id": ["=1+1", "'=1+1", "-A1"], "@note": ["@SUM(A1)", -3, "+cmd"], "score": [-1.5, 0, 1]})
    write_table(tmp_path / "t.csv", table)
    assert (tmp_path / "t.csv").read_text() == "id,'@note,score\n'=1+1,'@SUM(A1),-1.5\n''=1+1,-3,0.0\n'-A1,'+cmd,1.0\n"
    assert read_table(tmp_path / "t.csv", expected=["id"]).cells.to_dict("list") == table.astype(str).to_dict("list")


def test_a_carriage_return_starts_no_row_and_a_dataframe_is_read_like_its_file(tmp_path):
    table = pd.DataFrame({"id": ["x\r=1", "-a"], "kind": pd.Categorical(["=b", "c"])})
    write_table(tmp_path / "t.csv", table)
    expected = {"id": ["x\n=1", "-a"], "kind": ["=b", "c"]}
    for read in (
        read_table(tmp_path / "t.csv", expected=["id"]),
        table_of(pd.read_csv(tmp_path / "t.csv"), ""),
        table_of(table, ""),
    ):
        assert read.cells.to_dict("list") == expected
