import openpyxl
import pytest

from gpu_thyro.errors import InputError
from gpu_thyro.study.table import read_table

CLEAN = "sample,label,note\n007,bénin,x y\n7,malin,\n"
SPELLINGS = {
    "clean": CLEAN.encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": f"Cohort, 2026, final, really, this one\n\n{CLEAN}".encode(),
    "excel's hint": f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n").encode(),
    "empty columns": CLEAN.replace("\n", ",,\n").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "quotes": CLEAN.replace("x y", ' "x y"').encode(),
    "capitals": CLEAN.replace("sample,label", "SAMPLE,Label").encode(),
    "fence": f"```csv\n{CLEAN}```\n".encode(),
    "markdown": "|sample|label|note|\n|---|:---:|---|\n| 007 | bénin | x y |\n|7|malin||".encode(),
    "separate accent": CLEAN.replace("é", "e\u0301").encode(),
    "invisible": (CLEAN.replace("malin", "\u200bmalin\0") + "\x1a").encode(),
    "wide digits": CLEAN.replace("007", "\uff10\uff10\uff17").encode(),
    "units": CLEAN.replace("note\n", "note\n,-,(years)\n").encode(),
    "header again": CLEAN.replace("\n7", "\nsample,label,note\n7").encode(),
}


def cells(path):
    table = read_table(path, ["sample", "label"])
    return [
        [row.cells[table.find(name)] for name in ("sample", "label", "note")] for row in table.rows
    ]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_as_people_save_it(tmp_path, spelling):
    (tmp_path / "t.csv").write_bytes(SPELLINGS[spelling])
    assert cells(tmp_path / "t.csv") == [["007", "bénin", "x y"], ["7", "malin", ""]]


@pytest.mark.parametrize("width", [5, 500])
def test_a_wide_table_reads_like_a_narrow_one(tmp_path, width):
    header = ["sample", "twice", "twice", *(f"f{place}" for place in range(width))]
    lines = [["é𝜇", "a", "b", *map(str, range(width))], ["B", "", "1,5", "#REF!"]]
    (tmp_path / "t.csv").write_text("\n".join(map(";".join, [header, *lines])), encoding="utf-8")
    table = read_table(tmp_path / "t.csv", ["sample"])
    for row, line in zip(table.rows, lines, strict=True):
        assert dict(row.cells) == dict(zip(header, line + [""] * width, strict=False))
    assert table.decimal_mark == ","
    with pytest.raises(InputError, match="row 3, column 'f0': the error #REF!"):
        table.require_sound(["f0"])


def test_a_workbook_with_a_cover_sheet_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About", "this", "study", "of", "ours"])
    sheet = book.create_sheet()
    for row in ([], ["sample", "label", "note"], ["007", 1, 0.5], [7, 0]):
        sheet.append(row)
    sheet.merge_cells("C3:C4")
    book.save(tmp_path / "t.xlsx")
    assert cells(tmp_path / "t.xlsx") == [["007", "1", "0.5"], ["7", "0", "0.5"]]
    assert [row.number for row in read_table(tmp_path / "t.xlsx", ["sample"]).rows] == [3, 4]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "empty"),
        ("t.csv", b"sample,label\na,b,c\n", "row 2: 3 cells under 2 column names"),
        ("t.csv", b"sample,label,Label,note\na,b,c,d\n", "2 columns are named 'label'"),
        ("t.csv", b'sample,label,note\na,b,"open\nc,d,e\n', "row 2.*quote"),
        ("t.xlsx", b"sample,label\n", "not a readable workbook"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        cells(tmp_path / name)


def test_paths_as_windows_spells_them(tmp_path):
    (tmp_path / "cubes").mkdir()
    (tmp_path / "cubes/A.imzML").touch()
    (tmp_path / "t.csv").write_text("file\n")
    table = read_table(tmp_path / "t.csv", ["file"])
    assert table.existing_path("cubes\\a.imzml").samefile(tmp_path / "cubes/A.imzML")


def test_hidden_worksheets_are_skipped_and_rival_ones_refused(tmp_path):
    book = openpyxl.Workbook()
    for title in ("old", "current"):
        sheet = book.create_sheet(title)
        sheet.append(["sample", "label", "note"])
        sheet.append([title, 1])
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="worksheets 'old', 'current'"):
        cells(tmp_path / "t.xlsx")
    book["old"].sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")
    assert cells(tmp_path / "t.xlsx") == [["current", "1", ""]]


def test_utf_8_is_never_taken_for_windows_1252(tmp_path):
    (tmp_path / "a.csv").write_text("sample\n" + "OpenArray® 1\n" * 500, encoding="utf-8")
    assert read_table(tmp_path / "a.csv", ["sample"]).rows[0].cells == {"sample": "OpenArray® 1"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["É", "µg/L", "±", "cm³", "1\xa0234"])
def test_a_short_table_of_codes_is_decoded(tmp_path, word, encoding):
    (tmp_path / "a.csv").write_bytes(f"sample;x\n{word};+/-\n".encode(encoding))
    assert read_table(tmp_path / "a.csv", ["sample"]).rows[0].cells["sample"] == word


@pytest.mark.parametrize("sign", "#€§")
def test_windows_1252_may_begin_with_any_sign(tmp_path, sign):
    (tmp_path / "a.csv").write_bytes(f"{sign};sample\n1;É\n".encode("cp1252"))
    assert read_table(tmp_path / "a.csv", ["sample"]).rows[0].cells["sample"] == "É"


@pytest.mark.parametrize(
    "content", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"sample\0\0\xf0?", b"\x81\x8d"]
)
def test_a_binary_file_is_not_taken_for_windows_1252(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match="not a text file"):
        read_table(tmp_path / "a.csv", ["sample"])


def test_a_row_of_units_gives_lengths_their_unit(tmp_path):
    (tmp_path / "a.csv").write_text("sample,size,age\n,[mm],years\nA,12,50\nB,,60\n")
    table = read_table(tmp_path / "a.csv", ["sample"])
    assert [list(row.cells.values()) for row in table.rows] == [
        ["A", "12 mm", "50"],
        ["B", "", "60"],
    ]
    assert table.notes == ("a.csv, row 2: read as the columns' units.",)
