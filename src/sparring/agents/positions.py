"""Read a file of positions, and score an agent against their solutions."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from sparring.agents.human import move_named
from sparring.agents.interface import Agent, Decision, Turn
from sparring.agents.loading import AgentArgument, GameArgument, load_agent
from sparring.agents.moves import IllegalMove
from sparring.agents.slow import SlowAgent
from sparring.errors import InputError
from sparring.formats.paths import user_path
from sparring.formats.positions import PositionLine, read_positions
from sparring.formats.readable import Readable
from sparring.games.interface import Batch, Game
from sparring.games.spec import move_name
from sparring.games.state import START, State, find_move, has_short_moves, split_moves

POSITIONS_AT_ONCE = 1024
# Values are discounted, so a distant win is well short of 1.
DRAWN_BELOW = 0.05
RESULTS = {"0": -1, "1": 0, "2": 1}


@dataclass(frozen=True)
class Accuracy(Readable):
    """How an agent did on solved positions."""

    positions: int
    """How many there were."""
    move_accuracy: float
    """The share in which it chose a best move."""
    result_accuracy: float | None
    """The share in which it predicted the right result, if it gives values."""


def evaluate(
    agent: AgentArgument,
    positions: str | os.PathLike[str] | None = None,
    sims: int | None = None,
    game: GameArgument = None,
    *,
    encoding: str | None = None,
) -> Accuracy:
    """Measure the agent's accuracy on solved positions. The default positions come with its game.

    encoding: the file's encoding. By default it is detected.
    """
    player = load_agent(agent, game, sims)
    path = user_path(positions) if positions else bundled_positions(player.game)
    if path is None:
        raise InputError(f"no solved positions come with {player.game.label}. Give a file with --positions")
    return SolvedPositions(player.game, path, encoding).accuracy(player)


def bundled_positions(game: Game) -> Path | None:
    if game.sources or game.label != "connect4:width=7,height=6,k=4":
        return None
    return Path(str(files("sparring.games") / "data" / "connect4-positions.txt"))


def require_fixed_by_moves(game: Game) -> None:
    if not game.spec.uniform_moves:
        raise InputError(f"{game.label} has no positions to list: its seats do not take turns at like moves")
    if not game.spec.deterministic:
        raise InputError(f"{game.label} has chance, so a list of moves does not fix a position")


def require_askable(agent: Agent) -> None:
    if isinstance(agent, SlowAgent):
        raise InputError(f"{agent.name} is an outside program; try it with `sparring check` or `match`")
    if agent.recurrent:
        raise InputError(f"{agent.name} remembers its earlier turns, so a position alone is not enough")


def in_parts(batch: Batch, count: int) -> Iterator[tuple[Batch, Turn]]:
    """Yield the first `count` slots in a batch of limited size, which is filled anew for each turn."""
    if count == batch.size <= POSITIONS_AT_ONCE:
        yield batch, Turn.of(batch, np.arange(count))
        return
    part = batch.game.batch(min(count, POSITIONS_AT_ONCE))
    for start in range(0, count, part.size):
        rows = np.arange(start, min(start + part.size, count))
        part.copy(rows - start, batch, rows, batch.seeds[rows])
        yield part, Turn.of(part, rows - start)


def _has_labels(game: Game) -> bool:
    batch = State(game).batch
    return bool(batch.labels(0, int(batch.seat[0])))


class Positions:
    """A file's positions, each replayed in the slot of its row."""

    def __init__(self, game: Game, path: Path, encoding: str | None = None) -> None:
        spec = game.spec
        require_fixed_by_moves(game)
        self._game, self._path = game, path
        self.lines = read_positions(path, self._holds_a_move, not has_short_moves(spec), encoding)
        self._known = {name: index for index, name in enumerate(spec.move_names())}
        self._labelled = _has_labels(game)
        self.batch = self._play([self._moves(line, line.moves) for line in self.lines])

    def ask(self, agent: Agent) -> Decision:
        require_askable(agent)
        # Each part gets a fresh memory, so that no position gains from another's search.
        parts = in_parts(self.batch, self.batch.size)
        decisions = [agent.act(turn, agent.remember(part.size))[0] for part, turn in parts]
        joined = {
            name: np.concatenate([getattr(decision, name) for decision in decisions])
            for name in ("actions", "values", "policies")
            if getattr(decisions[0], name) is not None
        }
        return Decision(joined["actions"], values=joined.get("values"), policies=joined.get("policies"))

    def _error(self, line: PositionLine, problem: str) -> InputError:
        return InputError(f"{self._path}: line {line.number}: {problem}")

    def _holds_a_move(self, text: str) -> bool:
        spec = self._game.spec
        known = [find_move(spec, 0, name) is not None for name in split_moves(spec, text)]
        return 2 * sum(known) >= len(known)

    def _moves(self, line: PositionLine, text: str) -> list[int | str]:
        """Parse moves to indices. A possible label stays text, as its meaning depends on the position."""
        moves: list[int | str] = []
        for name in split_moves(self._game.spec, text):
            move = self._known[name] if name in self._known else find_move(self._game.spec, 0, name)
            if move is None and not self._labelled:
                names = self._game.spec.move_names()
                known = f"Moves are {names[0]} to {names[-1]}, or {START} for none"
                raise self._error(line, f"{name!r:.40} in {text!r:.80} is not a move. {known}")
            moves.append(name if move is None else move)
        return moves

    def _index(self, batch: Batch, row: int, move: int | str) -> int:
        if isinstance(move, int):
            return move
        labels = {name: move_name(label) for name, label in batch.labels(row, int(batch.seat[row])).items()}
        try:
            return self._known[move_named(move, labels)]
        except IllegalMove as error:
            raise self._error(self.lines[row], f"after {batch.steps[row]} moves, {error}") from None

    def _play(self, histories: list[list[int | str]]) -> Batch:
        batch, slots = self._game.batch(len(histories)), np.arange(len(histories))
        batch.reset(slots, slots.astype(np.uint64))
        lengths, faults = np.array([len(history) for history in histories]), {}
        while len(slots := slots[lengths[slots] > batch.steps[slots]]):
            step = int(batch.steps[slots[0]])
            moves = np.array([self._index(batch, slot, histories[slot][step]) for slot in slots.tolist()])
            legal = batch.legal(slots, batch.seat[slots])[np.arange(len(slots)), moves]
            for slot, move in zip(slots[~legal].tolist(), moves[~legal].tolist(), strict=True):
                faults[slot] = f"move {step + 1} ({self._game.spec.move_names()[move]}) is illegal"
            slots = slots[legal]
            batch.branch(slots, slots, moves[legal])
            faults |= dict.fromkeys(slots[batch.over(slots)].tolist(), f"the game is over at move {step + 1}")
            slots = slots[~batch.over(slots)]
        if faults:
            line = self.lines[min(faults)]
            raise self._error(line, f"in {line.moves!r:.80}, {faults[min(faults)]}")
        return batch


