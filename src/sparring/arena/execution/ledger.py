"""Play the fixtures that have no result yet, and keep each result once."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol, Self

from sparring.arena.fixtures import Fixture
from sparring.arena.statistics import Statistics
from sparring.arena.throttle import throttled
from sparring.store.records import STATS_FACT, Result
from sparring.store.replays import Replay, pack_replay, unpack_replay
from sparring.store.store import Store

# Games are saved in groups, because each save waits for the disk. After a kill, unsaved games are replayed.
_SAVE_SECONDS = 1.0
_SHARE_FOR_REPORTS = 0.05


class MatchRunner(Protocol):
    """Plays fixtures: in this process, through the user's referee, or on a cluster."""

    width: int
    """How many games it plays at once."""

    def play(
        self, fixtures: Sequence[Fixture], may_start: Callable[[], bool]
    ) -> Iterator[Sequence[tuple[Result, Replay | bytes]]]:
        """Play the fixtures, and often yield the games that have just ended, even if there are none.

        No game starts once `may_start` returns false. A replay may be yielded already packed.
        """

    def close(self) -> None: ...


class Ledger:
    """Holds an event's results, plays the fixtures that have none, and saves new games to the store.

    known: the results that `store` already holds.
    seconds: for how long new games may start.
    on_save: called about once a second during play, to show progress.
    on_game: each is called with each new game.
    """

    def __init__(
        self,
        runner: MatchRunner,
        store: Store | None,
        known: Iterable[Result] = (),
        seconds: float = math.inf,
        on_save: Callable[[], None] = lambda: None,
        on_game: Sequence[Callable[[Result, Replay], object]] = (),
    ) -> None:
        self.runner, self.on_save, self._on_game = runner, on_save, on_game
        self.results = {result.key: result for result in known}
        self._store = store
        self.statistics = Statistics(store.fact(STATS_FACT) if store else None)
        self._unsaved: list[tuple[Result, bytes]] = []
        self._saved_at = time.monotonic()
        self.deadline = self._saved_at + seconds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.runner.close()
        finally:
            self.save()

    def report_on_save(self, report: Callable[[], None]) -> None:
        """Set `on_save` to a report that reads every game, and call it less often as it grows slower."""
        self.on_save = throttled(report, _SHARE_FOR_REPORTS)

    def has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def missing(self, fixtures: Iterable[Fixture]) -> list[Fixture]:
        return [fixture for fixture in fixtures if fixture.key not in self.results]

    def play(self, fixtures: Sequence[Fixture]) -> bool:
        """Play the missing fixtures, and return false if the time ran out before all had a result."""
        missing = self.missing(fixtures)
        for ended in self.runner.play(missing, self.has_time):
            for result, replay in ended:
                if result.stats:
                    self.statistics.add(result)
                    result = replace(result, stats=())
                self.results[result.key] = result
                if self._store:
                    self._unsaved.append(
                        (result, replay if isinstance(replay, bytes) else pack_replay(replay))
                    )
                if self._on_game:
                    whole = unpack_replay(replay, "a worker") if isinstance(replay, bytes) else replay
                    for call in self._on_game:
                        call(result, whole)
            if time.monotonic() - self._saved_at >= _SAVE_SECONDS:
                self.save()
                self.on_save()
                self._saved_at = time.monotonic()
        return not self.missing(missing)

    def save(self) -> None:
        if self._store:
            self._store.add_games(self._unsaved)
            if self._unsaved and self.statistics.totals:
                self._store.set_fact(STATS_FACT, self.statistics.totals)
        self._unsaved.clear()
