"""From an AGENT argument to an agent."""

import os
from pathlib import Path
from typing import Any

from sparring.agents.bots.agent import load_bot
from sparring.agents.bots.description import is_bot
from sparring.agents.interface import Agent
from sparring.agents.simple import RandomAgent, ScriptedAgent
from sparring.errors import InputError, unknown
from sparring.formats.settings import split_options, validate
from sparring.games.interface import Game
from sparring.games.loading import make_game
from sparring.search.settings import SearchSettings
from sparring.store.runs import CARD_FILE, is_run, read_run

AgentArgument = str | os.PathLike[str] | Agent
NAMED = ("random", "scripted", "mcts")
ROLLOUT_SEARCH = {"sims": 1000, "cpuct": 3.0, "first_play_urgency": 0.0}


def load_agent(
    agent: AgentArgument,
    game: str | os.PathLike[str] | Game | None = None,
    sims: int | None = None,
) -> Agent:
    """`random`, `scripted`, `mcts:sims=N`, a saved agent, a run (`RUN`, `RUN@best`, `RUN@NAME`) or a bot.

    A saved agent takes search settings as `mcts` does: `RUN:sims=50`. It knows a built-in game, and a run
    knows its own; all other agents need `game`. `sims` sets the simulations of an agent that searches.
    """
    rules = None if game is None else make_game(game)
    if isinstance(agent, Agent):
        if rules and rules.label != agent.game.label:
            raise InputError(f"{agent.name} plays {agent.game.label}, not {rules.label}")
        return agent if sims is None else agent.with_sims(sims)
    text = os.fspath(agent)
    # Unlike `Path`, `os.path` takes a command line that is too long to be a path.
    in_run = ":" not in text.rpartition("@")[2] and os.path.isdir(text.rpartition("@")[0])  # noqa: PTH112
    whole = in_run or os.path.isdir(text) or is_bot(text)  # noqa: PTH112
    name, search = (text, {}) if whole else split_options(text)
    changes: dict[str, Any] = search if sims is None else {**search, "sims": sims}
    if name.lower() not in NAMED and not is_bot(text):
        return _saved(text, name, rules, changes)
    if rules is None:
        raise InputError(f"'{text}' can play many games, so name one with --game")
    if name.lower() == "mcts":
        return _rollouts(text, rules, changes)
    if changes:
        raise InputError(f"'{name}' does not search, so it takes no '{next(iter(changes))}'")
    if is_bot(text):
        return load_bot(text, rules)
    return RandomAgent(rules) if name.lower() == "random" else ScriptedAgent(rules)


def _rollouts(text: str, game: Game, changes: dict[str, Any]) -> Agent:
    from sparring.agents.searching import rollout_agent  # Search kernels are slow to import.

    settings = validate(SearchSettings, ROLLOUT_SEARCH | changes, text, "option")
    if not settings.sims:
        raise InputError(f"{text}: rollouts need at least 1 simulation")
    others = "".join(f",{key}={value}" for key, value in changes.items() if key != "sims")
    return rollout_agent(f"mcts:sims={settings.sims}{others}", game, settings)


def _saved(text: str, place: str, game: Game | None, changes: dict[str, Any]) -> Agent:
    directory, run = find_saved(place)
    if game is None and run and not (info := read_run(run)).game.built_in:
        game = make_game(info.own_game(run))

    from sparring.agents.saved import load_saved  # So is torch.

    return load_saved(directory, text.rstrip(os.sep), game, changes)


def find_saved(place: str) -> tuple[Path, Path | None]:
    """A saved agent's directory, and the run that it was picked from, if `place` names one."""
    directory, which = Path(place).expanduser(), "latest"
    if not directory.exists() and "@" in place:
        run, _, which = place.rpartition("@")
        directory = Path(run).expanduser()
        if directory.exists() and not is_run(directory):
            raise InputError(f"{directory} is not a run, so it has no '@{which}'")
    if not directory.exists():
        if os.sep in place:
            raise InputError(f"{directory}: no such agent or run")
        raise unknown("agent", place, NAMED)
    if is_run(directory):
        from sparring.agents.snapshots import find_snapshot  # And SciPy.

        read_run(directory)  # A run from a newer version is refused here.
        return find_snapshot(directory, which), directory
    if not (directory / CARD_FILE).exists():
        raise InputError(f"{directory} is not an agent: it has no {CARD_FILE}, and is not a run")
    return directory, None
