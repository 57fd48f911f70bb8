import zipfile
from datetime import datetime

import openpyxl
import pytest

from genomill.errors import GenomillError
from genomill.io.tables import read_list, read_table
from genomill.io.tsv import write_tsv

CLEAN = "name\tdepth\tsite\n007\t1.5\tgut, upper\nb\tNA\t\n"


@pytest.fixture
def table(tmp_path):
    def read(text, required=(), encoding="utf-8"):
        (tmp_path / "table.txt").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "table.txt", required)

    return read


@pytest.mark.parametrize("required", [(), [("name",), ("depth",)]])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'NAME,Depth,Site\n007,1.5,"gut, upper"\nb,,\n',
        "sep=;\nname;depth;site\n007;1,5;gut, upper\n;;\nb;#N/A;\n",
        "My samples, 2024\t\t\n\n" + CLEAN + "\t\t\n\n",
        'name, depth, site\n007 , 1.5, "gut, upper"\nb, NA\n',
        "\tname\tdepth\tsite\n\t007\t1.5\tgut, upper\n\tb\t\t\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text, required, table):
    read = table(text, required)
    assert read.texts(0) == ["007", "b"]
    assert read.numbers(read.find("depth")) == [1.5, None]
    assert read.texts(read.find("site")) == ["gut, upper", ""]


