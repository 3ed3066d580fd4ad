"""Load an event's players, and make the runner that plays their games on this machine."""

import copy
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sparring.agents.amqp.address import is_address
from sparring.agents.bots.agent import BotAgent, load_bot
from sparring.agents.bots.description import Bot, BotLimits, is_bot
from sparring.agents.bots.programs import Program
from sparring.agents.bots.referee import Referee, RefereePool
from sparring.agents.interface import Agent
from sparring.agents.loading import NAMED, load_agent, split_agent
from sparring.agents.slow import SlowAgent
from sparring.arena.entrants.naming import name_players
from sparring.arena.entrants.roster import Entrant
from sparring.arena.execution.book import Book
from sparring.arena.execution.ledger import MatchRunner
from sparring.arena.execution.multicore import MulticoreMatchRunner
from sparring.arena.execution.refereed import RefereeMatchRunner
from sparring.arena.execution.runner import LocalMatchRunner
from sparring.arena.execution.versions import Versions
from sparring.arena.plan import EventPlan
from sparring.errors import InputError
from sparring.games.classes import ClassGame
from sparring.games.functions import FunctionGame
from sparring.games.interface import Game
from sparring.processes.forks import can_fork
from sparring.store.records import PlayerVersion
from sparring.store.store import Store


@dataclass(frozen=True)
class EventSpec:
    """Everything that a machine needs to play an event's games.

    game: the rules, or only a label if the plan has a referee.
    slots: as `LocalMatchRunner` takes it.
    keeps_replays: whether anything reads the replays. If not, they are neither rendered nor sent back.
    is_one_of_many: whether other workers play on this machine too.
    """

    game: Game | str
    entrants: Sequence[Entrant]
    plan: EventPlan
    slots: int
    keeps_replays: bool
    is_one_of_many: bool = False


@dataclass(frozen=True)
class LocalEvent:
    """An event whose players are loaded on this machine.

    version: changes with the game's rules.
    digest: changes with any edit to the game's files or its referee.
    programs: the program of each player that is a bot launched by sparring.
    forkable: whether the game and all the players work in a fork of this process.
    """

    game: str
    version: int
    digest: str
    roles: list[str]
    players: list[PlayerVersion]
    runner: LocalMatchRunner | RefereeMatchRunner
    programs: Mapping[PlayerVersion, Program] = field(default_factory=dict)
    versions: Versions | None = None
    forkable: bool = False

    def on_every_core(self) -> MatchRunner:
        """Return a runner that may give each core a referee, or `runner` if this event can have only one."""
        runner = self.runner
        if self.forkable and isinstance(runner, LocalMatchRunner) and runner.slow and runner.width > 1:
            return MulticoreMatchRunner(runner)
        return runner

    def watched(self, runner: MatchRunner) -> MatchRunner:
        """Wrap a runner to record which files the bots write, so that those do not make new versions."""
        return self.versions.watch(runner, self.programs) if self.versions else runner

    def code_of(self, player: PlayerVersion) -> str:
        """Return a fingerprint that is the same on every machine, whatever the player has written there."""
        program = self.programs.get(player)
        return program.contents.code if program and program.contents else player.fingerprint


def set_up(spec: EventSpec, known: Sequence[PlayerVersion] = (), store: Store | None = None) -> LocalEvent:
    """Load the players. `known` are the players of earlier games, and `store` holds those games."""
    versions = Versions(store) if store else None
    if isinstance(spec.game, str):
        return _with_referee(spec.game, spec, known, versions)
    return _with_rules(spec.game, spec, known, versions)


def load_entrant(entrant: Entrant, game: Game, limits: BotLimits) -> Agent:
    if entrant.in_folder and limits.isolate is not False:
        _refuse_unconfined(entrant)
    source = entrant.bot or entrant.source
    terms = entrant.terms
    if isinstance(source, Bot):
        agent: Agent = load_bot(source, game, limits, terms)
    else:
        agent = load_agent(source, game)
        agent = agent.with_sims(terms.nodes) if terms.nodes and agent.searches else agent
    if terms.tc and not isinstance(agent, BotAgent):
        if isinstance(agent, SlowAgent):
            raise InputError(f"{agent.name} cannot play under a game clock. Use --move-time")
        agent = copy.copy(agent)
        agent.time_control = terms.tc
    if agent.game.label != game.label:
        raise InputError(f"{agent.name} plays {agent.game.label}, not {game.label}")
    if entrant.deterministic:
        agent.deterministic = True
    return agent


def _refuse_unconfined(entrant: Entrant) -> None:
    """Refuse an entrant that cannot be sandboxed, because anybody may have written a folder's roster."""
    if is_address(entrant.command):
        what = "a broker"
    elif not entrant.bot and "network" in split_agent(entrant.command)[1]:
        what = f"the network's code in {entrant.command}"
    else:
        return
    raise InputError(
        f"a folder enters {what}, which no sandbox can hold. If you trust it, name its roster as an "
        "argument, or add --no-isolate"
    )


