"""The two agents that need no search and no network."""

from typing import Any

from sparring.agents.interface import Agent, Decision, Turn
from sparring.errors import InputError
from sparring.games.actions import random_actions
from sparring.games.interface import Game


class RandomAgent(Agent):
    trusted = True
    name = "random"

    def __init__(self, game: Game) -> None:
        self.game = game

    def act(self, turn: Turn, memory: Any) -> tuple[Decision, Any]:
        return Decision(random_actions(self.game.spec, turn.seats, turn.masks, turn.seeds)), memory


class ScriptedAgent(Agent):
    name = "scripted"

    def __init__(self, game: Game) -> None:
        if not game.has_baseline:
            raise InputError(f"{game.name} has no scripted agent: its file defines no `scripted`")
        self.game = game
        self.trusted = not game.sources

    def act(self, turn: Turn, memory: Any) -> tuple[Decision, Any]:
        return Decision(turn.baseline()), memory
