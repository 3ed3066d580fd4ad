import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.errors import InputError, SparringWarning
from sparring.formats import game_records, results_csv
from sparring.formats.game_records import GameRecords, clean_text
from sparring.formats.results import MAX_BYTES, read_results, write_results

CSV = "first,second,result\nZoë,O'Neil,1\nO'Neil,Zoë,0.5\nZoë,c,0\n"
GAMES = [("Zoë", "O'Neil", 1), ("O'Neil", "Zoë", 0.5), ("Zoë", "c", 0)]


def games_in(path):
    records = read_results(path)
    return [(records.names[a], records.names[b], score) for a, b, score in records.rows()]


@pytest.fixture
def read(tmp_path):
    def read(text, suffix="csv", encoding="utf-8"):
        path = tmp_path / f"games.{suffix}"
        path.write_bytes(text.encode(encoding))
        return games_in(path)

    return read


def pgn(white="a", black="b", result="1-0", moves=None):
    moves = f"1. e4 e5 {result}" if moves is None else moves
    return (
        f'[Event "x"]\n[Site "?"]\n[White "{white}"]\n[Black "{black}"]\n[Result "{result}"]\n\n{moves}\n\n'
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_csv_reads_in_any_spreadsheet_encoding(read, encoding):
    assert read(CSV.replace("\n", "\r\n"), encoding=encoding) == GAMES


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(CSV.replace(",", ";").replace("0.5", "0,5"), id="semicolons and decimal commas"),
        pytest.param(CSV.replace("0.5", '"0,50"'), id="quoted decimal comma"),
        pytest.param(CSV.replace(",", "\t"), id="tabs"),
        pytest.param(CSV.replace("first,second,result", " First , SECOND ,Result"), id="header case"),
        pytest.param(CSV.replace("first,second,result", "White,Black,Score"), id="other headings"),
        pytest.param(CSV.replace("\n", "\n\n,,\n"), id="blank rows"),
        pytest.param('Club night; "first, second and third\n\n' + CSV, id="title"),
        pytest.param(CSV.replace("Zoë", ' "Zoë"'), id="quoted names"),
        pytest.param(CSV.replace("\n", ",,\n"), id="empty columns"),
        pytest.param(CSV.replace("Zoë,c", "first,second,result\n# later\nZoë,c"), id="joined files"),
        pytest.param(
            CSV.replace(",1\n", ",1\u20130\n").replace("0.5", "½-½").replace(",0\n", ",0 - 1"), id="pairs"
        ),
        pytest.param(CSV.replace("0.5", "5E-01"), id="exponent"),
        pytest.param(CSV.replace("\nO'Neil,Zoë", "\nO\u2019Neil\u00a0,Zoe\u0308"), id="retyped names"),
        pytest.param("result,n,second,first\n1,1,O'Neil,Zoë\n1/2-1/2,2,Zoë,O'Neil\n0,3,c,Zoë", id="order"),
    ],
)
def test_csv_reads_the_same_however_it_was_saved(read, text):
    assert read(text) == GAMES


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,b,2", "unknown result '2'"),
        ("a,b,1-1", "unknown result"),
        ("a,b,nan", "unknown result"),
        ("a,b,-1", "unknown result"),
        ("a,b", "the result is missing"),
        ("a, a ,1", "'a' meets itself"),
        (",b,1", "a player's name is missing"),
        ("a,b,0,5", "more cells than the header"),
        ('"a,b,1', ".* quote left open"),
        ("\x1b[2Ja,b,1", ".* control character"),
        ("a" * 501 + ",b,1", "a name is longer than the limit"),
    ],
)
def test_bad_csv_row_names_its_line(read, row, cause):
    with pytest.raises(InputError, match=f"games.csv, line 7: {cause}"):
        read(f"Title\n{CSV}\n{row}\na,b,1\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("a,b,1\n", "no header"),
        ("first,second,result\n", "no finished games"),
        ("first,second,result,Result\na,b,1,0\n", "line 1: two columns"),
    ],
)
def test_csv_without_usable_columns_or_games_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_csv_longer_than_one_block_loses_no_row(read, monkeypatch):
    monkeypatch.setattr(results_csv, "_BLOCK_CHARACTERS", 25)
    assert read(CSV * 20) == GAMES * 20


def test_names_that_differ_only_in_case_are_kept_apart_with_a_warning(read):
    with pytest.warns(SparringWarning, match="'Bot' and 'bot'"):
        assert read("first,second,result\nBot,bot,1") == [("Bot", "bot", 1)]