def test_thousands_are_read_where_they_cannot_be_decimals(table):
    cells = ["1,200.5", "1.200,5", "1\xa0200,5", "1 200", "1,200,000", "1.2"]
    read = table("name;depth\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert read.numbers(1) == [1200.5, 1200.5, 1200.5, 1200, 1_200_000, 1.2]


def test_three_decimals_are_read_where_the_column_leaves_no_doubt(table):
    assert table("name;depth\na;1.300\nb;1,200.5\n").numbers(1) == [1.3, 1200.5]
    assert table("name;depth\na;1,300\nb;2,5\n").numbers(1) == [1.3, 2.5]
    assert table("name;depth;pH\na;1.300;7,5\nb;2.5;7\n").numbers(1) == [1.3, 2.5]
    assert table("name;depth;lanes\na;1.300;1,2\nb;2;all\n").numbers(1) == [1.3, 2]


@pytest.mark.parametrize("others", ["1,200,000", "1,200.5"])
@pytest.mark.parametrize("marks", [",.", ".,"])
def test_thousands_are_read_where_the_column_leaves_no_doubt(others, marks, table):
    text = f"name;depth\na;45,000\nb;{others}\n".translate(str.maketrans(",.", marks))
    assert table(text).numbers(1)[0] == 45_000


@pytest.mark.parametrize("above", ["Details,,,Values\n", "Project,ABC\nDate,2024\n\n"])
def test_rows_of_a_few_cells_above_the_header_are_titles(above, table):
    assert table(above + "id,x,y,z\na,1,2,3\nb,4,5,6\n").header == ["id", "x", "y", "z"]


@pytest.mark.parametrize("last", ["b,y,new,case", "b,y,new,control"])
def test_unnamed_columns_do_not_make_the_header_a_title(last, table):
    read = table(f"id,,,group\na,x,old,case\n{last}\n")
    assert (read.header, read.rows[0]) == (["id", "group"], ["a", "case"])


@pytest.mark.parametrize(
    "text",
    [
        "id,x\na,1,2,3\nb,4,5,6\n",
        "pop\tsex\na\tEUR\tm\nb\tAFR\tf\n",
        "id,group\na,case,old,x\nb,case,new,y\nc,control,new,z\n",
        "id,group\na,case,NA,x\nb,control,2,y\n",
    ],
)
def test_a_row_of_data_is_not_taken_for_the_header(text, table):
    with pytest.raises(GenomillError, match=r"header of 2 \(line 1\); name every column"):
        table(text)


def test_blanks_separate_where_nothing_else_does(table):
    assert table("IID height\n007   1.5 \n b NA\n").rows == [["007", "1.5"], ["b", "NA"]]


def test_a_workbook_reads_like_text(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Title"], [], ["name", "depth"], ["007", 1.5], [12, None]):
        workbook.active.append(row)
    workbook.save(tmp_path / "table.xlsx")
    assert read_table(tmp_path / "table.xlsx").rows == [["007", "1.5"], ["12", ""]]


@pytest.mark.parametrize("required", [(), [("name",)]])
def test_notes_and_hidden_sheets_are_passed_over(required, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Exported on Monday"])
    for title in ("old", "new", "later"):
        workbook.create_sheet(title).append(["name", "day"])
        workbook[title].append([title, datetime(2024, 3, 15)])
    workbook["old"].sheet_state = "hidden"
    workbook.save(tmp_path / "table.xlsx")
    assert read_table(tmp_path / "table.xlsx", required).rows == [["new", "2024-03-15"]]


def test_an_old_workbook_is_named(tmp_path):
    with pytest.raises(GenomillError, match=r"save it as \.xlsx"):
        read_table(tmp_path / "table.xls")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name;depth\na;1,234\n", "line 2.*decimal or thousands"),
        ("name;depth\na;2,5\nb;1.300\n", "line 3.*decimal or thousands"),
        ("name;depth\na;1.300\nb;1.200.000\nc;2.5\n", "line 2.*decimal or thousands"),
        ("name;depth\na;1,300\nb;1,200,000\nc;2,5\n", "line 2.*decimal or thousands"),
        ("name;depth;pH\na;980;7,5\nb;45.000;NA\n", "line 3.*decimal or thousands"),
        ("name,depth\na,1_2\n", "'1_2' in column 'depth' is not a number"),
        (">name,depth\n" + "ACGT" * 20 + "\n", "holds sequences"),
        ("name,depth\na,deep\n", "line 2: 'deep' in column 'depth' is not a number"),
        ("name,depth\na,1\nb,1,5\n", "line 3: 3 cells"),
        ('name,depth\n"a,1\nb,2\n', "not closed"),
        ("name,depth,Depth\na,1,2\n", "'depth' appears 2 times"),
        ("nom,depth\na,1\n", "no column 'name'"),
        ("\n", "empty"),
    ],
)
def test_doubt_is_an_error_that_names_its_place(text, message, table):
    with pytest.raises(GenomillError, match=rf"table\.txt.*{message}"):
        table(text, [("name",)]).numbers(1)


def test_another_encoding_is_named(table):
    with pytest.raises(GenomillError, match="save it as UTF-8"):
        table(CLEAN, encoding="utf-16")


def test_formulas_stay_text_and_come_back_unchanged(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-cmd|x", "+x", "-", "-1.5", "a\tb", 'say "x"']
    path = write_tsv(tmp_path / "out.tsv", ["name", "n"], [(name, -2.5) for name in names])
    assert path.read_text().splitlines()[1:3] == ["'=1+1\t-2.5", "'@SUM(A1)\t-2.5"]
    assert read_table(path).texts(0) == names


def test_a_list_offers_the_line_and_its_first_cell(tmp_path):
    (tmp_path / "list.csv").write_bytes(b'\xef\xbb\xbfa b\r\n\r\n"c";x\r\n;;\r\n')
    first, second = read_list(tmp_path / "list.csv")
    assert first == ["a b"]
    assert "c" in second


def altered_workbook(path, old, new):
    workbook = openpyxl.Workbook()
    for row in (["name", "depth"], ["a", 1], ["b", 2]):
        workbook.active.append(row)
    workbook.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data.replace(old, new))
    return path


def test_a_workbook_that_understates_its_size_is_read_whole(tmp_path):
    path = altered_workbook(tmp_path / "table.xlsx", b"A1:B3", b"A1:B2")
    assert read_table(path).texts(0) == ["a", "b"]


def test_a_damaged_workbook_is_named(tmp_path):
    with pytest.raises(GenomillError, match=r"table\.xlsx: cannot be read as a workbook"):
        read_table(altered_workbook(tmp_path / "table.xlsx", b"</sheetData>", b""))
