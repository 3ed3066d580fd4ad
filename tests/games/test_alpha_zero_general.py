"""Games that are written for alpha-zero-general, in the ways that its games really are."""

import importlib
import random
import shutil
import sys
import textwrap
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.errors import InputError, SparringWarning
from sparring.games.layouts import place_of

BASE = """
class Game:
    def __init__(self): pass
    def getInitBoard(self): pass
    def getActionSize(self): pass
    def getNextState(self, board, player, action): pass
    def getValidMoves(self, board, player): pass
    def getGameEnded(self, board, player): pass
    def getCanonicalForm(self, board, player): pass
    def getSymmetries(self, board, pi): pass
    def stringRepresentation(self, board): pass
"""
LOGIC = """
import numpy as np

def winner(board):
    sums = [*board.sum(0), *board.sum(1), board.trace(), board[::-1].trace()]
    return next((int(np.sign(total)) for total in sums if abs(total) == len(board)), 0)
"""
ROWS = """
import sys
sys.path.append('..')
from Game import Game
{imports}
import numpy as np

class RowsGame(Game):
    def __init__(self, n, name=None):
        self.n, self.start = n, np.zeros((n, n), int)
    def getInitBoard(self): return self.start
    def getActionSize(self): return self.n * self.n + 1
    def getNextState(self, board, player, action):
        board.flat[action] = player
        return board, -player
    def getValidMoves(self, board, player): return [*(board.ravel() == 0), 0]
    def getGameEnded(self, board, player): return winner(board) * player or 1e-4 * board.all()
    def getCanonicalForm(self, board, player):
        board *= player
        return board
    def getSymmetries(self, board, pi):
        grid = np.reshape(pi[:-1], board.shape)
        turned = [(np.rot90(board, k), np.rot90(grid, k)) for k in range(4)]
        return [(b[::s], [*p[::s].ravel(), pi[-1]]) for b, p in turned for s in (1, -1)]
    def stringRepresentation(self, board): return board.tostring()
{more}
"""
PILE = """
import numpy as np

class PileGame:
    def getInitBoard(self): return np.array([[7]])
    def getActionSize(self): return 2
    def getNextState(self, board, player, action): return board - action - 1, -player
    def getValidMoves(self, board, player): return np.array([1, int(board[0, 0] > 1)])
    def getGameEnded(self, board, player): return 0 if board[0, 0] else -1
    def getCanonicalForm(self, board, player): return board
"""
# The sides differ, so the board is an object that knows whose turn it is, and has no canonical form.
RACE = """
import numpy as np

class Board:
    def __init__(self): self.places, self.turn = {1: 0, -1: 0}, 1
    def astype(self, kind): return np.array([self.places[1], self.places[-1], self.turn]).astype(kind)

class RaceGame:
    def getInitBoard(self): return Board()
    def getActionSize(self): return 2
    def getNextState(self, board, player, action):
        board.places[player] += action + 1
        board.turn = player if board.places[player] == 2 else -player
        return board, board.turn
    def getValidMoves(self, board, player): return [1, 1]
    def getGameEnded(self, board, player):
        return player * sum(side for side, place in board.places.items() if place >= 5)
    def getCanonicalForm(self, board, player): return board
    def getSymmetries(self, board, pi): return [(board, pi)]
    def stringRepresentation(self, board): return f"{board.places[1]} to {board.places[-1]}"
"""


@pytest.fixture(autouse=True)
def keep_the_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write_rows(root, more="", imports="from .RowsLogic import winner"):
    (root / "rows").mkdir(parents=True, exist_ok=True)
    (root / "Game.py").write_text(BASE)
    (root / "utils.py").write_text("from rows.RowsLogic import winner")
    (root / "rows" / "RowsLogic.py").write_text(LOGIC)
    (root / "rows" / "RowsGame.py").write_text(ROWS.format(imports=imports, more=more))
    return root / "rows" / "RowsGame.py"


def load(tmp_path, source, **options):
    (tmp_path / "rules.py").write_text(textwrap.dedent(source))
    return sparring.make_game(tmp_path / "rules.py", **options)


def played(game, moves):
    """Return the seats that moved, and the batch after those moves."""
    batch, only, seats = game.batch(1), np.zeros(1, np.int64), []
    batch.reset(only, np.zeros(1, np.uint64))
    for move in moves:
        seats.append(int(batch.seat[0]))
        batch.step(only, np.full((1, 2, 1), move, np.float32))
    return seats, batch


