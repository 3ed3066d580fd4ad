"""Try an agent out against random play, and explain what goes wrong."""

import ast
import math
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sparring.agents.amqp.address import is_address
from sparring.agents.amqp.roles import role_named
from sparring.agents.bots.agent import load_bot
from sparring.agents.bots.description import PREFIXES, BotLimits, is_bot
from sparring.agents.bots.scripts import is_connectx_agent
from sparring.agents.bots.sources import absolute
from sparring.agents.interface import Agent
from sparring.agents.loading import load_agent, refuse_other_urls
from sparring.agents.simple import RandomAgent
from sparring.errors import InputError, unknown
from sparring.formats.imports import parsed
from sparring.games.adapters.arguments import parse
from sparring.games.checking import examine
from sparring.games.interface import Game
from sparring.games.loading import BUILT_IN, make_game
from sparring.games.seeds import derive
from sparring.play.table import Table
from sparring.processes.launch import NoIsolation

_ADVICE = {
    "start-up": 'It must load, then answer the "hello" message with {"id": ID, "ready": true} and flush.',
    "timeout": 'Each "act" needs one line {"id": ID, "move": MOVE} with the same id, flushed, and in time.',
    "illegal move": 'A move is one of the names in "legal", not its index.',
    "output": "Print less while playing.",
}
_FUNCTION_ADVICE = {
    "start-up": "The code at the top of the file must finish in that time. Load or compute less there.",
    "timeout": "act(turn) must return in that time. Do less in each call, or watch time.monotonic() and "
    "return the best move so far.",
    "illegal move": 'act(turn) must return one of the names in turn["legal"], not its index.',
    "output": _ADVICE["output"],
}
_AMQP_ADVICE = {
    "start-up": "It must consume its queue, and send PELICAN_READY or PANTHER_READY to rpc_queue_ready.",
    "timeout": "Each request needs a reply to its reply_to, with the same correlation_id, and in time.",
    "illegal move": "A reply is the bare action, with no quotes.",
    "output": _ADVICE["output"],
}


@dataclass(frozen=True)
class AgentReport:
    subject: str
    problems: list[str]
    games: int = 0
    """How many games an agent played to the end."""
    log: str = ""
    """What a bot printed in its last game."""
    loaded: bool = True
    cautions: list[str] = field(default_factory=list)
    """What the author of a game should know, though it does not fail the check."""
    notes: Sequence[str] = ()
    """What an adapter found out about its game, such as the teams."""

    @property
    def ok(self) -> bool:
        return not self.problems


def check(
    subject: str,
    game: str | None,
    limits: BotLimits,
    games: int,
    seed: int = 0,
    role: str | None = None,
    fault: Path | None = None,
) -> AgentReport:
    """Check a game or an agent. `subject` is an agent if `game` is given, or if it cannot be a game.

    `role` limits an agent to that role. `fault` is the record of a game's failure, to be played again.
    """
    if is_address(subject):
        agent: Agent = load_bot(subject, make_game(game or "hunt"), limits)
        return check_agent(agent, games, seed, _seats(agent, role))
    if game:
        refuse_other_urls(subject)
    adapted = parse(subject) if game is None else None
    named = subject.partition(".py:")[0] + ".py" if ".py:" in subject else subject
    file = absolute(str(adapted.file) if adapted and adapted.file else named, Path.cwd())
    is_game = game is None and (adapted is not None or _names_a_game(subject, file))
    if game is None and not is_game and is_bot(subject):
        raise InputError(f"{subject} looks like a bot. Add --game GAME to try it out")
    if fault and not is_game:
        raise InputError("--fault is for checking a game, not an agent")
    rules = make_game(game) if game else None
    try:
        if is_game:
            return _game_report(make_game(subject), fault)
        agent = load_bot(subject, rules, limits) if rules and is_bot(subject) else load_agent(subject, rules)
    except InputError as error:
        if isinstance(error, NoIsolation) or subject.startswith(PREFIXES) or not file.exists():
            raise
        return AgentReport(subject, [str(error)], loaded=False)
    return check_agent(agent, games, seed, _seats(agent, role))


