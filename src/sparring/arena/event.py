"""Set up a match, an SPRT or a tournament: its directory, its players, and the place where they play."""

import hashlib
import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparring.agents.bots.agent import load_bot
from sparring.agents.bots.description import Bot, is_bot
from sparring.agents.bots.referee import Referee, RefereePool
from sparring.agents.interface import Agent
from sparring.agents.loading import NAMED, load_agent
from sparring.arena.directory import open_directory
from sparring.arena.entrants import name_players
from sparring.arena.evidence import EVENT_FACT
from sparring.arena.hall import Hall
from sparring.arena.ledger import Ledger, Venue
from sparring.arena.plan import FORMAT, Plan, make_plan
from sparring.arena.refereed import RefereedVenue
from sparring.arena.roster import Entrant
from sparring.errors import InputError, SparringWarning
from sparring.games.interface import Game
from sparring.games.loading import make_game
from sparring.store.records import Player, Result

GameArgument = str | os.PathLike[str] | Game
NO_TIME = "the time ran out before the first game. Allow more --minutes"


@dataclass(frozen=True)
class Event:
    """players: a name for each entrant. roles: each side's role, all the same in a symmetric game.

    planned_for: how many were entered when `plan.games` got its value.
    """

    plan: Plan
    players: list[str]
    roles: list[str]
    ledger: Ledger
    planned_for: int


@dataclass(frozen=True)
class _Setting:
    """`version` changes with the rules, and `digest` with any edit to the game's files or its referee."""

    game: str
    version: int
    digest: str
    roles: list[str]
    players: list[Player]
    venue: Venue


@contextmanager
def open_event(
    game: GameArgument,
    entrants: Sequence[Entrant],
    out: str | os.PathLike[str] | None,
    options: Mapping[str, Any],
    table_size: Callable[[Plan], int],
    check: Callable[[Event], None] = lambda event: None,
) -> Iterator[Event]:
    """options: `resume`, `minutes` and the fields of `Plan`. `check` may refuse them."""
    given = dict(options)
    resume, minutes = given.pop("resume", None), given.pop("minutes", None)
    if minutes is not None and not minutes > 0:
        raise InputError(f"--minutes must be above 0, not {minutes:g}")
    if resume and out is None:
        raise InputError("--resume needs --out, the directory to carry on from")
    directory = None if out is None else Path(out)
    with ExitStack() as stack:
        store = stack.enter_context(open_directory(directory, bool(resume))) if directory else None
        stored = (store.fact(EVENT_FACT) if store else None) or {}
        if stored.get("format", FORMAT) != FORMAT:
            raise InputError(f"{directory} was written by a newer sparring. Upgrade sparring")
        containers = any(entrant.command.startswith("docker:") for entrant in entrants)
        plan = make_plan(given, stored.get("plan", {}), directory, containers)
        known = store.players() if store else []
        if plan.referee:
            setting = _with_referee(str(game), entrants, known, plan)
        else:
            setting = _at_tables(make_game(game), entrants, known, plan, table_size(plan), bool(store))
        seconds = math.inf if minutes is None else 60 * minutes
        ledger = stack.enter_context(
            Ledger(setting.venue, store, store.results().values() if store else (), seconds)
        )
        same_length = stored and stored["plan"]["games"] == plan.games
        planned_for = stored.get("planned_for", len(entrants)) if same_length else len(entrants)
        event = Event(plan, [player.name for player in setting.players], setting.roles, ledger, planned_for)
        check(event)
        if stored:
            _require_same_game(setting, stored, directory)
        if store:
            described = {key: getattr(setting, key) for key in ("game", "version", "digest", "roles")}
            described |= {"format": FORMAT, "plan": plan.model_dump(), "planned_for": planned_for}
            store.set_fact(EVENT_FACT, described)
            store.add_players(setting.players)
        yield event


