"""Positions by their moves and by their boards, what an agent makes of them, and reviews."""

import copy
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparring
from sparring import State

BOARDS = ["connect4", "mnk:m=4,n=3", "othello:size=6", "hex:size=4", "hex:size=4,swap=true", "go:size=5"]
EMPTY = "......./" * 5


@pytest.fixture(scope="module", params=BOARDS)
def board_game(request):
    return sparring.make_game(request.param)


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.integers(0, 14))
def test_a_board_gives_the_position_that_its_moves_do(board_game, seed, moves):
    played, generator = State(board_game), random.Random(seed)
    for _ in range(moves):
        after = played.copy()
        after.play(generator.choice(played.legal_moves[: -1 if board_game.name == "go" else None]))
        played = played if after.over else after
    rows = played.batch.describe(0, played.seat)["board"]
    parsed = State.from_board(board_game, f"{'/'.join(rows).lower()} {'XO'[played.seat]}")
    # A board of Go does not show the last moves, or a ko.
    planes = 8 if board_game.name == "go" else None
    np.testing.assert_array_equal(parsed.observation[:planes], played.observation[:planes])
    assert parsed.seat == played.seat and set(parsed.legal_moves) >= set(played.legal_moves)
    while not played.over and board_game.name != "go":
        assert parsed.legal_moves == played.legal_moves
        parsed.play(move := generator.choice(played.legal_moves))
        played.play(move)
    assert parsed.outcome == played.outcome


@pytest.mark.parametrize(
    ("game", "position", "cause"),
    [
        ("connect4", "4444444", "'4' is not a legal move"),
        ("connect4", "48", "'8' is not a legal move"),
        ("connect4", "4455667", "the game is over"),
        ("connect4", EMPTY + "XX.....", "X has 2 and O has 0"),
        ("connect4", "X....../" + EMPTY[:-1], "floats in column 1"),
        ("connect4", EMPTY + "XXXXOOO", "already won"),
        ("connect4", EMPTY + "..?....", "not '\\?'"),
        ("connect4", "XO/OX", "6 rows of 7 cells"),
        ("go:size=5", "XO.../O..../...../...../.....", "no liberty"),
        ("phantom", "X../.../...", "not a legal move|cannot search"),
    ],
)
def test_an_illegal_position_gets_one_message(game, position, cause):
    with pytest.raises(sparring.InputError, match=cause):
        sparring.analyse("mcts:sims=8", game=game, position=position)


def test_the_command_shows_the_line_and_every_legal_move(cli):
    found = cli("analyse", "pretrained", "--position", "4444445", "--sims", 300, "--json").json
    assert sorted(move["move"] for move in found["candidates"]) == [1, 2, 3, 5, 6, 7]
    assert set(found["candidates"][0]) == {"move", "value", "visits", "prior"}
    assert found["line"][0] == found["best"] == found["candidates"][0]["move"] and len(found["line"]) > 2
    assert sum(move["visits"] for move in found["candidates"]) == 300
    assert sum(move["prior"] for move in found["candidates"]) == pytest.approx(1, abs=1e-4)
    State("connect4", [*"4444445", *found["line"]])
    assert "Visits" in cli("analyse", "pretrained", "--position", EMPTY + "...X...").stdout


def test_a_proven_line_runs_to_the_win():
    (found,) = sparring.analyse("pretrained", position="4455")
    assert (found.proven, found.value, len(found.line)) == ("win", 1, 3)
    assert State("connect4", [*"4455", *found.line]).outcome == [1, -1]


def test_chess_takes_a_fen_and_names_its_moves():
    pytest.importorskip("pyspiel")
    (found,) = sparring.analyse(
        "mcts:sims=30", game="openspiel:chess", position="k7/8/1K6/8/8/8/8/7R w - - 0 1"
    )
    assert (found.label, found.line_labels, found.proven) == ("Rh8#", ["Rh8#"], "win")


def test_a_review_marks_the_move_that_loses(cli):
    judged = sparring.review("mcts:sims=3000", "b2,b1,a1,c3,a3,a2,c1", game="mnk")
    assert [one.number for one in judged if one.mark in ("mistake", "blunder")] == [2]
    assert judged[1].best in ("a1", "a3", "c1", "c3") and judged[1].after == -1 and judged[-1].after == 1
    assert "blunder" in cli("analyse", "pretrained", "--position", "4455667", "--review").stdout


@pytest.mark.parametrize("how", [State.copy, copy.copy, copy.deepcopy])
@pytest.mark.parametrize("game", ["connect4", "hearts.py", "nim.py", "gymnasium:Blackjack-v1"])
def test_a_copy_goes_on_by_itself_with_the_same_chance(examples, game, how):
    state = State(examples / game if game.endswith(".py") else game, seed=5)
    twin, before = how(state), str(state)
    while not twin.over:
        twin.play(twin.legal_moves[-1])
    assert str(state) == before and not state.history
    while not state.over:
        state.play(state.legal_moves[-1])
    assert (str(state), state.outcome, state.history) == (str(twin), twin.outcome, twin.history)


@pytest.mark.parametrize(
    ("game", "counts"),
    [
        ("mnk", [9, 72, 504, 3024, 15120, 54720, 148176, 200448, 127872]),
        ("othello", [4, 12, 56, 244, 1396, 8200]),
    ],
)
def test_perft_gives_the_published_counts(cli, game, counts):
    assert cli("check", game, "--perft", len(counts), "--json").json["perft"] == counts


def test_perft_starts_anywhere_and_refuses_chance(examples):
    assert sparring.perft("connect4", 2, "444444") == [6, 36]
    with pytest.raises(sparring.InputError, match="no chance"):
        sparring.perft(examples / "hearts.py", 2)
