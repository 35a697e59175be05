import pandas as pd
import pytest

from mammolab.files.tables import read_table
from mammolab.settings.errors import TableError


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "t.csv", expected=["patient", "score"])

    return read


@pytest.mark.parametrize(
    "text",
    [
        "patient,score\n007,0.5\nNA,1.25\n",
        "\ufeffPatient ; SCORE\r\n 007 ;0,5\r\nNA;1,25\r\n",
        "patient\tscore\t\n007\t0.5\t\n\t\t\nNA\t1.25\t\n",
        "Scores, 2021, all sites\n\npatient,score\n007,0.5\nNA,1.25\n\nTotal,1.75\nExported on Monday\n",
        'sep=;\n"patient";"score"\n"007";"0.5"\n"NA";"1.25"',
    ],
)
def test_every_way_of_saving_gives_the_same_table(read, text):
    table = read(text)
    assert list(table.cells) == ["patient", "score"]
    assert list(table.cells["patient"]) == ["007", "NA"]
    assert list(table.numbers("score")) == [0.5, 1.25]


def test_a_spreadsheet_with_a_cover_sheet_and_a_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"read me": ["first"]}).to_excel(book, sheet_name="cover", index=False)
        pd.DataFrame({"Patient": [123.0, "007"], "Score": [0.5, 1]}).to_excel(book, startrow=2, index=False)
    cells = read_table(tmp_path / "t.xlsx", expected=["patient"]).cells
    assert cells["patient"].to_dict() == {4: "123", 5: "007"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("patient,score\n", "no rows"),
        ("patient,score,Score\na,1,2", 'two columns are named "score"'),
        ("patient,score\na,0,5\n", "row 2: 3 cells"),
        ("patient;score\na;1,234\n", "row 2: .*decimals or thousands"),
        ("patient,score\n\na,high\n", 'row 3: score should be a number, but is "high"'),
        ("patient,score\na,inf\n", "should be a number"),
        ("patient,score\nMüller,1".encode("cp1252"), "not UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(read, content, message):
    with pytest.raises(TableError, match=message):
        read(content).numbers("score")


def test_a_table_over_two_sheets_is_refused(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for year in ("2020", "2021"):
            pd.DataFrame({"patient": [1]}).to_excel(book, sheet_name=year, index=False)
    with pytest.raises(TableError, match="sheets 2020, 2021"):
        read_table(tmp_path / "t.xlsx", expected=["patient"])
