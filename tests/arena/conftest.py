from pathlib import Path

import numpy as np
import pytest

import sparring
from sparring.games.seeds import derive, pick, uniform
from sparring.store.store import Store


class Graded(sparring.Agent):
    """Makes the scripted move with the chance `skill`, and else a random one."""

    def __init__(self, game, skill):
        self.game, self.skill, self.name = game, skill, f"skill{skill}"
        self.batches, self.tables = [], []

    def remember(self, slots):
        self.tables.append(slots)

    def act(self, turn, memory):
        self.batches.append(len(turn))
        careful = uniform(derive(turn.seeds, 1)) < self.skill
        actions = np.where(careful[:, None], turn.baseline(), pick(turn.masks, turn.seeds)[:, None])
        return sparring.Decision(actions.astype(np.float32), values=np.full(len(turn), self.skill)), memory


class Leftmost(sparring.Agent):
    deterministic = True

    def __init__(self, game, name="leftmost"):
        self.game, self.name = game, name

    def act(self, turn, memory):
        return sparring.Decision(turn.masks.argmax(axis=1)[:, None].astype(np.float32)), memory


@pytest.fixture(scope="session")
def connect4():
    return sparring.make_game("connect4")


@pytest.fixture(scope="session")
def graded(connect4):
    return lambda *skills: [Graded(connect4, skill) for skill in skills]


@pytest.fixture(scope="session")
def leftmost():
    return Leftmost


@pytest.fixture(scope="session")
def own_game():
    return lambda name: sparring.make_game(Path(__file__).parent / "games" / f"{name}.py")


@pytest.fixture(scope="session")
def stored():
    """Every `(result, replay)` of a directory, in the order of their keys."""

    def read(directory):
        with Store(directory, read_only=True) as store:
            return sorted(map(store.game, store.results()), key=lambda game: game[0].key)

    return read


@pytest.fixture
def bot(tmp_path):
    def write(name, body='return turn["legal"][0]'):
        path = tmp_path / "bots" / f"{name}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"import os, random, time\ndef act(turn):\n    {body}\n")
        return path

    return write