@pytest.mark.parametrize(
    "imports",
    [
        "from .RowsLogic import winner",
        "from . import RowsLogic; winner = RowsLogic.winner",
        "from RowsLogic import *",
        "from rows.RowsLogic import winner",
        "from rows import RowsLogic; winner = RowsLogic.winner",
        "from utils import *",
    ],
)
def test_a_game_loads_from_its_project_and_from_a_folder_of_copies(tmp_path, imports):
    game = sparring.make_game(f"{write_rows(tmp_path / 'project', imports=imports)}:n=3")
    (tmp_path / "kept").mkdir()
    for source in game.sources:
        shutil.copy(source, tmp_path / "kept" / place_of(source, game.sources[0].parent))
    shutil.rmtree(tmp_path / "project")
    copy = sparring.make_game(tmp_path / "kept" / "RowsGame.py", n=3)
    assert played(copy, [0, 3, 1, 4, 2])[1].outcome.tolist() == [[1, -1]]
    assert not {"Game", "rows", "utils", "RowsLogic"} & sys.modules.keys()


@pytest.fixture(scope="module")
def ways_to_end(tmp_path_factory):
    """The same game, with the result from the side of `player`, and with the winner's name whoever asks."""
    absolute = "    def getGameEnded(self, board, player): return winner(board) or -1e-12 * board.all()"
    files = [write_rows(tmp_path_factory.mktemp("project"), more) for more in ("", absolute)]
    return [sparring.make_game(file, n=3) for file in files]


@given(st.permutations(range(9)))
def test_games_end_as_tic_tac_toe_does(ways_to_end, cells):
    ours = sparring.make_game("mnk")
    length = next(count for count in range(5, 10) if played(ours, cells[:count])[1].terminated[0])
    for game in ways_to_end:
        assert not played(game, cells[: length - 1])[1].terminated[0]
        ended = played(game, cells[:length])[1]
        assert ended.terminated[0]
        assert ended.outcome.tolist() == played(ours, cells[:length])[1].outcome.tolist()


def test_a_game_that_changes_its_boards_in_place_passes_the_check_with_its_symmetries(ways_to_end):
    game = ways_to_end[0]
    assert (sparring.check_game(game), len(game.spec.symmetries)) == ([], 7)
    assert played(game, [0])[1].describe(0, 1) == {"board": [[-1, 0, 0], [0, 0, 0], [0, 0, 0]], "player": -1}


def test_symmetries_follow_a_board_whose_planes_come_last(tmp_path):
    more = """
    def getCanonicalForm(self, board, player): return board[..., ::player]
    def getInitBoard(self): return np.zeros((3, 3, 2))
    def getNextState(self, board, player, action):
        board[action // 3, action % 3, int(player < 0)] = 1
        return board, -player
    def getValidMoves(self, board, player): return board.sum(2).ravel() == 0
    def getActionSize(self): return 9
    def getGameEnded(self, board, player): return player * winner(board @ [1, -1]) or (board.sum() == 9) / 99
    def getSymmetries(self, board, pi):
        return [(board, pi), (np.rot90(board), np.rot90(np.reshape(pi, (3, 3))))]
    """
    game = sparring.make_game(write_rows(tmp_path, more), n=3)
    assert (game.spec.observations["board"].shape, len(game.spec.symmetries)) == ((2, 3, 3), 1)
    assert sparring.check_game(game) == []


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [("[(board, pi), (board[:, ::-1], pi)]", "1 of them do not"), ("1 / 0", "ZeroDivision")],
)
def test_a_wrong_symmetry_is_left_out_with_a_warning(tmp_path, pairs, cause):
    with pytest.warns(SparringWarning, match=cause):
        game = sparring.make_game(
            write_rows(tmp_path, f"    def getSymmetries(_, board, pi): return {pairs}"), n=3
        )
    assert not game.spec.symmetries


@pytest.mark.parametrize(("moves", "outcome"), [([1, 1, 1, 0], [-1, 1]), ([0, 1, 1, 0, 0], [1, -1])])
def test_a_result_may_depend_only_on_who_is_to_move(tmp_path, moves, outcome):
    assert played(load(tmp_path, PILE), moves)[1].outcome.tolist() == [outcome]


