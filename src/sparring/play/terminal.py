"""One game between a person and an agent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparring.agents.human import HumanAgent, view
from sparring.agents.interface import Agent, Decision, Turn
from sparring.errors import GameError, InputError
from sparring.games.interface import Batch
from sparring.play.table import Table

_ONLY = np.zeros(1, np.int64)
Result = Literal["win", "draw", "loss", "quit"]


@dataclass(frozen=True)
class Played:
    result: Result
    """For the person."""
    seat: int
    seed: int
    steps: int
    moves: list[str]
    """Empty unless the game has plain moves and hides nothing."""
    forfeit: str | None
    """Why the agent forfeited, if it did."""


def play_against(
    agent: Agent, seat: int, seed: int, read: Callable[[str], str], show: Callable[[str], None]
) -> Played:
    """The person takes `seat`, and the agent all the others."""
    game, seats = agent.game, len(agent.game.spec.seats)
    if not 0 <= seat < seats:
        raise InputError(f"--seat {seat}: {game.name} has seats 0 to {seats - 1}")
    commentary = _Commentary(agent, seat, show)
    show(f"{game.label}: you have seat {seat}, against {agent.name}. Type 'quit' to stop.")
    with Table(game, [agent, HumanAgent(game, read, show)], 1, commentary) as table:
        table.start(_ONLY, np.array([seed], np.uint64), (np.arange(seats) == seat).astype(np.int64))
        commentary.mover = int(table.batch.seat[0])
        while table.playing[0]:
            table.advance()
    if lost := table.batch.why_lost(0):
        raise GameError(lost)
    forfeit = table.forfeits.get(0)
    result: Result
    if forfeit is None:
        show(f"\n{view(game, Turn(table.batch, _ONLY, _ONLY + seat, _ONLY), 0)}")
        result = _result(table.batch.outcome[0].tolist(), game.spec.seats[seat].team)
    elif forfeit.seat == seat:
        result, forfeit = "quit", None
    else:
        result = "loss" if game.spec.team_of[forfeit.seat] == game.spec.team_of[seat] else "win"
    return Played(
        result, seat, seed, int(table.batch.steps[0]), commentary.moves, forfeit.reason if forfeit else None
    )


def _result(outcome: list[float], team: int) -> Result:
    best_rival = max(outcome[:team] + outcome[team + 1 :], default=0)
    return "win" if outcome[team] > best_rival else "draw" if outcome[team] == best_rival else "loss"


class _Commentary:
    """Announces the agent's moves, where they are no secret."""

    def __init__(self, agent: Agent, seat: int, show: Callable[[str], None]) -> None:
        self.moves: list[str] = []
        self._agent, self._seat, self._show = agent, seat, show
        self.mover = 0

    def decided(self, turn: Turn, decision: Decision) -> None:
        """Moves are announced once they are made."""

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        if len(slots) and batch.spec.plain_moves and batch.spec.perfect_information:
            self.moves.append(batch.spec.move_names(self.mover)[int(actions[0, self.mover, 0])])
            if self.mover != self._seat:
                which = f" in seat {self.mover}" if len(batch.spec.seats) > 2 else ""
                self._show(f"{self._agent.name}{which} plays {self.moves[-1]}")
            self.mover = int(batch.seat[0])
