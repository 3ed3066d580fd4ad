"""Opening books, in the forms in which they are published."""

import pytest

import sparring
from sparring.arena.execution.book import Book
from sparring.errors import SparringWarning
from sparring.store.store import Store

pytest.importorskip("pyspiel")
AFTER_E4 = "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq"
PGN = f"""
[Event "A {{brace"]
[Result "1/2-1/2"]

1.e4 {{a comment
[that looks] like a tag 1-0}} e5 (1...c5 (1...e6) 2.Nf3) 2. Nf3!? $1 Nc6 ; 3. d4
3. Bb5 Nf6 4. 0-0 1/2-1/2
[Event "No result"]
[FEN "{AFTER_E4} e3 0 1"]
1... c5
[Event "Only a position"]
[FEN "{AFTER_E4} - 0 7"]

*

1. d4 d5 * 1. c2c4
"""


@pytest.fixture(scope="module")
def chess():
    return sparring.make_game("openspiel:chess")


def lines_of(game, file, count, most_moves=None):
    book = Book(game, file, None, most_moves)
    return [(len((one := book.opening(number, 0)).actions), one.board[-8:]) for number in range(count)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_pgn_gives_its_main_lines(chess, tmp_path, encoding):
    (file := tmp_path / "book.pgn").write_text(PGN, encoding, newline="\r\n")
    assert lines_of(chess, file, 5) == [(7, ""), (1, "q e3 0 1"), (0, "kq - 0 7"), (2, ""), (1, "")]
    assert lines_of(chess, file, 1, most_moves=3) == [(3, "")]


def test_an_epd_may_have_operations_counters_and_comments(chess, tmp_path):
    rows = (
        "# Openings",
        f'{AFTER_E4} - bm e5; id "1 2";',
        "",
        f"{AFTER_E4} - 3 9",
        f"{AFTER_E4} -; hmvc 2; fmvn 5;",
    )
    (file := tmp_path / "book.txt").write_text("\n".join(rows))
    assert lines_of(chess, file, 3) == [(0, "kq - 0 1"), (0, "kq - 3 9"), (0, "kq - 2 5")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.epd", f"{AFTER_E4} -\n8/8/8/8/8/8/8/K7 w - -", "line 2: .* needs one king"),
        ("a.epd", "hello", "line 1: it is not a FEN"),
        ("a.pgn", "1. e4 *\n\n1. e5 *", "line 3: 'e5' is not a legal move. Legal: a3"),
        ("a.pgn", "1. f3 e5 2. g4 Qh4# 0-1", "already over. Cut the lines short"),
        ("a.pgn", '[Variant "Atomic"]\n\n1. e4 *', "a game of Atomic"),
        ("a.pgn", "", "holds no openings"),
    ],
)
def test_a_bad_book_is_refused_by_its_line(chess, tmp_path, name, text, cause):
    (file := tmp_path / name).write_text(text)
    with pytest.raises(sparring.InputError, match=cause):
        Book(chess, file, 0, None)


def test_any_game_plays_a_positions_file_from_both_sides(tmp_path):
    (file := tmp_path / "book.txt").write_text("4453\n17\n")
    match = "connect4", "a=random", "b=random"
    sparring.match(*match, 4, openings=file, out=tmp_path / "m")
    with Store(tmp_path / "m", read_only=True) as store:
        replays = [store.game(number)[1] for number in store.results()]
    begun = {
        (one.players[0], "".join(str(move + 1) for ((_, move),) in one.actions[: one.opening]))
        for one in replays
    }
    assert begun == {(name, line) for name in "ab" for line in ("4453", "17")}
    with pytest.warns(SparringWarning, match="only 2 openings"):
        assert sparring.match(*match, 6, out=tmp_path / "m", resume=True).games == 6
    file.write_text("4\n")
    with pytest.raises(sparring.InputError, match="other openings"):
        sparring.match(*match, 8, out=tmp_path / "m", resume=True)