def test_a_board_may_be_an_object_and_a_player_may_move_twice(tmp_path):
    seats, batch = played(game := load(tmp_path, RACE), [1, 1, 0, 0])
    assert (seats, batch.outcome.tolist(), batch.text(0)) == ([0, 0, 1, 0], [[1, -1]], "5 to 1")
    seats, batch = played(game, [0, 1, 1, 1, 0])
    assert (seats, batch.outcome.tolist()) == ([0, 1, 1, 0, 1], [[-1, 1]])
    assert sparring.check_game(game) == []


def test_a_pass_is_a_move_like_any_other(tmp_path):
    more = """
    def getValidMoves(self, board, player): return [*(board.ravel() == 0), 1]
    def getNextState(self, board, player, action):
        return board + player * (np.arange(9) == action).reshape(3, 3), -player
    """
    seats, batch = played(sparring.make_game(write_rows(tmp_path, more), n=3), [9, 0, 9, 1, 9, 2])
    assert (seats, batch.outcome.tolist()) == ([0, 1] * 3, [[-1, 1]])


@pytest.mark.parametrize(
    "display",
    [
        "    @staticmethod\n    def display(board): print('first', board[0, 0])",
        "    def display(self, board): return f'first {board[0, 0]}'",
        "    def display(board): print('first', board[0, 0])",
        "def display(board): print('first', board[0, 0])",
    ],
)
def test_display_gives_the_text(tmp_path, display, capsys):
    assert played(sparring.make_game(write_rows(tmp_path, display), n=3), [0])[1].text(0) == "first 1"
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("draw", ["np.random.randint(5, 50)", "random.randrange(5, 50)"])
def test_the_global_generators_follow_the_games_seed(tmp_path, draw):
    before = random.getstate(), np.random.get_state()[1].tolist()
    game = load(tmp_path, "import random" + PILE.replace("[[7]]", f"[[{draw}]]"))
    assert (game.spec.deterministic, sparring.check_game(game)) == (False, [])
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


def test_options_are_the_constructors_arguments(tmp_path):
    source = f"""{PILE}
    def __init__(self, n, name=None, rate=None, wrap=False): self.given = n, name, rate, wrap"""
    game = load(tmp_path, source, n="6", name="Tablut", wrap="true")
    assert (
        game.rules.game.given
        == sparring.make_game(game.reference).rules.game.given
        == (6, "Tablut", None, True)
    )
    with pytest.raises(InputError, match=r"'n' needs a value, as in rules\.py:n=VALUE"):
        load(tmp_path, source)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("getCanonicalForm", "canonical", "class PileGame lacks getCanonicalForm"),
        ("return 2", "return 3", "getValidMoves gave 2 flags, and getActionSize 3"),
        ("-player", "2", "neither 1 nor -1"),
        ("return 0 if board[0, 0] else -1", "pass", "getGameEnded must give one number"),
        ("board - action", "board[3] - action", r"rules\.py:7: IndexError"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, problem):
    with pytest.raises(InputError, match=problem):
        load(tmp_path, PILE.replace(old, new))


def test_a_class_or_an_instance_is_a_game_in_python(tmp_path, monkeypatch):
    file = write_rows(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    try:
        rows = importlib.import_module("rows.RowsGame").RowsGame
        games = [sparring.make_game(rows, n=3), sparring.make_game(rows(4))]
        assert sys.modules["rows.RowsGame"].RowsGame is rows
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] in ("rows", "Game")]:
            del sys.modules[name]
    sys.path.remove(str(tmp_path))
    assert games[0].sources[0] == file
    assert [sparring.make_game(game.reference).spec.mask_width for game in games] == [10, 17]


def test_search_plays_perfectly_and_a_run_outlives_the_project(tmp_path):
    assert sparring.match(load(tmp_path, PILE), "mcts:sims=200", "mcts:sims=200", games=2).wins == 1
    game = f"{write_rows(tmp_path / 'project')}:n=3"
    with warnings.catch_warnings(action="ignore"):
        sparring.train(game, out=tmp_path / "run", steps=300, settings={"cores": 1})
        shutil.rmtree(tmp_path / "project")
        assert sparring.load_agent(tmp_path / "run").game.label == "RowsGame:n=3"
