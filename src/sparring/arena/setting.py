"""Load an event's players, and make the place on this machine where they can play."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from sparring.agents.bots.agent import load_bot
from sparring.agents.bots.description import Bot, is_bot
from sparring.agents.bots.referee import Referee, RefereePool
from sparring.agents.interface import Agent
from sparring.agents.loading import NAMED, load_agent
from sparring.arena.entrants import name_players
from sparring.arena.hall import Hall
from sparring.arena.plan import Plan
from sparring.arena.refereed import RefereedVenue
from sparring.arena.roster import Entrant
from sparring.errors import InputError
from sparring.games.interface import Game
from sparring.store.records import Player


@dataclass(frozen=True)
class Lineup:
    """All that it takes to play an event's games, on any machine.

    game: only a label, where the plan has a referee.
    slots, draws: as `Hall` takes them.
    """

    game: Game | str
    entrants: Sequence[Entrant]
    plan: Plan
    slots: int
    draws: bool


@dataclass(frozen=True)
class Setting:
    """`version` changes with the rules, and `digest` with any edit to the game's files or its referee."""

    game: str
    version: int
    digest: str
    roles: list[str]
    players: list[Player]
    venue: Hall | RefereedVenue


def set_up(lineup: Lineup, known: Sequence[Player] = ()) -> Setting:
    """known: the players of earlier games."""
    if isinstance(lineup.game, str):
        return _with_referee(lineup.game, lineup.entrants, known, lineup.plan)
    return _at_tables(lineup.game, lineup.entrants, known, lineup.plan, lineup.slots, lineup.draws)


def _at_tables(
    game: Game,
    entrants: Sequence[Entrant],
    known: Sequence[Player],
    plan: Plan,
    slots: int,
    draws: bool,
) -> Setting:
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
    return Setting(game.label, spec.version, digest, roles, players, hall)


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


def _with_referee(game: str, entrants: Sequence[Entrant], known: Sequence[Player], plan: Plan) -> Setting:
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
    return Setting(game, 0, pool.fingerprint, ["player"] * plan.referee_seats, players, venue)
