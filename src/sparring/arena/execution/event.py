"""Set up an event (a match, an SPRT or a tournament): its directory, its players and its match runner."""

import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sparring.agents.slow import SlowAgent
from sparring.arena.entrants.roster import Entrant
from sparring.arena.execution.directory import open_directory
from sparring.arena.execution.game_copies import event_game, keep_game_files
from sparring.arena.execution.ledger import Ledger, MatchRunner
from sparring.arena.execution.loading import EventSpec, LocalEvent, set_up
from sparring.arena.execution.openings import default_seed
from sparring.arena.execution.runner import LocalMatchRunner
from sparring.arena.execution.terms import with_terms
from sparring.arena.plan import FORMAT, EventPlan, make_plan
from sparring.arena.replays.pgn import PgnFile
from sparring.arena.replays.sgf import SgfDirectory, require_sgf
from sparring.arena.returns import recover_returns
from sparring.arena.sides import first_side, role_labels
from sparring.errors import InputError, SparringWarning
from sparring.formats.paths import user_path
from sparring.games.adapters.spiel_chess import require_chess
from sparring.games.interface import Game
from sparring.games.loading import GameSource
from sparring.games.seeds import secret_seed
from sparring.processes.machine import available_cores
from sparring.store.copies import is_same_label
from sparring.store.records import EVENT_FACT, Result
from sparring.store.replays import Replay

RunnerFactory = Callable[[EventSpec, LocalEvent], MatchRunner]
"""Makes a runner that plays on other machines, in place of the event's local one."""
NO_TIME = "the time ran out before the first game. Allow more --minutes"


@dataclass(frozen=True)
class Event:
    """An open match, SPRT or tournament.

    players: a name for each entrant.
    roles: each side's role. They are all the same in a symmetric game.
    planned_for: how many agents were entered when `plan.games` was set.
    first: the side that moves first.
    note: adds its keyword arguments to the stored description of the event.
    """

    plan: EventPlan
    players: list[str]
    roles: list[str]
    ledger: Ledger
    planned_for: int
    first: int
    note: Callable[..., None]

    @property
    def labels(self) -> list[str]:
        return role_labels(self.roles, self.first)


@contextmanager
def open_event(
    game: GameSource,
    entrants: Sequence[Entrant],
    out: str | os.PathLike[str] | None,
    options: Mapping[str, Any],
    table_size: Callable[[EventPlan], int],
    check: Callable[[Event], None] = lambda event: None,
) -> Iterator[Event]:
    """Start or resume an event. With no `out`, nothing is stored.

    options: the fields of `EventPlan`, and the options that hold only for this call: `resume`, `minutes`,
        `sgf`, `pgn`, `database`, `files` and `make_runner` (a `RunnerFactory`).
    table_size: returns how many games without bots to play at once.
    check: may refuse the event by raising, before anything about it is stored.
    """
    given = dict(options)
    resume, minutes = given.pop("resume", None), given.pop("minutes", None)
    make_runner: RunnerFactory | None = given.pop("make_runner", None)
    sgf, pgn = given.pop("sgf", None), given.pop("pgn", None)
    urls = given.pop("database", None), given.pop("files", None)
    if any(urls) and out is None:
        raise InputError("--database and --files need --out, the directory that names what they store")
    if minutes is not None and not minutes > 0:
        raise InputError(f"--minutes must be above 0, not {minutes:g}")
    if resume and out is None:
        raise InputError("--resume needs --out, the directory to carry on from")
    directory = None if out is None else user_path(out)
    with ExitStack() as stack:
        store = stack.enter_context(open_directory(directory, bool(resume), *urls)) if directory else None
        stored = (store.fact(EVENT_FACT) if store else None) or {}
        if stored.get("format", FORMAT) != FORMAT:
            raise InputError(f"{directory} was written by a newer sparring. Upgrade sparring")
        plan = make_plan(given, stored.get("plan", {}), directory, entrants)
        known = store.players() if store else []
        rules = str(game) if plan.referee else event_game(game, store)
        records, entrants = _writers(rules, sgf, pgn), with_terms(entrants, plan)
        if not stored and given.get("seed") is None:
            plan = plan.model_copy(update={"seed": _choose_seed(rules, entrants, plan)})
        spec = EventSpec(rules, entrants, plan, table_size(plan), bool(store or records))
        local = set_up(_for_one_machine(spec) if make_runner else spec, known, store)
        runner = local.watched(make_runner(spec, local) if make_runner else local.on_every_core())
        seconds = math.inf if minutes is None else 60 * minutes
        if stored:
            _require_same_game(local, stored, directory)
        if store and isinstance(rules, Game):
            recover_returns(store, rules)
        played = store.results().values() if store else ()
        ledger = stack.enter_context(Ledger(runner, store, played, seconds, on_game=records))
        conditions = _conditions(local, entrants, stored, directory)
        same_length = stored and stored["plan"]["games"] == plan.games
        planned_for = stored.get("planned_for", len(entrants)) if same_length else len(entrants)
        described: dict[str, Any] = {}

        def note(**more: Any) -> None:
            described.update(more)
            if store:
                store.set_fact(EVENT_FACT, described)

        first = first_side(rules) if isinstance(rules, Game) else 0
        names = [player.name for player in local.players]
        event = Event(plan, names, local.roles, ledger, planned_for, first, note)
        check(event)
        if store:
            described |= {key: getattr(local, key) for key in ("game", "version", "digest", "roles")}
            described |= {
                "format": FORMAT,
                "plan": plan.model_dump(),
                "planned_for": planned_for,
            } | conditions
            named = zip(local.players, entrants, strict=True)
            teams = stored.get("teams", {}) | {
                player.entry: entrant.team for player, entrant in named if entrant.team
            }
            if isinstance(rules, Game):
                keep_game_files(rules, store)
            note(entered=event.players, teams=teams, first=first, ended=False)
            store.add_players(local.players)
        yield event
        note(ended=described.get("stopped") != "time")


