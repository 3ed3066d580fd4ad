"""From an AGENT argument to an agent."""

from os import PathLike

from sparring.agents.interface import Agent
from sparring.agents.simple import RandomAgent, ScriptedAgent
from sparring.errors import InputError, unknown
from sparring.games.interface import Game
from sparring.games.loading import make_game


def load_agent(agent: str | PathLike[str] | Agent, game: str | PathLike[str] | Game | None = None) -> Agent:
    if isinstance(agent, Agent):
        return agent
    text = str(agent)
    simple = {"random": RandomAgent, "scripted": ScriptedAgent}
    if text not in simple:
        raise unknown("agent", text, simple)
    if game is None:
        raise InputError(f"'{text}' can play many games, so name one with --game")
    return simple[text](make_game(game))
