"""Play fixtures in this process: in large batches among our own agents, and one for each core with bots."""

import hashlib
import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from sparring.agents.interface import Agent
from sparring.agents.scoresheet import Scoresheet
from sparring.agents.slow import SlowAgent
from sparring.arena.adjudication import Adjudication, Verdict
from sparring.arena.execution.book import Book
from sparring.arena.execution.cores import games_at_once
from sparring.arena.execution.openings import Opening, Openings, has_secrets
from sparring.arena.fixtures import Fixture
from sparring.arena.replays.recorder import RecordedGame, ReplayRecorder
from sparring.arena.statistics import printed_statistics
from sparring.games.interface import Game
from sparring.play.earnings import Earnings
from sparring.play.returns import forfeit_returns
from sparring.play.table import Table
from sparring.store.records import Ending, Result, forfeit_outcomes
from sparring.store.replays import Replay

MAX_SLOTS = 128
TOURNAMENT_SLOTS = 64
# The most agents at a table, by whether it has bots. Each agent holds a search tree for every slot, and a
# table with bots has few slots.
_MOST_SEATED = {False: 8, True: 64}
_PAIRINGS_KEPT = 256


class LocalMatchRunner:
    """Plays fixtures on one table for games with bots, and on another for games without.

    slots: the size of the table without bots. It is fixed, because a search agent's play depends on it.
    opening_moves: as `Openings` takes it.
    parallel: the most games with bots at once. The default is as many as the cores allow.
    renders: whether replays get a text and a picture of each state.
    book: where the openings come from, in place of random moves.
    most_filmed: as `ReplayRecorder` takes it.
    """

    def __init__(
        self,
        game: Game,
        agents: Mapping[str, Agent],
        slots: int,
        opening_moves: int | None = None,
        parallel: int | None = None,
        renders: bool = True,
        book: Book | None = None,
        adjudication: Adjudication | None = None,
        most_filmed: float = math.inf,
    ) -> None:
        spec = game.spec
        self._game, self._agents, self._opening_moves = game, agents, opening_moves
        self.book, self._verdict = book, partial(adjudication.verdict, spec) if adjudication else None
        self.names, self.sides = list(agents), spec.teams
        slow = {name: agent for name, agent in agents.items() if isinstance(agent, SlowAgent)}
        self.slow = set(slow)
        """The players that answer in their own time, such as bots."""
        # These bots' processes end with each match, so a match's games must be played together.
        self._per_match = {name for name, agent in slow.items() if agent.per_match}
        self.cores_per_game = len(spec.seats) if spec.simultaneous else 1
        """How many bots may think at the same time in one game."""
        self._sizes = {
            False: game.slots_for(slots),
            True: game.slots_for(games_at_once(self.cores_per_game, parallel)),
        }
        self.width = self._sizes[bool(self.slow)]
        self._most_seated = dict(_MOST_SEATED)
        self._most_at_once: int | None = None
        self._recorder = ReplayRecorder(game, renders, most_filmed=most_filmed)
        self._openings: dict[str, Openings] = {}
        self._first_openings: dict[str, Opening | None] = {}
        self._given_openings: Mapping[tuple[str, int], Opening] = {}
        self._earnings: dict[Table, Earnings] = {}
        self._outcomes: dict[tuple[float, ...], tuple[float, ...]] = {}
        self._tables: dict[bool, tuple[Table, dict[str, int]]] = {}
        self._move_names = [spec.move_names(seat) for seat in range(len(spec.seats)) if spec.plain_moves]

    def close(self) -> None:
        while self._tables:
            self._clear(next(iter(self._tables)))

    def play(
        self, fixtures: Sequence[Fixture], may_start: Callable[[], bool]
    ) -> Iterator[list[tuple[Result, Replay]]]:
        for slow in (False, True):
            kind = [fixture for fixture in fixtures if self.slow.isdisjoint(fixture.players) != slow]
            for group in group_fixtures(kind, self.names, self._most_seated[slow]):
                if not may_start():
                    return
                if slow:
                    group.sort(key=self.play_order)
                if not self._given_openings:
                    self._prepare_openings(group)
                needed = {name for fixture in group for name in fixture.players}
                yield from self._play_group(deque(group), *self._table(needed, slow), may_start)

    def play_singly(self, most_seated: int) -> None:
        """Play one game at a time, among at most that many agents, as one of several workers does.

        The table keeps its size, so that a search agent plays as it did.
        """
        self._most_at_once, self._most_seated[True] = 1, most_seated

    def draw_openings(self, fixtures: Sequence[Fixture]) -> dict[tuple[str, int], Opening]:
        """Return each fixture's opening. A worker would have to draw all the earlier ones too."""
        self._prepare_openings(fixtures)
        return {fixture.key: self._opening(fixture) for fixture in fixtures}

    def expect(self, players: Collection[str], openings: Mapping[tuple[str, int], Opening]) -> None:
        """Take the openings of the next fixtures, and lay a table with bots for any games among `players`."""
        self._given_openings = openings
        self._table(set(players), slow=True)

    def play_order(self, fixture: Fixture) -> tuple[str, int]:
        """Return a sort key for games with bots. It interleaves the pairings, to keep standings even."""
        return fixture.pairing if self._per_match else "", fixture.opening

    def _table(self, needed: set[str], slow: bool) -> tuple[Table, dict[str, int]]:
        """Return a table and its players' indices.

        A table is reused if possible, so bots need not restart.
        """
        if slow in self._tables and needed <= self._tables[slow][1].keys():
            return self._tables[slow]
        if slow in self._tables:
            self._clear(slow)
        everyone = slow and len(self._agents) <= self._most_seated[slow]
        names = [name for name in self._agents if everyone or name in needed]
        spec, size = self._game.spec, self._sizes[slow]
        earnings = Earnings(spec, size, self._recorder) if spec.scored else None
        table = Table(
            self._game,
            [self._agents[name] for name in names],
            size,
            earnings or self._recorder,
            self._verdict,
        )
        if earnings:
            self._earnings[table] = earnings
        self._tables[slow] = table, {name: index for index, name in enumerate(names)}
        return self._tables[slow]

    def _clear(self, slow: bool) -> None:
        table = self._tables.pop(slow)[0]
        self._earnings.pop(table, None)
        table.close()

    def _prepare_openings(self, group: Sequence[Fixture]) -> None:
        """Draw the pairings' first openings.

        Only recent pairings' lists are cached, as any can be redrawn.
        """
        if self.book:
            for fixture in group:  # A bad line is found before any of these games begins.
                self._opening(fixture)
            return
        pairings = list(dict.fromkeys(fixture.pairing for fixture in group))
        self._openings |= {key: self._openings.pop(key) for key in pairings if key in self._openings}
        for key in list(self._openings)[: -max(len(pairings), _PAIRINGS_KEPT)]:
            del self._openings[key]
        longer = {fixture.pairing for fixture in group if self._opening_number(fixture)}
        short = [key for key in pairings if key not in longer]
        firsts = Openings(self._game, 0, self._opening_moves).first_of_each([int(key, 16) for key in short])
        self._first_openings = dict(zip(short, firsts, strict=True))

    def _play_group(
        self, waiting: deque[Fixture], table: Table, places: Mapping[str, int], may_start: Callable[[], bool]
    ) -> Iterator[list[tuple[Result, Replay]]]:
        playing: dict[int, Fixture] = {}
        free = list(range(self._most_at_once or table.batch.size))
        while True:
            if free and waiting and may_start():
                starting = {free.pop(): waiting.popleft() for _ in range(min(len(free), len(waiting)))}
                self._start(table, starting, places)
                playing |= starting
            if not playing:
                return
            ended = table.advance().tolist()
            verdicts = _adjudicate(table, self._verdict) if self._verdict else {}
            ended += verdicts
            free += ended
            # A game whose outside program failed has no result, and is played again.
            waiting.extendleft(playing.pop(slot) for slot in ended if table.batch.why_lost(slot))
            done = {slot: playing.pop(slot) for slot in ended if slot in playing}
            for fixture in done.values() if self._per_match else ():
                if all(
                    other.pairing != fixture.pairing for other in (*playing.values(), *islice(waiting, 1))
                ):
                    for name in self._per_match.intersection(fixture.players):
                        table.release(places[name])
            yield [self._finish(table, slot, fixture, verdicts.get(slot)) for slot, fixture in done.items()]

    def _start(self, table: Table, starting: Mapping[int, Fixture], places: Mapping[str, int]) -> None:
        slots = np.array(list(starting))
        openings = [self._opening(fixture) for fixture in starting.values()]
        sides = np.array([[places[name] for name in fixture.players] for fixture in starting.values()])
        seeds = np.array([self._opening(game).seed_of(game.number) for game in starting.values()], np.uint64)
        table.start(slots, seeds, sides[:, self._game.spec.team_of])
        for slot, opening in zip(starting, openings, strict=True):
            if opening.board:
                table.batch.parse(slot, opening.board)
        self._recorder.began(table.batch, slots)
        if earnings := self._earnings.get(table):
            earnings.began(slots)
        for step in range(max(len(opening.actions) for opening in openings)):
            rows = [row for row, opening in enumerate(openings) if step < len(opening.actions)]
            actions = np.array([openings[row].actions[step] for row in rows])
            table.play_opening(slots[rows], actions)
            (earnings or self._recorder).stepped(table.batch, slots[rows], actions)

    def _opening(self, fixture: Fixture) -> Opening:
        if self._given_openings:
            return self._given_openings[fixture.key]
        if self.book:
            return self.book.opening(fixture.opening, int(fixture.pairing, 16))
        if first := self._first_openings.get(fixture.pairing):
            return first
        if fixture.pairing not in self._openings:
            seed = int(fixture.pairing, 16)
            self._openings[fixture.pairing] = Openings(self._game, seed, self._opening_moves)
        return self._openings[fixture.pairing][self._opening_number(fixture)]

    def _opening_number(self, fixture: Fixture) -> int:
        # A bot's process outlives a game, and could remember the other seat's cards or the dice to come.
        alone = not self.slow.isdisjoint(fixture.players) and self._has_secrets
        return fixture.number if alone else fixture.opening

    @cached_property
    def _has_secrets(self) -> bool:
        return has_secrets(self._game)

    def _finish(
        self, table: Table, slot: int, fixture: Fixture, verdict: Verdict | None
    ) -> tuple[Result, Replay]:
        game, spec = self._game, self._game.spec
        recording, opening = self._recorder.take(slot), self._opening(fixture)
        seated = [fixture.players[seat.team] for seat in spec.seats]
        logs = {f"{seated[seat]} (seat {seat})": log for seat, log in table.logs.get(slot, {}).items()}
        sheet = table.sheets.get(slot)
        controls = sheet.controls if sheet and any(sheet.controls) else ()
        replay = Replay(
            game.name,
            game.options,
            spec.version,
            opening.seed_of(fixture.number),
            seated,
            len(opening.actions),
            move_names=self._move_names,
            logs=logs,
            board=opening.board,
            notes=sheet.notes if sheet else (),
            time_controls=[str(control or "-") for control in controls],
            **vars(recording),
        )
        result = self._result(table, slot, fixture, recording, opening)
        if verdict:
            result = replace(result, outcomes=verdict.outcomes, reason=verdict.reason)
        if sheet:
            printed = table.logs.get(slot, {})
            stats: list[dict[str, float]] = [{} for _ in fixture.players]
            for seat, place in enumerate(spec.seats):
                stats[place.team] |= printed_statistics(printed.get(seat, "")) | sheet.stats(seat)
            result = replace(result, stats=tuple(stats)) if any(stats) else result
        return result, replay

    def _result(
        self, table: Table, slot: int, fixture: Fixture, recording: RecordedGame, opening: Opening
    ) -> Result:
        spec, batch = self._game.spec, table.batch
        ending: Ending = "truncated" if batch.truncated[slot] else "finished"
        outcomes, forfeiter, reason, line = tuple(batch.outcome[slot].tolist()), None, "", ""
        if forfeit := table.forfeits.get(slot):
            ending, forfeiter, reason = "forfeit", spec.seats[forfeit.seat].team, forfeit.reason
            outcomes = forfeit_outcomes(forfeiter, spec.teams)
        if earnings := self._earnings.get(table):
            earned = earnings.returns(slot)
            outcomes = tuple(
                (earned if forfeiter is None else forfeit_returns(self._game, forfeiter, earned)).tolist()
            )
        if spec.deterministic and all(self._agents[name].deterministic for name in fixture.players):
            line = hashlib.blake2b(f"{opening.board}{recording.actions}".encode(), digest_size=8).hexdigest()
        # Share equal tuples: there are few distinct ones, and a tournament may hold a million.
        if not spec.scored:
            outcomes = self._outcomes.setdefault(outcomes, outcomes)
        ended = len(recording.actions), ending, forfeiter, reason, line, spec.scored
        return Result(fixture.pairing, fixture.number, fixture.round, fixture.players, outcomes, *ended)


def _adjudicate(table: Table, verdict_on: Callable[[Scoresheet, int], Verdict | None]) -> dict[int, Verdict]:
    verdicts = {}
    for slot in table.playing.nonzero()[0].tolist():
        if verdict := verdict_on(table.sheets[slot], table.batch.steps.item(slot)):
            table.stop(slot)
            verdicts[slot] = verdict
    return verdicts


def group_fixtures(fixtures: Sequence[Fixture], names: Sequence[str], most: int) -> Iterator[list[Fixture]]:
    """Split fixtures into groups that need at most `most` agents, keeping the same agents' games together."""
    block = {name: index // (most // 2) for index, name in enumerate(names)}
    group: list[Fixture] = []
    seated: set[str] = set()
    for fixture in sorted(fixtures, key=lambda fixture: sorted({block[name] for name in fixture.players})):
        if group and len(seated.union(fixture.players)) > max(most, len(seated)):
            yield group
            group, seated = [], set()
        group.append(fixture)
        seated.update(fixture.players)
    if group:
        yield group
