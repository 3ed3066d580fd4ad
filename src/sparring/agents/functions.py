"""A plain Python function as an agent. It runs in this process, with no clock."""

import hashlib
import inspect
import marshal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from sparring.agents.bots.protocol import Messages, seed_for_bot
from sparring.agents.interface import Agent, Decision, Turn
from sparring.agents.moves import IllegalMove, read_move
from sparring.errors import InputError, SparringError
from sparring.games.blame import explain
from sparring.games.interface import Game


def takes_turns(function: Callable[..., Any]) -> bool:
    """Tell whether a function is written as a bot's `act(turn)` is."""
    return _parameters(function) == ["turn"]


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__).strip("<>")


class FunctionAgent(Agent):
    """The function takes `turn`, as a bot's `act` does, or else `observation` and perhaps `mask`."""

    def __init__(self, function: Callable[..., Any], game: Game) -> None:
        self.game, self.name, self._function = game, name_of(function), function
        self._takes_turns, self._count = takes_turns(function), len(_parameters(function))
        if self._count not in (1, 2):
            raise InputError(f"{self.name} should take (observation), (observation, mask) or (turn)")
        self._spaces = [game.own_spaces(seat) for seat in range(len(game.spec.seats))]
        self._messages = Messages(game)
        self._hello = from_json(self._messages.hello(0, 0, None))

    @property
    def fingerprint(self) -> str:
        code = getattr(self._function, "__code__", None)
        body = marshal.dumps(code.replace(co_filename="", co_firstlineno=1), 2) if code else b""
        return f"{self.name} {hashlib.sha256(body).hexdigest()}"

    def remember(self, slots: int) -> np.ndarray:
        """Count each seat's turns."""
        return np.zeros((slots, len(self.game.spec.seats)), np.int64)

    def forget(self, memory: np.ndarray, slots: np.ndarray) -> None:
        memory[slots] = 0

    def act(self, turn: Turn, memory: np.ndarray) -> tuple[Decision, Any]:
        actions, forfeits = np.zeros((len(turn), self.game.spec.action_width), np.float32), {}
        for row in range(len(turn)):
            try:
                action = (
                    self._as_bot(turn.rows(slice(row, row + 1)), memory)
                    if self._takes_turns
                    else self._ask(turn, row)
                )
                actions[row, : len(action)] = action
            except IllegalMove as error:
                forfeits[row] = f"illegal move: {error}"
        memory[turn.slots, turn.seats] += 1
        return Decision(actions, forfeits), memory

    def _as_bot(self, turn: Turn, turns: np.ndarray) -> list[float]:
        seed, earlier = seed_for_bot(turn.serial(0)), turns[turn.slots, turn.seats].item()
        line, legal = self._messages.act(0, turn, seed, arrays=True, turns=earlier)
        move, spec = self._call(from_json(line) | {"game": self._hello}), self.game.spec
        move = move.tolist() if hasattr(move, "tolist") else move
        return read_move(move, spec.role_of(turn.seats.item()), legal, spec.action_width)

    def _ask(self, turn: Turn, row: int) -> list[float]:
        spaces = self._spaces[turn.seats.item(row)]
        mask = turn.masks[row, : spaces.role.mask_width].copy()
        observation = spaces.observation(
            {name: seen[row].copy() for name, seen in turn.observations.items()}, mask
        )
        action = self._call(*(observation, mask)[: self._count])
        try:
            return spaces.row(action)
        except (LookupError, TypeError, ValueError):
            raise IllegalMove(f"{action!r:.60} is not an action of this game") from None

    def _call(self, *arguments: Any) -> Any:
        try:
            return self._function(*arguments)
        except Exception as error:
            homes = [Path(code.co_filename)] if (code := getattr(self._function, "__code__", None)) else []
            raise SparringError(f"{self.name} failed: {explain(error, homes)}") from error


def _parameters(function: Callable[..., Any]) -> list[str]:
    """List the parameters that need a value, and `mask` even if it has a default."""
    try:
        listed = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ["observation"]
    positional = [one for one in listed if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    return [one.name for one in positional if one.default is one.empty or one.name == "mask"]
