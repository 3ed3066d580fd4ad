"""Openings from a file, in place of random ones."""

import warnings
from pathlib import Path

import numpy as np

from sparring.agents.positions import Positions, require_fixed_by_moves
from sparring.arena.execution.openings import Opening
from sparring.errors import InputError, SparringWarning
from sparring.formats.books import read_chess_book
from sparring.games.adapters.spiel_chess import checked_fen, require_chess
from sparring.games.fingerprints import file_digest
from sparring.games.interface import Game
from sparring.games.seeds import derive
from sparring.games.state import State, split_moves

# A book of up to this many lines is checked whole before any game.
CHECKED_AT_ONCE = 1000


class Book:
    """Every pairing plays the same lines in the same order, which is shuffled unless `seed` is None."""

    def __init__(self, game: Game, path: Path, seed: int | None, most_moves: int | None) -> None:
        require_fixed_by_moves(game)
        self._game, self._path, self._most_moves = game, path, most_moves
        if chess := read_chess_book(path):
            require_chess(game, f"{path}: a book in EPD or PGN")
        self._chess, self._positions = chess, [] if chess else Positions(game, path).lines
        self.digest = file_digest(path).hex()
        size = len(chess or self._positions)
        self._order = np.arange(size) if seed is None else np.random.default_rng(seed).permutation(size)
        self._has_warned = False
        self._played: dict[int, tuple[np.ndarray, str]] = {}
        for index in range(size if size <= CHECKED_AT_ONCE else 0):
            self._line(index)

    def opening(self, number: int, pairing: int) -> Opening:
        if number >= (size := len(self._order)) and not self._has_warned:
            self._has_warned = True
            message = f"{self._path} has only {size:,} opening{'s' * (size > 1)}, so they come round again"
            warnings.warn(message, SparringWarning, stacklevel=1)
        actions, board = self._line(self._order.item(number % size))
        return Opening(derive(pairing, number).item(), actions, True, board)

    def _line(self, index: int) -> tuple[np.ndarray, str]:
        if index not in self._played:
            try:
                self._played[index] = self._play(index)
            except (InputError, ValueError) as error:
                line = self._chess.line_number(index) if self._chess else self._positions[index].number
                raise InputError(f"{self._path}: line {line}: {error}") from None
        return self._played[index]

    def _play(self, index: int) -> tuple[np.ndarray, str]:
        spec = self._game.spec
        board, moves = (
            self._chess[index] if self._chess else ("", split_moves(spec, self._positions[index].moves))
        )
        state = State.from_board(self._game, board) if board else State(self._game)
        for move in moves[: self._most_moves]:
            state.play(move)
        if state.over:
            raise InputError(
                "the game is already over" + ". Cut the lines short with --opening-moves" * bool(moves)
            )
        actions = np.zeros((len(state.history), len(spec.seats), 1), np.float32)
        for step, (seat, played) in enumerate(state.history):
            actions[step, seat] = played
        return actions, board and checked_fen(board)