class SolvedPositions(Positions):
    def __init__(self, game: Game, path: Path, encoding: str | None = None) -> None:
        super().__init__(game, path, encoding)
        self.best = np.zeros((len(self.lines), game.spec.mask_width), np.bool_)
        self.results = np.zeros(len(self.lines))
        for row, line in enumerate(self.lines):
            result = line.result.removesuffix(".0")
            if result not in RESULTS:
                raise self._error(
                    line, "expected the moves, the best moves, and 0, 1 or 2 for a loss, draw or win"
                )
            self.best[row, [self._index(self.batch, row, move) for move in self._moves(line, line.best)]] = (
                True
            )
            self.results[row] = RESULTS[result]
        rows = np.arange(len(self.lines))
        illegal = (self.best & ~self.batch.legal(rows, self.batch.seat)).any(axis=1)
        if illegal.any():
            raise self._error(self.lines[illegal.argmax()], "one of its best moves is illegal")

    def accuracy(self, agent: Agent) -> Accuracy:
        decision = self.ask(agent)
        right = self.best[np.arange(len(self.lines)), decision.actions[:, 0].astype(int)]
        if decision.values is None:
            return Accuracy(len(self.lines), float(right.mean()), None)
        predicted = np.sign(decision.values) * (np.abs(decision.values) >= DRAWN_BELOW)
        return Accuracy(len(self.lines), float(right.mean()), float((predicted == self.results).mean()))