def _with_rules(
    game: Game, spec: EventSpec, known: Sequence[PlayerVersion], versions: Versions | None
) -> LocalEvent:
    game_spec, entrants, plan = game.spec, spec.entrants, spec.plan
    if game_spec.teams < 2:
        raise InputError(f"{game.label} has only one side, so there is nobody to beat")
    plan.require_suited(game)
    limits = [plan.bot_limits(bool(entrant.terms.tc)) for entrant in entrants]
    agents = [load_entrant(entrant, game, own) for entrant, own in zip(entrants, limits, strict=True)]
    # Games with bots take a core each, and so do a cluster's workers.
    shares_cores = spec.is_one_of_many or (
        plan.parallel != 1 and any(isinstance(one, SlowAgent) for one in agents)
    )
    cores = 1 if shares_cores else None
    agents = [agent.within(own.move_seconds, cores) for agent, own in zip(agents, limits, strict=True)]
    names = [entrant.name or agent.name for entrant, agent in zip(entrants, agents, strict=True)]
    programs = {n: agent.program for n, agent in enumerate(agents) if isinstance(agent, BotAgent)}
    entries = [
        (name, versions.fingerprint(name, programs[n]) if versions and n in programs else agent.fingerprint)
        for n, (name, agent) in enumerate(zip(names, agents, strict=True))
    ]
    players = name_players(
        entries, known, [n for n, entrant in enumerate(entrants) if _goes_by_path(entrant)]
    )
    named = {player.name: agent for player, agent in zip(players, agents, strict=True)}
    roles = [
        "+".join(dict.fromkeys(seat.role for seat in game_spec.seats if seat.team == side))
        for side in range(game_spec.teams)
    ]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in game.sources)).hexdigest()
    book = (
        Book(game, Path(plan.openings), None if plan.in_order else plan.seed, plan.opening_moves)
        if plan.openings
        else None
    )
    runner = LocalMatchRunner(
        game,
        named,
        spec.slots,
        plan.opening_moves,
        plan.parallel,
        spec.keeps_replays,
        book,
        plan if plan.adjudicates else None,
    )
    launched = {players[n]: program for n, program in programs.items()}
    # An adapter's library or an outside game may hold threads and processes, which a fork would lack.
    forkable = can_fork() and isinstance(game, FunctionGame | ClassGame)
    forkable &= all(map(_is_forkable, entrants, agents))
    return LocalEvent(
        game.label, game_spec.version, digest, roles, players, runner, launched, versions, forkable
    )


def _is_forkable(entrant: Entrant, agent: Agent) -> bool:
    """Tell whether a fork can play an agent. A network may hold a GPU, and a user's object anything."""
    if isinstance(agent, BotAgent):
        return not agent.per_match
    return _is_named(entrant.command)


def _is_named(agent: str) -> bool:
    return agent.partition(":")[0].lower() in NAMED


def _goes_by_path(entrant: Entrant) -> bool:
    """Tell whether an entrant is a saved agent or a run named only by its path, which has many spellings."""
    source = entrant.source
    if entrant.name or not isinstance(source, str):
        return False
    return not is_bot(source) and not _is_named(source)


def _with_referee(
    game: str, spec: EventSpec, known: Sequence[PlayerVersion], versions: Versions | None
) -> LocalEvent:
    entrants, plan = spec.entrants, spec.plan
    if any(entrant.deterministic for entrant in entrants):
        raise InputError(
            "a roster's 'deterministic' does nothing with --referee, which does not report the moves"
        )
    bots = []
    for entrant in entrants:
        # Any text would be run as a command, and one from a folder would escape the sandbox.
        if not isinstance(source := entrant.source, str | Bot) or (entrant.in_folder and not entrant.bot):
            raise InputError(f"a referee runs programs, and {getattr(source, 'name', source)} is not one")
        bots.append(source if isinstance(source, Bot) else Bot(source))
    pool = RefereePool(
        Referee(plan.referee or "", plan.referee_seats, plan.referee_time), bots, plan.bot_limits()
    )
    names = [entrant.name or name for entrant, name in zip(entrants, pool.names, strict=True)]
    entries = [
        (name, versions.fingerprint(name, program) if versions else program.fingerprint)
        for name, program in zip(names, pool.programs, strict=True)
    ]
    players = name_players(entries, known)
    pool.names = [player.name for player in players]
    runner = RefereeMatchRunner(game, pool, plan.parallel)
    roles, programs = ["player"] * plan.referee_seats, dict(zip(players, pool.programs, strict=True))
    return LocalEvent(game, 0, pool.fingerprint, roles, players, runner, programs, versions)
