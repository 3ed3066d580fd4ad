"""Play a `Game` class of alpha-zero-general, by calling it as that project's `Arena` and `MCTS` do.

Such a class holds no position. It maps a board and a player, 1 or -1, to the next ones. `Position` holds the
two, and has the members that `ClassGame` needs.
"""

import inspect
import io
import random
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self

import numpy as np

from sparring.errors import SparringWarning
from sparring.games import classes
from sparring.games.adapters.arguments import python_value
from sparring.games.capture import SourceFile, captured_class
from sparring.games.copying import copy_state
from sparring.games.options import declared_defaults
from sparring.games.spec import Symmetry

REQUIRED = (
    *("getInitBoard", "getActionSize", "getNextState"),
    *("getValidMoves", "getGameEnded", "getCanonicalForm"),
)
_PLAYERS = (1, -1)
_TRAITS = ("max_steps", "hang_seconds")
# Loading plays this many moves, to find whether the rules use chance and which symmetries hold.
_TRIAL_MOVES = 40


def is_game(thing: object) -> bool:
    """Tell whether this class or object has alpha-zero-general's interface, and not ours."""
    has = [all(hasattr(thing, name) for name in names) for names in (REQUIRED, classes.REQUIRED)]
    return has == [True, False]


def file_of(thing: Any) -> Path:
    """Give a GAME file for such a class, or for an instance, which holds only its options."""
    if not isinstance(thing, type):
        file, name = SourceFile(type(thing).__name__), type(thing).__name__
        base, attributes = file.expression(type(thing)), file.expression(vars(thing))
        file.add(f"class {name}({base}):\n    def __init__(self):\n        vars(self).update({attributes})\n")
        return file.save(name)
    module = sys.modules.get(thing.__module__)
    if thing.__module__ != "__main__" and (path := getattr(module, "__file__", None)):
        games = [item for item in vars(module).values() if isinstance(item, type) and is_game(item)]
        if [game for game in games if game.__module__ == thing.__module__][-1:] == [thing]:
            return Path(path)
    return captured_class(thing)


class Position:
    """A board and the seat to move. The game gets only copies of boards, because it may change them."""

    game: ClassVar[Any]
    moves: ClassVar[range]
    display: ClassVar[Callable[[Any], object] | None]
    symmetries: ClassVar[list[Symmetry]] = []
    perfect_information = True

    def __init__(self, **options: Any) -> None:
        self.board, self.seat = copy_state(self.game.getInitBoard()), 0

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.board, twin.seat = self.board, self.seat
        return twin

    def canonical(self, seat: int) -> Any:
        return self.game.getCanonicalForm(copy_state(self.board), _PLAYERS[seat])

    def legal_moves(self) -> list[int]:
        valid = np.ravel(self.game.getValidMoves(self.canonical(self.seat), 1))
        if len(valid) != len(self.moves):
            raise ValueError(f"getValidMoves gave {len(valid)} flags, and getActionSize {len(self.moves)}")
        return valid.nonzero()[0].tolist()

    def apply(self, move: int) -> None:
        board, player = self.game.getNextState(copy_state(self.board), _PLAYERS[self.seat], move)
        if player not in _PLAYERS:
            raise ValueError(f"getNextState gave the player {player!r}, which is neither 1 nor -1")
        self.board, self.seat = copy_state(board), _PLAYERS.index(player)

    def outcome(self) -> list[float] | None:
        player = _PLAYERS[self.seat]
        if not (result := self._ended(copy_state(self.board), player)):
            return None
        # Some classes ignore `player` and name the winner. The canonical board then gives another result.
        if player == -1 and result != self._ended(self.canonical(1), 1):
            result = -self._ended(copy_state(self.board), 1) or result
        return [player * result, -player * result] if abs(result) == 1 else [0, 0]

    def observe(self, seat: int) -> np.ndarray:
        return _planes(_numbers(self.canonical(seat)))

    def describe(self, seat: int) -> dict[str, Any]:
        return {"board": _numbers(self.canonical(seat)).tolist(), "player": _PLAYERS[seat]}

    def __str__(self) -> str:
        board = copy_state(self.board)
        if display := type(self).display:
            with redirect_stdout(io.StringIO()) as printed:
                returned = display(board)
            return printed.getvalue().rstrip() or str(returned)
        # For an array, `stringRepresentation` is a key for a table, and most call the removed `tostring`.
        has_text = not isinstance(board, np.ndarray) and hasattr(self.game, "stringRepresentation")
        text = self.game.stringRepresentation(board) if has_text else None
        return text if isinstance(text, str) else str(board)

    def _ended(self, board: Any, player: int) -> float:
        result = self.game.getGameEnded(board, player)
        if result is None or np.ndim(result):
            raise ValueError(f"getGameEnded must give one number, which is 0 until the end, not {result!r}")
        return float(result)


class _SeededPosition(Position):
    """The position of a game that draws from the global random generators."""

    def __init__(self, rng: random.Random, **options: Any) -> None:
        with _global_generators(rng.getrandbits(32)):
            super().__init__()

    def apply(self, move: int, rng: random.Random) -> None:  # type: ignore[override]
        with _global_generators(rng.getrandbits(32)):
            super().apply(move)


