"""Play a tournament among any number of agents, and rank them."""

import os
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from sparring.agents.amqp.roles import role_named
from sparring.arena.entrants.naming import MAX_ENTRANTS, AgentArgument, find_entrants
from sparring.arena.entrants.roster import Entrant
from sparring.arena.execution.event import NO_TIME, Event, count_forfeits, open_event
from sparring.arena.execution.runner import TOURNAMENT_SLOTS
from sparring.arena.rating import Standings, rate_games
from sparring.arena.schedules.adaptive import adaptive
from sparring.arena.schedules.fixed import gauntlet, role_against_role, round_robin
from sparring.arena.schedules.inputs import Rounds, ScheduleInput, Tie, round_up
from sparring.arena.schedules.knockout import knockout
from sparring.arena.schedules.swiss import swiss
from sparring.errors import InputError, SparringWarning, unknown
from sparring.formats.notebook import NotebookBar
from sparring.games.loading import GameSource
from sparring.ratings import Ratings, as_evidence, find_best, fit_ratings, role_name

FORMATS: dict[str, Callable[[ScheduleInput], Rounds]] = {
    "round-robin": round_robin,
    "roles": role_against_role,
    "gauntlet": gauntlet,
    "swiss": swiss,
    "knockout": knockout,
    "adaptive": adaptive,
}
_SPELLINGS = {"roundrobin": "round-robin", "role-against-role": "roles"}
CONFIDENCE_MINUTES = 10

Stop = Literal["finished", "confidence", "time"]


@dataclass(frozen=True)
class TournamentResult(Standings):
    """The standings over every game in the directory, and how this call ended.

    contenders: with a confidence, the entered agents that may still be the best. There is one list, or one
        for each role.
    rated_higher: players of earlier games who were not entered this time, and are rated above the leader.
    bracket: a knockout's meetings. `champion` won the last.
    seed: the seed that reproduces these games.
    stats: by player, the mean of each number that it reported, such as an engine's `depth`.
    """

    format: str = ""
    new_games: int = 0
    stopped: Stop = "finished"
    forfeits: dict[str, int] = field(default_factory=dict)
    confidence: float | None = None
    contenders: Sequence[Sequence[str]] = ()
    rated_higher: Sequence[str] = ()
    bracket: Sequence[Tie] = ()
    champion: str | None = None
    seed: int = 0
    stats: dict[str, dict[str, float]] = field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        keys = ("format", "new_games", "stopped", "forfeits", "confidence", "contenders", "champion", "seed")
        decided = len(self.contenders) == 1 and len(self.contenders[0]) == 1
        return {
            **super().to_json(),
            **{key: getattr(self, key) for key in keys},
            "best": self.contenders[0][0] if decided else None,
            "stats": self.stats,
            "rated_higher": list(self.rated_higher),
            "bracket": [asdict(tie) | {"score": tie.score.by_result} for tie in self.bracket],
        }


def tournament(
    game: GameSource,
    agents: AgentArgument | Iterable[AgentArgument | Entrant],
    out: str | os.PathLike[str] | None = None,
    format: str | None = None,
    games: int | None = None,
    roles: Mapping[str, Iterable[AgentArgument]] | None = None,
    progress: Callable[[int, Callable[[], Ratings]], None] | None = None,
    **options: Any,
) -> TournamentResult:
    """Play a tournament, and rate its agents.

    agents: each is an AGENT, `NAME=AGENT`, a roster file or a folder of agents.
    out: a new directory in which to store every game. With `resume=True`, one to carry on from.
    format: as on the command line. The default is a round robin, or `roles` if any agent has a role.
    games: the games for each pairing (default 20), or in total for an adaptive tournament.
    roles: further agents that play only one role, by role.
    progress: called about once a second with the number of games so far and a function that rates them.
    options: `confidence`, `minutes`, `rounds`, `seed`, `move_time`, `isolate`, `cluster` and the command
        line's other options, with `_` for `-`.
    """
    entrants = _field(agents, roles or {})
    if format is None and any(entrant.role for entrant in entrants):
        format = "roles"
    options |= {"format": None if format is None else _format_named(format), "games": games}
    with open_event(
        game, entrants, out, options, lambda _: TOURNAMENT_SLOTS, lambda event: _check(event, entrants)
    ) as event:
        plan, ledger = event.plan, event.ledger
        if plan.confidence and not plan.games and options.get("minutes") is None:
            ledger.deadline = time.monotonic() + 60 * CONFIDENCE_MINUTES
        inputs, before = (
            _schedule_input(event, entrants, timed=options.get("minutes") is not None),
            len(ledger.results),
        )
        if (bar := NotebookBar()).is_shown:
            ledger.on_save = lambda: bar.show(
                f"A {plan.format} tournament", None, [f"{len(ledger.results):,} games"]
            )
        if progress:
            ledger.on_save = lambda: progress(len(ledger.results), lambda: _fit(event, inputs))
        event.note(stopped=(stopped := _play(event, inputs)))
    played = list(ledger.results.values())
    bar.show(f"A {plan.format} tournament", 1, [f"{len(played):,} games"])
    if not played:
        raise InputError(NO_TIME)
    if idle := set(event.players).difference(name for game in played for name in game.players):
        message = f"{', '.join(sorted(idle))} played no games. Resume with more --games or --minutes"
        warnings.warn(message, SparringWarning, stacklevel=2)
    contenders = _contenders(event, inputs)
    return TournamentResult(
        **vars(rate_games(played, event.roles, plan.format == "roles", first=event.first)),
        format=plan.format,
        seed=plan.seed,
        stats=ledger.statistics.means(),
        new_games=len(played) - before,
        stopped=stopped,
        forfeits=count_forfeits(played),
        confidence=plan.confidence,
        contenders=contenders,
        rated_higher=_rated_higher(event, inputs, contenders),
        bracket=inputs.bracket,
        champion=inputs.bracket[-1].winner if inputs.bracket and stopped == "finished" else None,
    )


