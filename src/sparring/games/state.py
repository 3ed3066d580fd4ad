"""One game at a time, by the names of its moves: for people, positions files and users' programs."""

import copy
import re
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from sparring.errors import InputError
from sparring.games.adapters.spiel_labels import short_label
from sparring.games.interface import Game
from sparring.games.loading import GameSource, make_game
from sparring.games.spec import Spec, move_name

START = "-"
_ONLY = np.zeros(1, np.int64)


class State:
    """A turn-based game in progress: `State(game, "4453")` is Connect 4 after those four moves."""

    def __init__(self, game: GameSource, moves: str | Iterable[object] = (), seed: int = 0) -> None:
        game = make_game(game)
        if not game.spec.plain_moves:
            raise InputError(f"{game.label} is not played by taking turns at named moves")
        self.game = game
        self.batch = game.batch(1)
        self.memories: dict[object, object] = {}
        """Each recurrent agent's memory of this game."""
        self.history: list[tuple[int, int]] = []
        """The seat and the move's index, for each move so far."""
        self.board: str | None = None
        """The board that it began from, if it did not begin at the start of the game."""
        self.batch.reset(_ONLY, np.array([seed], np.uint64))
        for move in split_moves(game.spec, moves) if isinstance(moves, str) else moves:
            self.play(move)

    @classmethod
    def from_board(cls, game: GameSource, board: str, seed: int = 0) -> Self:
        """Set up a position from its board, written as the game's `parse` reads it."""
        state = cls(game, seed=seed)
        if not state.game.can_parse:
            raise InputError(f"{state.game.label} cannot read a board, as it has no `parse`. Give the moves")
        try:
            state.batch.parse(0, board)
        except (ValueError, InputError) as error:
            raise InputError(f"{board!r:.80} is not a position of {state.game.label}: {error}") from None
        state.board = board
        return state

    def copy(self) -> Self:
        """Return a state that goes on by itself. After the same moves, it has the same chance events."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), batch=self.game.batch(1), history=self.history.copy())
        twin.memories = {agent: copy.deepcopy(memory) for agent, memory in self.memories.items()}
        if self.game.spec.copyable:
            twin.batch.copy(_ONLY, self.batch, _ONLY, self.batch.states["rng"].copy())
            return twin
        if not self.game.reproducible:
            raise InputError(f"{self.game.label} cannot repeat a game from its seed, so it cannot be copied")
        twin.batch.reset(_ONLY, self.batch.seeds.copy())
        for _, move in self.history:
            twin._step(move)
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> Self:
        return self.copy()

    @property
    def observation(self) -> Any:
        """What the seat to move sees, in the form that `Agent.predict` takes."""
        seen = self.batch.observe(_ONLY, _ONLY + self.seat)
        return self.game.own_spaces(self.seat).observation(
            {name: rows[0] for name, rows in seen.items()}, self.mask
        )

    @property
    def mask(self) -> np.ndarray:
        """An array that says for each move of the game whether it is legal now."""
        width = self.game.spec.role_of(self.seat).mask_width
        return np.zeros(width, np.bool_) if self.over else self.batch.legal(_ONLY, self.batch.seat)[0, :width]

    @property
    def seat(self) -> int:
        """The seat that is to move."""
        return int(self.batch.seat[0])

    @property
    def over(self) -> bool:
        """This is true once the game has ended."""
        return bool(self.batch.over(0))

    @property
    def outcome(self) -> list[float] | None:
        """Each team's outcome, from −1 to 1. It is None until the game is over."""
        return self.batch.outcome[0].tolist() if self.over else None

    @property
    def legal_moves(self) -> list[str]:
        """These are the names of the moves that can be played now."""
        names = self.game.spec.move_names(self.seat)
        return [names[move] for move in np.flatnonzero(self.mask)]

    def play(self, move: object) -> None:
        """Play a move, given by its name. An illegal one raises `InputError`."""
        if self.over:
            raise InputError(f"'{move}' is played after the game is over")
        if (index := self.batch.move_written(0, str(move))) is None:
            index = self._named(move)
        self.history.append((self.seat, index))
        self._step(index)

    def _named(self, move: object) -> int:
        spec, name, labels = self.game.spec, move_name(move), self.batch.labels(0, self.seat)
        named = {move_name(label): known for known, label in labels.items()}
        name = named.get(name) or named.get(short_label(name), name)
        index = find_move(spec, self.seat, name)
        if index is None or spec.move_names(self.seat)[index] not in self.legal_moves:
            legal = " ".join(labels.get(known, known) for known in self.legal_moves)
            raise InputError(f"'{move}' is not a legal move. Legal: {legal}")
        return index

    def _step(self, move: int) -> None:
        self.batch.step(_ONLY, np.full((1, len(self.game.spec.seats), 1), move, np.float32))

    def __str__(self) -> str:
        return self.batch.text(0)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))


def read_position(game: Game, text: str) -> State:
    """Read the moves so far. Text that is no legal list of moves is read as a board, if the game can."""
    try:
        return State(game, text.strip() or START)
    except InputError as error:
        if not game.spec.plain_moves:
            raise
        problem = InputError(f"in {text!r:.80}, {error}")
    try:
        if game.can_parse:
            return State.from_board(game, text)
    except InputError:
        if not _begins_with_a_move(game, text):
            raise
    raise problem


def _begins_with_a_move(game: Game, text: str) -> bool:
    try:
        return "/" not in text and bool(State(game, split_moves(game.spec, text)[:1]).history)
    except InputError:
        return False


def write_moves(state: State) -> str:
    """Give the moves so far as `State` reads them, after any board that they began from."""
    spec = state.game.spec
    moves = ("" if has_short_moves(spec) else ",").join(
        spec.move_names(seat)[move] for seat, move in state.history
    )
    return f"{state.board} {moves}".rstrip() if state.board else moves or START


def find_move(spec: Spec, seat: int, name: str) -> int | None:
    """Return the index of the move with that name, in any letter case."""
    names = spec.move_names(seat)
    if name in names:
        return names.index(name)
    return next((index for index, known in enumerate(names) if known.lower() == name.lower()), None)


def split_moves(spec: Spec, text: str) -> list[str]:
    """Split moves that are joined by commas, or run together if each is one character. `-` is no moves."""
    if text == START:
        return []
    return re.findall(r"[^,\s]" if has_short_moves(spec) else r"[^,\s]+", text)


def has_short_moves(spec: Spec) -> bool:
    return all(
        len(name) == 1 for role in spec.roles.values() for head in role.heads.values() for name in head.names
    )