def rules_of(kind: type, options: Mapping[str, Any], module: ModuleType) -> type[Position]:
    """Build the game with these options, and return the class of its positions."""
    defaults = declared_defaults(kind)
    literals = {
        key: python_value(value) for key, value in options.items() if not isinstance(defaults[key], str)
    }
    game = kind(**{**options, **literals})
    members = {trait: getattr(game, trait) for trait in _TRAITS if hasattr(game, trait)}
    members |= {"game": game, "moves": range(game.getActionSize()), "display": _display_of(game, module)}
    rules: type[Position] = type(kind.__name__, (Position,), members)
    with _global_generators(0):
        before = _generator_states()
        trial = list(_random_moves(rules))
        if _generator_states() != before:
            rules = type(kind.__name__, (_SeededPosition,), members)
        rules.symmetries = _symmetries(game, trial)
    return rules


def _numbers(board: Any) -> np.ndarray:
    """A board that is an object has `astype`, which alpha-zero-general's networks call."""
    if isinstance(board, np.ndarray):
        return board
    try:
        return np.asarray(board.astype(np.float32) if hasattr(board, "astype") else board, np.float32)
    except (TypeError, ValueError):
        raise ValueError(
            f"getCanonicalForm gave a {type(board).__name__}. Give an array, or an object with `astype`"
        ) from None


def _planes(board: np.ndarray) -> np.ndarray:
    """Lay a board out as `[planes, height, width]`, unless it is a vector."""
    if board.ndim == 3 and board.shape[0] == board.shape[1] != board.shape[2]:
        return np.moveaxis(board, 2, 0)
    return board.reshape(-1, *board.shape[-2:]) if board.ndim > 1 else board.ravel()


def _display_of(game: Any, module: ModuleType) -> Callable[[Any], object] | None:
    """Find `display(board)`, which may be a method, a function in the class, or one beside the class."""
    for display in (getattr(home, "display", None) for home in (game, type(game), module)):
        try:
            inspect.signature(display).bind(None)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            continue
        return display
    return None


@contextmanager
def _global_generators(seed: int) -> Iterator[None]:
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def _generator_states() -> object:
    _, key, *rest = np.random.get_state()
    return random.getstate(), bytes(key), rest  # type: ignore[arg-type]


def _random_moves(rules: type[Position]) -> Iterator[tuple[Position, int]]:
    """Yield positions from random games, each with the move that was played."""
    generator, position = random.Random(0), rules()
    for _ in range(_TRIAL_MOVES):
        if position.outcome() is not None or not (legal := position.legal_moves()):
            position = rules()
            continue
        yield position.copy(), (move := generator.choice(legal))
        position.apply(move)


def _symmetries(game: Any, trial: list[tuple[Position, int]]) -> list[Symmetry]:
    """Read the symmetries off a board and a policy whose entries are their own indices.

    alpha-zero-general never tests them, and trains despite wrong ones. So these are only left out.
    """
    if not trial or not hasattr(game, "getSymmetries"):
        return []
    board, moves = trial[0][0].canonical(0), np.arange(game.getActionSize())
    cells = np.arange(_numbers(board).size).reshape(_numbers(board).shape)
    try:
        # A board that is an object cannot be numbered, so only the count of its symmetries is known.
        numbered = cells.copy() if isinstance(board, np.ndarray) else board
        pairs = list(game.getSymmetries(numbered, moves.tolist()) or ())
        tables = {
            (*np.ravel(_numbers(new)).tolist(), *np.ravel(policy).tolist()): (
                np.asarray(_numbers(new), np.int64).reshape(cells.shape),
                np.asarray(policy, np.int64).reshape(moves.shape),
            )
            for new, policy in (pairs if len(pairs) > 1 else ())
        }
        tables.pop((*cells.ravel().tolist(), *moves.tolist()), None)
        kept = [table for table in tables.values() if all(_holds(*table, *step) for step in trial)]
        problem = len(kept) < len(tables) and f"{len(tables) - len(kept)} of them do not preserve the rules"
    except Exception as error:
        kept, problem = [], f"it raised {type(error).__name__}: {error}"
    if problem:
        message = f"{type(game).__name__}: training leaves out symmetries of getSymmetries, as {problem}"
        warnings.warn(message, SparringWarning, stacklevel=1)
    places = np.argsort(_planes(cells), axis=None)
    return [Symmetry(partial(np.take, indices=places[_planes(order)]), policy) for order, policy in kept]


def _holds(cells: np.ndarray, moves: np.ndarray, position: Position, move: int) -> bool:
    """Tell whether the transformed move, in the transformed position, gives the transformed result."""
    if any(sorted(table.ravel().tolist()) != list(range(table.size)) for table in (cells, moves)):
        return False
    original, transformed = position.copy(), position.copy()
    original.board, original.seat = position.canonical(position.seat), 0
    transformed.board, transformed.seat = np.ravel(original.board)[cells], 0
    if sorted(moves[transformed.legal_moves()].tolist()) != original.legal_moves():
        return False
    original.apply(move)
    transformed.apply(moves.tolist().index(move))
    return np.array_equal(np.ravel(original.board)[cells], transformed.board)