def _play(event: Event, inputs: ScheduleInput) -> Stop:
    begun: set[int] = set()  # A large round comes in several parts.
    for fixtures in FORMATS[event.plan.format](inputs):
        begins = bool(fixtures) and fixtures[0].round not in begun
        begun.update(fixture.round for fixture in fixtures[:1])
        # Check only before a round that has not begun, so that a resumed tournament stops at the same point.
        may_stop = (
            inputs.confidence
            and begins
            and inputs.results
            and len(event.ledger.missing(fixtures)) == len(fixtures)
        )
        if may_stop and all(len(tied) == 1 for tied in _contenders(event, inputs)):
            return "confidence"
        if not event.ledger.play(fixtures):
            return "time"
    return "finished"


def _field(
    agents: AgentArgument | Iterable[AgentArgument | Entrant], roles: Mapping[str, Iterable[AgentArgument]]
) -> list[Entrant]:
    entrants = find_entrants(agents)
    for role, role_agents in roles.items():
        entrants += find_entrants(role_agents, role)
    if len(entrants) < 2:
        raise InputError("a tournament needs two agents or more. To add one, list the others again too")
    if len(entrants) > MAX_ENTRANTS:
        raise InputError(f"{len(entrants):,} agents are over the limit of {MAX_ENTRANTS:,}")
    return entrants


def _format_named(text: str) -> str:
    name = text.strip().lower().replace("_", "-").replace(" ", "-")
    if _SPELLINGS.get(name, name) not in FORMATS:
        raise unknown("format", text, FORMATS)
    return _SPELLINGS.get(name, name)


def _check(event: Event, entrants: Sequence[Entrant]) -> None:
    plan = event.plan
    if plan.format not in FORMATS:
        raise InputError(f"that directory belongs to `sparring {plan.format}`, and is no tournament")
    if plan.confidence and plan.format in ("swiss", "knockout"):
        raise InputError(
            f"a {plan.format} tournament has a fixed length. For --confidence use --format adaptive"
        )
    if plan.rounds and plan.format != "swiss":
        raise InputError("--rounds is for --format swiss")
    if plan.format != "roles" and any(entrant.role for entrant in entrants):
        raise InputError(f"in a {plan.format} tournament agents play every role. Use --format roles")
    next(
        FORMATS[plan.format](_schedule_input(event, entrants, timed=False)), None
    )  # A schedule raises its errors when it starts.


def _schedule_input(event: Event, entrants: Sequence[Entrant], timed: bool) -> ScheduleInput:
    labels, plan = event.labels, event.plan
    spelt = {label.lower(): label for label in labels}
    entrants = [
        entrant
        if entrant.role in labels
        else replace(entrant, role=spelt.get(role_named(entrant.role).lower(), entrant.role))
        for entrant in entrants
    ]
    for role in (entrant.role for entrant in entrants if entrant.role and entrant.role not in labels):
        raise unknown("role", role, set(labels))
    named = list(zip(event.players, entrants, strict=True))
    candidates = [[name for name, entrant in named if entrant.role in ("", label)] for label in labels]
    if [] in candidates:
        raise InputError(f"no agent plays the role '{labels[candidates.index([])]}'")
    ledger = event.ledger
    limits = _games(event), plan.rounds, plan.confidence
    teams = {name: entrant.team for name, entrant in named if entrant.team}
    return ScheduleInput(
        event.players, candidates, plan.seed, ledger.results, ledger.runner.width, *limits, timed, teams
    )


def _games(event: Event) -> int | None:
    """Return `plan.games`. An adaptive tournament's total grows with its field, so newcomers get games."""
    games, newcomers = event.plan.games, len(event.players) - event.planned_for
    if not games or event.plan.format != "adaptive" or newcomers <= 0:
        return games
    return games + newcomers * round_up(games, 2 * event.planned_for) // event.planned_for


def _fields(event: Event, inputs: ScheduleInput) -> list[list[str]]:
    """Return the groups of rated names that compete with each other: everyone, or those of each role."""
    if event.plan.format != "roles":
        return [event.players]
    by_label = dict(zip(event.labels, inputs.candidates, strict=True))
    return [[role_name(name, label) for name in names] for label, names in by_label.items()]


def _fit(event: Event, inputs: ScheduleInput) -> Ratings:
    labels = event.labels if event.plan.format == "roles" else ()
    names = [name for names in _fields(event, inputs) for name in names]
    return fit_ratings(as_evidence(inputs.results.values(), names, labels, event.first))


def _contenders(event: Event, inputs: ScheduleInput) -> list[tuple[str, ...]]:
    if not inputs.confidence:
        return []
    ratings = _fit(event, inputs)
    return [find_best(ratings, inputs.confidence, among).tied for among in _fields(event, inputs)]


def _rated_higher(event: Event, inputs: ScheduleInput, contenders: Sequence[Sequence[str]]) -> list[str]:
    if not contenders:
        return []
    players, by_role = _fit(event, inputs).players, event.plan.format == "roles"
    endings = [role_name("", label) for label in dict.fromkeys(event.labels)] if by_role else [""]
    higher = []
    for tied, entered, ending in zip(contenders, _fields(event, inputs), endings, strict=True):
        leader = next(player for player in players if player.name == tied[0])
        above = (
            player.name for player in players if player.group == leader.group and player.elo > leader.elo
        )
        higher += [name for name in above if name not in entered and name.endswith(ending)]
    return higher
