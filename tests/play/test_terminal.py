import pytest

from sparring.agents.simple import RandomAgent
from sparring.errors import InputError
from sparring.games.loading import make_game
from sparring.play.terminal import play_against

CARDS = """
class Cards:
    perfect_information = False
    moves = ["Keep", "Swap"]

    def __init__(self):
        self.seat, self.played = 0, 0

    def legal_moves(self):
        return self.moves

    def apply(self, move):
        self.seat, self.played = 1 - self.seat, self.played + 1

    def outcome(self):
        return (0, 1) if self.played == 4 else None

    def observe(self, seat):
        return [(111, 222)[seat]]

    def __str__(self):
        return "111 against 222"
"""
DESCRIBE = "\n    def describe(self, seat):\n        return {'card': (111, 222)[seat]}\n"
STEERING = """
import numpy as np
from sparring import Head, Observation, Role, Seat, Spec

def spec(options):
    heads = {"order": Head(2, names=("wait", "go")), "aim": Head(2, "continuous", when=("order", (1,)))}
    return Spec([Seat(0), Seat(1)], {"player": Role({"o": Observation((1,))}, heads)}, 2, simultaneous=True)

def fields(options): return [("aim", np.float32, (2,))]
def reset(state, options): pass
def observe(state, seat, out, options): pass
def legal(state, seat, mask, options): mask[:] = 1
def step(state, actions, options): state.aim[:] = actions[0, 1:]
"""


def converse(game, lines, seat=0):
    typed, screen = iter(lines), []

    def read(prompt):
        screen.append(prompt)
        return next(typed)

    return play_against(RandomAgent(game), seat, 0, read, screen.append), "\n".join(screen)


@pytest.mark.parametrize("describe", ["", DESCRIBE])
def test_a_person_sees_only_their_own_view_of_a_hidden_game(tmp_path, describe):
    (tmp_path / "cards.py").write_text(CARDS + describe)
    played, screen = converse(make_game(tmp_path / "cards.py"), ["keep", "SWAP"], seat=1)
    assert (played.result, played.moves) == ("win", [])
    assert "222" in screen and "111" not in screen and "plays" not in screen


def test_a_person_is_asked_for_each_head_that_counts(tmp_path):
    (tmp_path / "steering.py").write_text(STEERING)
    game = make_game(tmp_path / "steering.py").interpreted()
    played, screen = converse(game, ["wait", "go", "2 0", "left", "0.5, -1"])
    assert (played.result, played.steps) == ("draw", 2)
    assert screen.count("Not a legal aim") == 2
    assert screen.endswith("aim: [ 0.5 -1. ]")


def test_a_seat_that_the_game_lacks_is_refused():
    with pytest.raises(InputError, match="seats 0 to 1"):
        converse(make_game("connect4"), [], seat=2)
