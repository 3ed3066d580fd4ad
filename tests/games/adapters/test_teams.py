"""Teams, winners and rewards of PettingZoo games."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring import InputError, make_game
from sparring.errors import SparringWarning
from sparring.games.adapters.teams import PlayedGame, assign_teams, declared_teams, infer_teams

SCRIPTED = f"pettingzoo:{Path(__file__).parent / 'envs' / 'scripted.py'}"
TUG, FOUR = f"{SCRIPTED}:Tug", ("player_0", "player_1", "player_2", "player_3")


@pytest.mark.parametrize(
    ("options", "teams"),
    [
        ({}, [0, 1]),
        ({"sides": (0, 0)}, [0, 0]),
        ({"names": FOUR, "sides": (0, 1, 0, 1)}, [0, 1, 0, 1]),
        ({"names": FOUR, "sides": (0, 1, -1, -2)}, [0, 1, 2, 3]),
        ({"names": ("north", "east", "south"), "sides": (0, 1, 0)}, [0, 1, 0]),
        ({"names": ("player_0", "player_1", "dealer"), "sides": (0, 1, -1)}, [0, 1, 2]),
        ({"length": 99, "max_steps": 9}, [0, 1]),
    ],
)
def test_teams_come_from_whole_games(options, teams):
    game = make_game(TUG, **{"length": 50 if len(teams) == 2 else 2} | options)
    again = make_game(game.reference)
    assert game.spec.team_of.tolist() == teams
    assert (again.spec, again.label) == (game.spec, game.label)


@given(st.lists(st.integers(0, 3), min_size=2, max_size=8), st.integers(0, 99))
def test_seats_that_share_their_rewards_are_partners(sides, seed):
    paid, agents = np.random.default_rng(seed).normal(size=(12, 3, 4)), [f"p_{n}" for n in range(len(sides))]
    rule = infer_teams(agents, [PlayedGame(rewards[:, sides], True) for rewards in paid], has_winner=False)
    teams = np.array(assign_teams(rule, agents))
    assert ((teams[:, None] == teams) == np.equal.outer(sides, sides)).all()


def test_check_prints_the_teams(cli):
    printed = " ".join(cli("check", "pettingzoo:mpe2.simple_crypto_v3:max_cycles=5").stdout.split())
    assert "Teams: eve_0 against bob_0 + alice_0" in printed


@pytest.mark.parametrize(
    "declared", [{"x": ["a", "c"], "y": ["b"]}, [("a", "c"), ("b",)], {"a": 7, "b": 3, "c": 7}]
)
def test_a_game_declares_its_teams_and_an_option_overrules_it(declared):
    game = make_game(TUG, names=("a", "b", "c"), sides=(0, 0, 0), length=1, meta={"teams": declared})
    assert game.spec.team_of.tolist() == [0, 1, 0]
    assert game.notes[0].startswith("Teams: a + c against b, as the game declares")
    assert make_game(game, teams="each").spec.teams == 3


@pytest.mark.parametrize("declared", [2, [["a"]], [["a", "b"], ["b"]], {"a": 0, "z": 1}])
def test_declared_teams_must_hold_each_agent_once(declared):
    with pytest.raises(InputError, match="should put each agent in one team"):
        declared_teams(declared, ["a", "b"])


@pytest.mark.parametrize(
    ("key", "says", "outcome"),
    [
        ("won", "c", [-1, 1]),
        ("won", "red", [1, -1]),
        ("won", ["a", "c"], [0, 0]),
        ("won", "each", [1, -1]),
        ("won", "draw", [0, 0]),
        ("champion", "blue", [-1, 1]),
        ("champion", None, [0, 0]),
    ],
)
def test_a_declared_winner_beats_the_rewards(play, key, says, outcome):
    meta = {"teams": {"red": ["a", "b"], "blue": ["c"]}, "winner": key}
    game = make_game(TUG, names=("a", "b", "c"), sides=(0, 0, -1), prize=0, length=2, says=says, meta=meta)
    *_, batch = play(game)
    assert (batch.outcome[0].tolist(), game.spec.scored) == (outcome, False)


def test_a_winner_that_is_unclear_is_reported():
    with pytest.raises(InputError, match="`won` is 1, but a winner is None or one of player_0, player_1"):
        make_game(TUG, length=2, says=1, winner="won")
    with pytest.warns(SparringWarning, match="ends with no `victor` counts as a draw"):
        make_game(TUG, length=2, winner="victor")


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), min_size=1, max_size=6),
    st.booleans(),
    st.booleans(),
)
def test_rewards_are_paid_at_their_step_wherever_the_game_keeps_them(play, paid, clears, zeroes):
    game = make_game(f"{SCRIPTED}:Ledger", paid=paid, clears=clears, zeroes=zeroes, teams="each")
    assert [tuple(batch.rewards[0, :, 0]) for batch in play(game)][1:] == paid


def test_rewards_come_from_a_games_own_last(play):
    *_, batch = play(make_game(f"{SCRIPTED}:Purse", paid=[(1, 2), (4, 8), (16, 32)], clears=True))
    assert (batch.returns[0].tolist(), batch.terminated[0]) == ([21, 42], True)


def test_a_mask_method_is_asked_about_each_agent(play):
    batches = play(make_game(f"{SCRIPTED}:Ledger", paid=[(0, 0)] * 3))
    masks = [next(batches).legal(np.array([0]), np.array([seat]))[0].tolist() for seat in (0, 1)]
    assert masks == [[True, False], [False, True]]
