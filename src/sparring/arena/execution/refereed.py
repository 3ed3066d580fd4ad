"""Play fixtures through the user's own referee program."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence

from sparring.agents.bots.referee import RefereePool
from sparring.agents.bots.verdicts import RefereeVerdict
from sparring.arena.execution.cores import games_at_once
from sparring.arena.fixtures import Fixture
from sparring.errors import SparringError
from sparring.games.seeds import derive
from sparring.store.records import Result, forfeit_outcomes
from sparring.store.replays import Replay

_ATTEMPTS = 3


class RefereeMatchRunner:
    """Plays fixtures through a referee, with the same attributes as `LocalMatchRunner`.

    The pool's `names` are the players. `game` is only a label.
    """

    def __init__(self, game: str, pool: RefereePool, parallel: int | None) -> None:
        self.width = games_at_once(1, parallel)
        self.slow, self.cores_per_game = set(pool.names), 1
        self._game, self._pool = game, pool
        self._places = {name: index for index, name in enumerate(pool.names)}

    def close(self) -> None:
        self._pool.close()

    def play_order(self, fixture: Fixture) -> tuple[str, int]:
        return "", fixture.opening

    def play(
        self, fixtures: Sequence[Fixture], may_start: Callable[[], bool]
    ) -> Iterator[list[tuple[Result, Replay]]]:
        waiting = deque(sorted(fixtures, key=self.play_order))
        failures: Counter[Fixture] = Counter()
        while True:
            while waiting and self._pool.running < self.width and may_start():
                fixture = waiting.popleft()
                self._pool.start(fixture, [self._places[name] for name in fixture.players], _seed(fixture))
            if not self._pool.running:
                return
            ended = self._pool.advance()
            yield [self._finish(fixture, verdict) for fixture, verdict in ended if verdict.scores]
            for fixture, verdict in ended:
                if verdict.scores:
                    continue
                failures[fixture] += 1
                if failures[fixture] == _ATTEMPTS:
                    game = " against ".join(fixture.players)
                    raise SparringError(
                        f"{game} failed {_ATTEMPTS} times, and was not scored: {verdict.reason}"
                    )
                waiting.appendleft(fixture)

    def _finish(self, fixture: Fixture, verdict: RefereeVerdict) -> tuple[Result, Replay]:
        outcomes = verdict.scores or ()
        if verdict.forfeit is not None:
            outcomes = forfeit_outcomes(verdict.forfeit, len(fixture.players))
        result = Result(
            fixture.pairing,
            fixture.number,
            fixture.round,
            fixture.players,
            outcomes,
            steps=0,
            ending="finished" if verdict.forfeit is None else "forfeit",
            forfeiter=verdict.forfeit,
            reason="" if verdict.reason in ("finished", "forfeit") else verdict.reason,
            stats=verdict.stats,
        )
        return result, Replay(
            self._game, {}, 0, _seed(fixture), fixture.players, logs={"referee": verdict.log}
        )


def _seed(fixture: Fixture) -> int:
    return derive(int(fixture.pairing, 16), fixture.opening).item()
