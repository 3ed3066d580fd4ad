"""Runs and tournaments keep a copy of every file that a game reads, and treat a change as an edited game."""

import shutil
from pathlib import Path

import pytest

import sparring
from sparring.errors import SparringWarning
from sparring.games.built_in.tanks.level_files import LEVELS
from sparring.games.data_files import game_files

SMALL = {"algo": "ppo", "cores": 1, "workers": False, "network.width": 8, "evaluation.games": 0}
pytestmark = pytest.mark.filterwarnings("ignore:the budget ran out")

RACE = """
from pathlib import Path
import numpy as np

HERE = Path(__file__).parent


class Race:
    moves = (1, 2)

    def __init__(self, track="none"):
        self.left, self.seat = int({length}), 0

    def legal_moves(self):
        return self.moves

    def apply(self, move):
        self.left, self.seat = self.left - move, 1 - self.seat

    def outcome(self):
        return None if self.left > 0 else (-1, 1) if self.seat == 0 else (1, -1)

    def observe(self, seat):
        return [self.left]
"""


def race(directory, length):
    (game := directory / "race.py").write_text(RACE.format(length=length))
    return game


def kept(directory):
    return {path.read_text() for path in (directory / "game").rglob("*") if path.is_file()}


def walls(game):
    return game.arguments.solid.tolist()


@pytest.fixture
def level(tmp_path):
    return Path(shutil.copy(LEVELS / "pillars.json", tmp_path / "mine.json"))


def test_a_run_keeps_its_level_reports_a_change_and_does_without_the_file(level, tmp_path):
    run, pillars = tmp_path / "run", sparring.make_game("tanks")
    sparring.train(f"tanks:level={level}", run, steps=200, settings=SMALL)
    assert sparring.load_agent(run).game.label == sparring.make_game("tanks", level=str(level)).label
    shutil.copy(LEVELS / "open.json", level)
    assert walls(sparring.load_agent(run).game) == walls(pillars)
    level.unlink()
    assert sparring.train(f"tanks:level={level}", run, steps=400, resume=True).steps >= 400
    moved = run.rename(tmp_path / "moved")
    assert walls(sparring.load_agent(min((moved / "agents").iterdir())).game) == walls(pillars)
    assert sparring.train(None, moved, steps=600, resume=True).steps >= 600
    level.write_text(edited := (LEVELS / "pillars.json").read_text() + "\n")
    with pytest.warns(SparringWarning, match="mine.json has changed"):
        sparring.train(f"tanks:level={level}", moved, steps=800, resume=True)
    assert kept(moved) == {edited, edited[:-1]}


def test_a_tournament_keeps_its_level_likewise(level, tmp_path):
    def play(games):
        game, agents = f"tanks:level={level}", ["random", "scripted"]
        sparring.tournament(game, agents, tmp_path / "cup", games=games, resume=games > 2)

    play(2)
    level.write_text(edited := level.read_text() + "\n")
    with pytest.warns(SparringWarning, match="mine.json has changed.*still count"):
        play(4)
    level.unlink()
    play(6)
    assert kept(tmp_path / "cup") == {edited, edited[:-1]}
    assert [player.games for player in sparring.rate(tmp_path / "cup").players] == [6, 6]


@pytest.mark.parametrize(
    ("length", "options"),
    [
        ("(HERE / 'length.txt').read_text()", ""),
        ("next(open('data/length.txt'))", ""),
        ("np.loadtxt(track)", ":track=data/length.txt"),
    ],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_run_keeps_the_data_that_its_game_opens(tmp_path, monkeypatch, length, options):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "code").mkdir()
    (data := tmp_path / ("code" if "HERE" in length else "data") / "length.txt").parent.mkdir(exist_ok=True)
    data.write_text("7")
    run, game = tmp_path / "run", race(tmp_path / "code", length)
    sparring.train(f"{game}{options}", run, steps=50, settings=SMALL)
    data.write_text("8")
    with pytest.warns(SparringWarning, match="length.txt has changed"):
        sparring.train(None, run, steps=150, resume=True)
    assert kept(run) >= {"7", "8"}
    data.unlink()
    assert sparring.load_agent(run).game.start(0).left == 8
    with pytest.warns(SparringWarning, match="is gone") if not options else monkeypatch.context():
        assert sparring.train(None, run, steps=300, resume=True).steps >= 300
    assert sparring.load_agent(run).game.start(0).left == 8


def test_a_games_files_include_a_directory_that_it_lists_but_nothing_hidden_or_written(tmp_path):
    (tmp_path / "tracks").mkdir()
    for name in ("tracks/a", "tracks/b", ".password", "log", "unused"):
        (tmp_path / name).write_text("5")
    steps = "(HERE / 'log').write_text((HERE / 'log').read_text())", "(HERE / '.password').read_text()"
    game = race(tmp_path, f"[{', '.join(steps)}, min((HERE / 'tracks').iterdir()).read_text()][-1]")
    assert game_files(sparring.make_game(game)).keys() == {"race.py", "tracks/a", "tracks/b"}
