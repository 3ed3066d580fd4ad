import pytest

from sparring.errors import InputError
from sparring.formats.positions import read_positions


@pytest.fixture
def read(tmp_path):
    def read(text, commas_join_moves=False):
        (tmp_path / "positions.csv").write_text(text, "utf-8")
        lines = read_positions(tmp_path / "positions.csv", str.isdigit, commas_join_moves)
        return [(line.moves, line.best, line.result) for line in lines]

    return read


@pytest.mark.parametrize("header", ["", "moves{0}best{0}result\n"])
@pytest.mark.parametrize("delimiter", ";,\t")
@pytest.mark.parametrize("grouped", ["4 455", "4\u00a0455", "4\u202f455", "4'455", "4.455"])
def test_moves_that_a_spreadsheet_grouped_in_thousands_are_one_position(read, header, delimiter, grouped):
    text = f"{header}44{{0}}4{{0}}2\n{grouped}{{0}}36{{0}}2\n".format(delimiter)
    assert read(text) == [("44", "4", "2"), ("4455", "36", "2")]


@pytest.mark.parametrize("header", ["Positions", "moves", "Moves Best columns Result", "moves,best,result"])
def test_no_header_makes_one_position_of_a_lines_fields(read, header):
    assert read(f"{header}\n44 4 2\n") == [("44", "4", "2")]


def test_one_column_under_a_header_holds_only_moves(read):
    assert read("Moves\n44\n4 455\n") == [("44", "", ""), ("4455", "", "")]


@pytest.mark.parametrize(
    "text", ["4 455\n", "4 455;2\n", "4 455 36 2\n", "4,455,36,2\n", "moves best result\n4 455 36 2\n"]
)
def test_thousands_that_may_be_two_fields_are_refused(read, text):
    with pytest.raises(InputError, match=r"may be one position, or .* Write 4455|more cells"):
        read(text)


def test_each_line_may_have_its_own_separator(read):
    assert read("44 345 2\n44\t345\t2\n44;345;2\n44,345,2\n44 34\t2\n") == [("44", "345", "2")] * 4 + [
        ("44", "34", "2")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "a1,b2 c3,c1 2\n",
        'moves,best,result\n"a1,b2","c3,c1",2\n',
        '"a1,b2","c3,c1",2\n',
        "moves best result\na1,b2\tc3,c1\t2",
    ],
)
def test_commas_may_join_longer_moves(read, text):
    assert read(text, commas_join_moves=True) == [("a1,b2", "c3,c1", "2")]
