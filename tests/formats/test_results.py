import bz2
import csv
import gzip
import lzma
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.errors import InputError, SparringWarning
from sparring.formats import game_records, results_pgn, table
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
        ("a,b,1-2-3", "unknown result"),
        ("a,b,-1", "unknown result"),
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


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("a,b", "unfinished"),
        ("a,b,NA", "unfinished"),
        ("a,b,postponed", "unplayed"),
        ("a,b,0-0", "unplayed"),
        ("a,Bye,1", "unplayed"),
        ("a, a ,1", "self_play"),
        (",b,1", "unnamed"),
    ],
)
def test_a_csv_row_with_no_game_in_it_is_skipped_and_counted(tmp_path, row, reason):
    (tmp_path / "games.csv").write_text(f"{CSV}{row}\n", "utf-8")
    with pytest.warns(SparringWarning, match="skipped 1 .* game. The first is line 5"):
        records = read_results(tmp_path / "games.csv")
    assert (records.skipped, len(records.score), len(records.names)) == ({reason: 1}, 3, 3)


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
    monkeypatch.setattr(table, "MAX_LINES", 3)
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
    ("game", "reason"),
    [
        (pgn("c", result="2-0"), "unreadable"),
        (pgn("c").replace('"b"]', '"b'), "unreadable"),
        (pgn("c\x07"), "unreadable"),
        (pgn("c", moves="1. e4 0-1"), "contradictory"),
        (pgn("c", moves="1. e4 {by hand} 1/2-1/2 {agreed}"), "contradictory"),
        (pgn("c", "c"), "self_play"),
        (pgn("c", "?"), "unnamed"),
        (pgn("c", "N.N."), "unnamed"),
        (pgn("c").replace('[Black "b"]\n', ""), "unnamed"),
        (pgn("c", "BYE"), "unplayed"),
        (pgn("-bye-", "c", "0-1"), "unplayed"),
        (pgn("c", result="0-0"), "unplayed"),
        (pgn("c", result="+/-", moves=""), "unplayed"),
        (pgn("c", moves='[Termination "unplayed"]\n\n1-0'), "unplayed"),
        (pgn("c", moves='[Termination "Forfeit"]\n\n1-0'), "unplayed"),
    ],
)
def test_an_odd_pgn_game_is_skipped_and_counted_by_its_reason(tmp_path, game, reason):
    (tmp_path / "games.pgn").write_text(pgn() + game + pgn(moves="{fine} 1-0"))
    with pytest.warns(SparringWarning, match="The first is game 2"):
        records = read_results(tmp_path / "games.pgn")
    assert (records.skipped, records.names, len(records.score)) == ({reason: 1}, ("a", "b"), 2)


SPARE_TAGS = [
    '[Annotator "Notes]',
    '[Annotator "{open',
    '[Site "C:\\"]',
    '[Remark "two\nlines"]',
    '[Remark "a "b" [White \\"x\\"]"]',
    "[Round 3]",
    '[White Elo "2000"]',
    '[WhiteTeam "BYE"]',
    '[Termination "time forfeit"]',
    '[Site "?"]',
    "",
]
MOVES = [
    "1. e4 e5",
    "1. e4 { [%clk 0:01:00] } e5 {0-1 was\n[%eval 0.1] near}",
    '1. e4 {he said "no"} e5 (1... c5 {*})',
    '1. e4 {as in\n[White "x"] 0-1} e5',
    "1. e4 ; a brace { and 0-1\n",
    "1. e4 {never closed",
    "",
]


@given(
    st.lists(
        st.tuples(
            st.permutations("abc"),
            st.sampled_from(["1-0", "0-1", "1/2-1/2"]),
            st.tuples(st.integers(1, 4), st.sampled_from(SPARE_TAGS)),
            st.sampled_from(MOVES),
            st.sampled_from([" {0}\n\n", " {0}\n", " {0} {{done}}\n\n", "\n\n", " {0}\n\ufeff"]),
        ),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from([40, 1 << 18]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
@settings(max_examples=150)
def test_no_spare_tag_or_comment_spoils_a_pgn_game(tmp_path_factory, games, block, newline):
    text = ""
    for (white, black, _), result, (place, tag), moves, end in games:
        tags = ['[Event "x"]', f'[White "{white}"]', f'[Black "{black}"]', f'[Result "{result}"]']
        tags.insert(place, tag)
        text += "\n".join(tags) + f"\n\n{moves}{end.format(result)}"
    path = tmp_path_factory.getbasetemp() / "spare.pgn"
    path.write_text(text, "utf-8", newline=newline)
    with mock.patch.object(results_pgn, "_BLOCK_CHARACTERS", block):
        found = games_in(path)
    scores = {"1-0": 1, "0-1": 0, "1/2-1/2": 0.5}
    assert found == [(white, black, scores[result]) for (white, black, _), result, *_ in games]


def test_pgn_games_may_share_a_line(read):
    assert (
        read(pgn().strip() + pgn("c").replace("\n", " ") * 2, "pgn") == [("a", "b", 1)] + [("c", "b", 1)] * 2
    )


@pytest.mark.parametrize(("module", "suffix"), [(gzip, "gz"), (bz2, "bz2"), (lzma, "xz")])
def test_several_files_are_read_together_compressed_or_not(tmp_path, module, suffix):
    packed = tmp_path / f"a.pgn.{suffix}"
    packed.write_bytes(whole := module.compress(pgn("c", "Zoë").encode()))
    (plain := tmp_path / "b.csv").write_text(CSV, "utf-8")
    records = read_results(packed, plain)
    assert (records.names, len(records.score)) == (("c", "Zoë", "O'Neil"), 4)
    with pytest.raises(InputError, match="given twice"):
        read_results(plain, packed, plain)
    for damaged in (whole[:-20], b"plain text"):
        packed.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            read_results(packed)


def test_a_compressed_file_is_held_to_the_limit_once_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("sparring.formats.results.MAX_BYTES", 1 << 20)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"\n" * (3 << 20)))
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_results(tmp_path / "a.csv.gz")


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
