"""Play what is due: rounds in the order of their deadlines, and the ladder in between."""

import logging
import time
from collections.abc import Callable

from sparring.arena.tournament import TournamentResult
from sparring.contest.absentees import Absentees
from sparring.contest.entries import active, list_entries, pending_entries
from sparring.contest.field import as_one_team, baseline_entrants, entrant_for
from sparring.contest.ladder import next_challenge, play_challenge
from sparring.contest.records import Entry, Round, team_of
from sparring.contest.results import baseline_directory, lineup
from sparring.contest.rounds import (
    advance,
    current_ladder,
    directory_of,
    find_round,
    list_rounds,
    open_ladder,
    open_rounds,
)
from sparring.contest.standings import standings
from sparring.contest.state import Contest
from sparring.contest.teams import disqualified_teams
from sparring.contest.tournaments import WITHOUT_BASELINES, Ground
from sparring.errors import SparringError

RETRY_SECONDS = 5
_LADDER_RETRY_SECONDS = 60
log = logging.getLogger("sparring.contest")


class _Interrupted(Exception):
    """The games so far are kept, and play goes on from them later."""


class Director:
    def __init__(self, contest: Contest) -> None:
        self._contest = contest
        self._held: dict[int, float] = {}
        self._resting: dict[int, float] = {}
        self._settled: object = None
        self._absentees = Absentees()

    def step(self) -> bool:
        """Play a round or some of the ladder. Returns whether there was anything to do."""
        if self._contest.paused:
            return False
        try:
            if round_ := self._due():
                self._try_round(round_)
                return True
            return self._climb_ladder()
        except _Interrupted:
            return True

    def _due(self) -> Round | None:
        """A round waits for the checks of its entries, and for the earlier rounds if they seed it."""
        rounds = [
            round_
            for earlier, round_ in enumerate(open_rounds(self._contest))
            if time.monotonic() >= self._held.get(round_.id, 0) and not (earlier and _awaits_seeding(round_))
        ]
        unchecked = [entry.submitted for entry in pending_entries(self._contest)] if rounds else []
        ready = (r for r in rounds if r.lineup is not None or all(sent > r.deadline for sent in unchecked))
        return next(ready, None)

    def _try_round(self, round_: Round) -> None:
        """A fault of ours is scored against nobody: the round is tried again until it goes through."""
        try:
            self._play_round(round_ if round_.lineup is not None else self._freeze(round_))
            self._absentees.forget()
        except SparringError as error:
            self._look_for_absentees()
            self._held[round_.id] = time.monotonic() + RETRY_SECONDS
            if str(error) != round_.note:
                log.warning("round %d is held up, and will be tried again: %s", round_.id, error)
                advance(self._contest, round_, note=str(error))

    def _look_for_absentees(self) -> None:
        """Any that passed its check may be in an open round, though it has been replaced since."""
        self._absentees.look_for(entry for entry in list_entries(self._contest) if entry.status == "passed")

    def _freeze(self, round_: Round) -> Round:
        contest, banned = self._contest, disqualified_teams(self._contest)
        entries = [
            entry for entry in active(list_entries(contest), round_.deadline) if entry.team not in banned
        ]
        ranks = self._ranks_before(round_)
        entries.sort(key=lambda entry: (ranks.get(entry.team, len(ranks)), entry.team, entry.role))
        teams = list(dict.fromkeys(entry.team for entry in entries))[: round_.conditions.top]
        return advance(contest, round_, lineup=[entry.id for entry in entries if entry.team in teams])

    def _ranks_before(self, round_: Round) -> dict[str, int]:
        """By the last round before it, or else by the ladder."""
        finished = [r for r in list_rounds(self._contest) if r.status == "finished"]
        earlier = [r for r in finished if r.deadline <= round_.deadline]
        basis = max(earlier, key=lambda r: (r.deadline, r.id), default=None) or current_ladder(self._contest)
        places = standings(self._contest, basis) if basis else []
        return {team: rank for rank, team in enumerate(place.team for place in places if place.team)}

    def _play_round(self, round_: Round) -> None:
        contest, conditions = self._contest, round_.conditions
        entries = lineup(contest, round_)
        if why := _why_unplayable(round_, entries):
            advance(contest, round_, status="skipped", note=why)
            log.info("round %d (%s) is skipped: %s", round_.id, round_.name, why)
            return
        round_ = advance(contest, round_, status="running", started=round_.started or contest.clock())
        if not round_.note:
            log.info("round %d (%s) is being played by %d entries", round_.id, round_.name, len(entries))
        watch = self._watch(lambda: self._carries_on(round_))
        ground = Ground(contest.directory, conditions, contest.settings.hosting, round_.seed, watch)
        entrants = [entrant_for(contest, entry, conditions) for entry in entries]
        baselines = baseline_entrants(conditions.baselines, contest.directory)
        apart = conditions.format in WITHOUT_BASELINES
        result = ground.play_format(entrants + ([] if apart else baselines), directory_of(contest, round_))
        if apart and baselines:
            sides = as_one_team(entrants, "entries") + as_one_team(baselines, "baselines")
            ground.play_all(sides, baseline_directory(contest, round_))
        advance(
            contest, round_, status="finished", finished=contest.clock(), note="", bracket=_bracket(result)
        )
        log.info("round %d (%s) is finished, after %d games", round_.id, round_.name, result.games)

    def _carries_on(self, round_: Round) -> bool:
        current = find_round(self._contest, round_.id)
        if current.note and current.status == "running":
            advance(self._contest, round_, note="")
        return current.status == "running"

    def _climb_ladder(self) -> bool:
        contest = self._contest
        resting = {id_ for id_, until in self._resting.items() if time.monotonic() < until}
        entries = [entry.id for entry in active(list_entries(contest))]
        state = entries, resting, disqualified_teams(contest), contest.settings
        if not (contest.settings.ladder.enabled and entries) or state == self._settled:
            return False
        ladder = open_ladder(contest)
        if (challenge := next_challenge(contest, ladder, resting)) is None:
            self._settled = state
            return False
        try:
            games = play_challenge(contest, ladder, *challenge, self._watch(lambda: not self._due()))
        except SparringError as error:
            games = 0
            self._look_for_absentees()
            log.warning("the ladder could not play %s: %s", challenge[0].player, error)
        if not games:
            self._resting[challenge[0].id] = time.monotonic() + _LADDER_RETRY_SECONDS
        return True

    def _watch(self, carries_on: Callable[[], bool]) -> Callable[[int], None]:
        contest, banned = self._contest, disqualified_teams(self._contest)

        def watch(_: int) -> None:
            if contest.paused or disqualified_teams(contest) != banned or not carries_on():
                raise _Interrupted

        return watch


def _awaits_seeding(round_: Round) -> bool:
    return round_.lineup is None and bool(round_.conditions.top or round_.conditions.format == "knockout")


def _why_unplayable(round_: Round, entries: list[Entry]) -> str:
    conditions, teams = round_.conditions, {entry.team for entry in entries}
    with_baselines = conditions.baselines and conditions.format not in WITHOUT_BASELINES
    if not teams:
        return "no entry had passed its check by the deadline"
    if not with_baselines and len(teams) < 2:
        return "only one team had an entry"
    unfilled = [role for role in conditions.roles if all(entry.role != role for entry in entries)]
    return f"nobody played {unfilled[0]}" if unfilled and not with_baselines else ""


def _bracket(result: TournamentResult) -> list[dict[str, object]]:
    return [
        {"round": tie.round, "teams": list(map(team_of, tie.players)), "winner": team_of(tie.winner)}
        | tie.score.by_result
        for tie in result.bracket
    ]