def _writers(game: Game | str, sgf: Any, pgn: Any) -> list[Callable[[Result, Replay], object]]:
    writers: list[Callable[[Result, Replay], object]] = []
    if isinstance(game, str):
        if sgf or pgn:
            raise InputError(
                f"--{'sgf' if sgf else 'pgn'} does nothing with --referee, which does not report the moves"
            )
        return writers
    if sgf:
        require_sgf(game.name, game.spec.move_names())
        writers.append(SgfDirectory(user_path(sgf)).add)
    if pgn:
        require_chess(game, "--pgn", ". `rate DIR --export FILE.pgn` writes the results of any game")
        writers.append(PgnFile(user_path(pgn)).add)
    return writers


def _conditions(
    event: LocalEvent, entrants: Sequence[Entrant], stored: Mapping[str, Any], directory: Path | None
) -> dict[str, Any]:
    """Give the book and the players' terms to store. Games under other ones could not be rated together."""
    book = event.runner.book if isinstance(event.runner, LocalMatchRunner) else None
    if stored and stored.get("book") != (book and book.digest):
        raise InputError(f"{directory} was started with other openings. Choose a new directory")
    terms = {player.name: str(entrant.terms) for player, entrant in zip(event.players, entrants, strict=True)}
    for name, before in stored.get("terms", {}).items():
        if terms.setdefault(name, before) != before:
            raise InputError(
                f"'{name}' played in {directory} with {before or 'no limits'}. Enter it under a new name"
            )
    return {"book": book and book.digest, "terms": terms}


def _choose_seed(game: Game | str, entrants: Sequence[Entrant], plan: EventPlan) -> int:
    if isinstance(game, str):  # A referee that takes a seed may have secrets, and all its players are bots.
        return secret_seed() if "{seed}" in (plan.referee or "") else 0
    return default_seed(
        game, any(entrant.bot or isinstance(entrant.source, SlowAgent) for entrant in entrants)
    )


def _for_one_machine(spec: EventSpec) -> EventSpec:
    """Limit `parallel`, which on a cluster covers all machines, to what this machine can play."""
    parallel = spec.plan.parallel and min(spec.plan.parallel, available_cores())
    return replace(spec, plan=spec.plan.model_copy(update={"parallel": parallel}))


def _require_same_game(local: LocalEvent, stored: Mapping[str, Any], directory: Path | None) -> None:
    if not is_same_label(local.game, stored["game"]):
        raise InputError(f"{directory} holds games of {stored['game']}, not {local.game}")
    if (local.version, local.roles) != (stored["version"], stored["roles"]):
        raise InputError(
            f"the rules of {local.game} have changed since {directory} began. Choose a new directory"
        )
    if local.digest != stored["digest"]:
        message = f"the files of {local.game} have changed since the last game. Earlier games still count"
        warnings.warn(message, SparringWarning, stacklevel=2)


def count_forfeits(games: Iterable[Result]) -> dict[str, int]:
    """Count forfeits by player, and warn of each, since a broken bot would otherwise only look weak."""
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