def _at_tables(
    game: Game,
    entrants: Sequence[Entrant],
    known: Sequence[Player],
    plan: Plan,
    slots: int,
    draws: bool,
) -> _Setting:
    spec = game.spec
    if spec.teams < 2:
        raise InputError(f"{game.label} has only one side, so there is nobody to beat")
    agents = [_load(entrant, game, plan) for entrant in entrants]
    entries = [
        (entrant.name or agent.name, agent.fingerprint)
        for entrant, agent in zip(entrants, agents, strict=True)
    ]
    players = name_players(
        entries, known, [n for n, entrant in enumerate(entrants) if _goes_by_path(entrant)]
    )
    named = {player.name: agent for player, agent in zip(players, agents, strict=True)}
    roles = [
        "+".join(dict.fromkeys(seat.role for seat in spec.seats if seat.team == side))
        for side in range(spec.teams)
    ]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in game.sources)).hexdigest()
    hall = Hall(game, named, slots, plan.opening_moves, plan.parallel, draws)
    return _Setting(game.label, spec.version, digest, roles, players, hall)


def _goes_by_path(entrant: Entrant) -> bool:
    """Whether it is a saved agent or a run that has no name but its path, which has many spellings."""
    source = entrant.source
    if entrant.name or not isinstance(source, str):
        return False
    return not is_bot(source) and source.partition(":")[0].lower() not in NAMED


def _load(entrant: Entrant, game: Game, plan: Plan) -> Agent:
    source = entrant.source
    if isinstance(source, Bot) or (isinstance(source, str) and is_bot(source)):
        agent: Agent = load_bot(source, game, plan.bot_limits())
    else:
        agent = load_agent(source, game)
    if agent.game.label != game.label:
        raise InputError(f"{agent.name} plays {agent.game.label}, not {game.label}")
    if entrant.deterministic:
        agent.deterministic = True
    return agent


def _with_referee(game: str, entrants: Sequence[Entrant], known: Sequence[Player], plan: Plan) -> _Setting:
    if any(entrant.deterministic for entrant in entrants):
        raise InputError(
            "a roster's 'deterministic' does nothing with --referee, which does not report the moves"
        )
    bots = []
    for source in (entrant.source for entrant in entrants):
        if isinstance(source, Agent):
            raise InputError(f"a referee runs programs, and {source.name} is not one")
        bots.append(source if isinstance(source, Bot) else Bot(source))
    pool = RefereePool(
        Referee(plan.referee or "", plan.referee_seats, plan.referee_time), bots, plan.bot_limits()
    )
    names = [entrant.name or name for entrant, name in zip(entrants, pool.names, strict=True)]
    players = name_players(list(zip(names, pool.fingerprints, strict=True)), known)
    pool.names = [player.name for player in players]
    venue = RefereedVenue(game, pool, plan.parallel)
    return _Setting(game, 0, pool.fingerprint, ["player"] * plan.referee_seats, players, venue)


def _require_same_game(setting: _Setting, stored: Mapping[str, Any], directory: Path | None) -> None:
    if setting.game != stored["game"]:
        raise InputError(f"{directory} holds games of {stored['game']}, not {setting.game}")
    if (setting.version, setting.roles) != (stored["version"], stored["roles"]):
        raise InputError(
            f"the rules of {setting.game} have changed since {directory} began. Choose a new directory"
        )
    if setting.digest != stored["digest"]:
        message = f"the files of {setting.game} have changed since the last game. Earlier games still count"
        warnings.warn(message, SparringWarning, stacklevel=2)


def count_forfeits(games: Iterable[Result]) -> dict[str, int]:
    """By player, with a warning for each, since a broken bot would otherwise only look weak."""
    counts: Counter[str] = Counter()
    reasons: dict[str, str] = {}
    for game in games:
        if game.forfeiter is not None:
            counts[game.players[game.forfeiter]] += 1
            reasons.setdefault(game.players[game.forfeiter], game.reason or "no reason given")
    for name, games_lost in counts.items():
        times = "once" if games_lost == 1 else f"{games_lost:,} games. The first"
        warnings.warn(f"'{name}' forfeited {times}: {reasons[name]}", SparringWarning, stacklevel=3)
    return dict(counts)
