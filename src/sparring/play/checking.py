"""Try an agent out against random play, and explain what goes wrong."""

import ast
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparring.agents.bots.agent import load_bot
from sparring.agents.bots.description import BotLimits, is_bot
from sparring.agents.bots.sources import absolute
from sparring.agents.interface import Agent
from sparring.agents.loading import load_agent
from sparring.agents.simple import RandomAgent
from sparring.errors import InputError
from sparring.formats.text import MEGABYTE, read_text
from sparring.games.adapters.arguments import parse
from sparring.games.checking import check_game
from sparring.games.loading import BUILT_IN, make_game
from sparring.games.seeds import derive
from sparring.play.table import Table

_ADVICE = {
    "start-up": 'It must load, then answer the "hello" message with {"id": ID, "ready": true} and flush.',
    "timeout": 'Each "act" needs one line {"id": ID, "move": MOVE} with the same id, flushed, and in time.',
    "illegal move": 'A move is one of the names in "legal", not its index.',
    "output": "Print less while playing.",
}


@dataclass(frozen=True)
class Report:
    subject: str
    problems: list[str]
    games: int = 0
    """How many an agent played out."""
    log: str = ""
    """What a bot printed in its last game."""
    loaded: bool = True

    @property
    def ok(self) -> bool:
        return not self.problems


def check(subject: str, game: str | None, limits: BotLimits, games: int, seed: int = 0) -> Report:
    """`subject` is an agent if there is a `game`, or if it cannot be a game."""
    adapted = parse(subject) if game is None else None
    named = subject.partition(".py:")[0] + ".py" if ".py:" in subject else subject
    file = absolute(str(adapted.file) if adapted and adapted.file else named, Path.cwd())
    is_game = game is None and (adapted is not None or _names_a_game(subject, file))
    if game is None and not is_game and is_bot(subject):
        raise InputError(f"{subject} looks like a bot. Add --game GAME to try it out")
    rules = make_game(game) if game else None
    try:
        if is_game:
            rules = make_game(subject)
            return Report(rules.label, check_game(rules))
        agent = load_bot(subject, rules, limits) if rules and is_bot(subject) else load_agent(subject, rules)
    except InputError as error:
        if subject.startswith(("cmd:", "docker:")) or not file.exists():
            raise
        return Report(subject, [str(error)], loaded=False)
    return check_agent(agent, games, seed)


def check_agent(agent: Agent, games: int, seed: int = 0) -> Report:
    """Plays at least `games`, and at least one in each seat. Stops at the first forfeit."""
    game, only = agent.game, np.zeros(1, np.int64)
    seats, log = len(game.spec.seats), ""
    with Table(game, [RandomAgent(game), agent], 1) as table:
        for number in range(max(games, seats)):
            seat = number % seats
            table.start(only, derive(seed, number), (np.arange(seats) == seat).astype(np.int64))
            while table.playing[0]:
                table.advance()
            log = table.logs.get(0, {}).get(seat, "")
            if forfeit := table.forfeits.get(0):
                place = f"game {number + 1}, seat {seat}, after {table.batch.steps[0]} steps"
                advice = (
                    _ADVICE.get(forfeit.reason.partition(":")[0], "") if _needs_advice(forfeit.reason) else ""
                )
                return Report(agent.name, [f"{forfeit.reason} ({place}). {advice}".strip()], number, log)
    return Report(agent.name, [], max(games, seats), log)


def _needs_advice(reason: str) -> bool:
    """An exception speaks for itself."""
    return "Error" not in reason


def _names_a_game(subject: str, file: Path) -> bool:
    if subject.startswith(("cmd:", "docker:")) or file.suffix == ".zip":
        return False
    if file.suffix == ".py":
        return not _looks_like_a_bot(file)
    name = subject.partition(":")[0]
    is_agent = name in ("random", "scripted", "mcts") or Path(subject.partition("@")[0]).is_dir()
    return name.lower() in BUILT_IN or not is_agent


def _looks_like_a_bot(file: Path) -> bool:
    """Judged without running it: a bot that speaks the protocol would wait for input."""
    try:
        nodes = list(ast.walk(ast.parse(read_text(file, 16 * MEGABYTE))))
    except (SyntaxError, InputError):
        return False
    names = {getattr(node, key, None) for node in nodes for key in ("name", "attr", "id")}
    functions = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    return ("act" in functions or bool(names & {"stdin", "input"})) and "observe" not in functions