def test_limits_on_bytes_lines_and_players_are_enforced(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 256 MB"):
        read_results(tmp_path / "huge.csv")
    monkeypatch.setattr(game_records, "MAX_PLAYERS", 2)
    with pytest.raises(InputError, match="line 4: more than the limit of 2 players"):
        read(CSV)
    monkeypatch.setattr(results_csv, "MAX_LINES", 3)
    with pytest.raises(InputError, match="limit of 3 lines"):
        read(CSV)


def test_pgn_comments_are_not_taken_for_tags_or_results(read):
    moves = '1. e4 {or 0-1\n[White "x"] [%clk 0:01]} e5 ; 0-1\n% 0-1\n2. O-O (2. d4 *x) 1-0'
    assert read(pgn(moves=moves) + pgn("c", "a", "1/2-1/2"), "pgn") == [("a", "b", 1), ("c", "a", 0.5)]


def test_pgn_needs_only_the_tag_or_only_the_ending(read):
    assert read(pgn(moves="") + '[White "b"] [Black "a"] 1. e4 0-1', "pgn") == [("a", "b", 1), ("b", "a", 0)]


def test_pgn_names_may_hold_quotes_escaped_or_not(read):
    assert read(pgn(r"a \"x\" \\", 'b "y" c'), "pgn") == [('a "x" \\', 'b "y" c', 1)]


def test_unfinished_pgn_games_are_skipped_and_counted(read):
    with pytest.warns(SparringWarning, match="skipped 2 unfinished games"):
        assert read(pgn("c", "d", "*") + pgn() + '[Event "x"]\n[White "cut o', "pgn") == [("a", "b", 1)]


@pytest.mark.parametrize(
    ("game", "cause"),
    [
        (pgn(result="2-0"), "line 13: unknown result '2-0'"),
        (pgn(moves="1. e4 0-1"), "line 13: the Result tag says 1-0, but the moves end in 0-1"),
        (pgn(black="a"), "line 11: 'a' meets itself"),
        (pgn(white="?"), "line 11: a player's name is missing"),
        (pgn(moves="1. e4 {oops 1-0"), "line 15: a comment is not closed"),
        (pgn().replace('"b"]', '"b'), "line 12: the Black tag is not closed"),
    ],
)
def test_bad_pgn_game_names_its_line(read, game, cause):
    with pytest.raises(InputError, match=f"games.pgn, {cause}"):
        read(pgn() + game + pgn(moves="{fine} 1-0"), "pgn")


def test_other_suffixes_go_by_content(read):
    assert read(CSV, "txt") == GAMES
    assert read(pgn(), "txt") == [("a", "b", 1)]


def against_one_opponent(names):
    first = np.arange(len(names))
    return GameRecords([*names, "opponent"], first, np.full(len(names), len(names)), first % 3 / 2)


def test_formulas_stay_text_in_exported_csv_and_read_back_unchanged(tmp_path):
    names, path = ["=1+1", "+a", "-b", "@c", "'=d", "'e", "f;=1"], tmp_path / "out.csv"
    write_results(path, against_one_opponent(names))
    lines = path.read_text().splitlines()[1:]
    assert [row[0] for row in csv.reader(lines)] == ["'=1+1", "'+a", "'-b", "'@c", "''=d", "'e", "f;=1"]
    assert lines[-1].startswith('"f;=1"')
    assert [game[0] for game in games_in(path)] == names


@pytest.mark.parametrize("suffix", ["csv", "pgn"])
@given(
    st.lists(
        st.text("a1é=+'\",;#\\[]{}% *", max_size=6).map(clean_text).filter(bool), min_size=1, unique=True
    )
)
def test_written_results_read_back_the_same(tmp_path_factory, suffix, names):
    path = tmp_path_factory.getbasetemp() / f"round-trip.{suffix}"
    write_results(path, against_one_opponent(names))
    assert games_in(path) == [(name, "opponent", row % 3 / 2) for row, name in enumerate(names)]


def test_an_unquoted_decimal_comma_before_another_column_is_named_as_ambiguous(read):
    with pytest.raises(InputError, match="line 3: 0,5 may be a draw, or a loss"):
        read("first,second,result,date\na,b,1,2024-01-01\na,b,0,5\n")


def test_a_loss_in_round_five_is_a_loss(read):
    assert read("first,second,result,round\na,b,0,5\na,b,1,6\n") == [("a", "b", 0), ("a", "b", 1)]