def _game_report(game: Game, fault: Path | None) -> AgentReport:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Numba cannot compile")  # The report says it.
        findings = examine(game, fault=fault)
    slow = "Numba cannot compile it, so it runs hundreds of times more slowly."
    cautions = [f"{slow} {rejection}"] if (rejection := getattr(game, "rejection", None)) else []
    notes = getattr(game, "notes", ())
    return AgentReport(game.label, findings.problems, cautions=cautions + findings.cautions, notes=notes)


def _seats(agent: Agent, role: str | None) -> list[int] | None:
    spec, given = agent.game.spec, role or getattr(agent, "role", "")
    if not given:
        return None
    name = given if given in spec.roles else role_named(given)
    if name not in spec.roles:
        raise unknown("role", name, spec.roles)
    return [number for number, seat in enumerate(spec.seats) if seat.role == name]


def check_agent(
    agent: Agent, games: int, seed: int = 0, seats: Sequence[int] | None = None, seconds: float = math.inf
) -> AgentReport:
    """Play against random moves, and stop at the first forfeit.

    The agent plays at least `games` games, and at least one in each of `seats` (by default, all). After
    `seconds` the check also stops, and passes an agent that has answered at least once with no fault.
    """
    game, only = agent.game, np.zeros(1, np.int64)
    everyone = np.arange(len(game.spec.seats))
    tried, log, deadline = list(seats or everyone.tolist()), "", time.monotonic() + seconds
    total, number, has_answered = max(games, len(tried)), 0, False
    with Table(game, [RandomAgent(game), agent], 1) as table:
        while number < total:
            seat = tried[number % len(tried)]
            table.start(only, derive(seed, number), (everyone == seat).astype(np.int64))
            while table.playing[0]:
                if has_answered and time.monotonic() > deadline:
                    return AgentReport(agent.name, [], number, log)
                was_asked, steps = bool(table.batch.active[0, seat]), table.batch.steps.item(0)
                table.advance()
                has_answered |= was_asked and table.batch.steps.item(0) > steps
            log = table.logs.get(0, {}).get(seat, "")
            if forfeit := table.forfeits.get(0):
                place = f"game {number + 1}, seat {seat}, after {table.batch.steps[0]} steps"
                advice = _advice(agent, forfeit.reason)
                return AgentReport(agent.name, [f"{forfeit.reason} ({place}). {advice}".strip()], number, log)
            number += not table.batch.why_lost(0)
    return AgentReport(agent.name, [], total, log)


def _advice(agent: Agent, reason: str) -> str:
    if "Error" in reason:  # An exception speaks for itself.
        return ""
    kind = reason.partition(":")[0]
    if getattr(agent, "is_engine", False):
        return ""
    if getattr(agent, "is_function", False):
        return _FUNCTION_ADVICE.get(kind, "") if kind != "start-up" or "not ready within" in reason else ""
    return (_AMQP_ADVICE if getattr(agent, "speaks_amqp", False) else _ADVICE).get(kind, "")


def _names_a_game(subject: str, file: Path) -> bool:
    if subject.startswith(PREFIXES) or file.suffix == ".zip":
        return False
    if file.suffix == ".py":
        return not _looks_like_a_bot(file)
    name = subject.partition(":")[0]
    is_agent = name in ("random", "scripted", "mcts") or Path(subject.partition("@")[0]).is_dir()
    return name.lower() in BUILT_IN or not is_agent


def _looks_like_a_bot(file: Path) -> bool:
    """Guess from the source whether a file is a bot. If it were run, a bot would wait for input."""
    nodes = list(ast.walk(tree)) if (tree := parsed(file)) else []
    names = {getattr(node, key, None) for node in nodes for key in ("name", "attr", "id")}
    functions = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    plays = "act" in functions or bool(names & {"stdin", "input", "pika"}) or is_connectx_agent(file)
    return plays and not functions & {"observe", "getNextState"}
