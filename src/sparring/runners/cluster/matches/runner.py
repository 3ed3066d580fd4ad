"""Play an event's games on a cluster's workers. A game counts when its result reaches the driver."""

import json
import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sparring.agents.bots.description import Bot
from sparring.agents.interface import Agent
from sparring.arena.execution.batches import MatchBatch, WarnOnce, put_back
from sparring.arena.execution.event import RunnerFactory
from sparring.arena.execution.loading import EventSpec, LocalEvent
from sparring.arena.fixtures import Fixture
from sparring.games.interface import Game
from sparring.runners.cluster.connection.cluster import Cluster
from sparring.runners.cluster.matches.dispatch import MatchDispatcher, is_machine_failure
from sparring.runners.cluster.matches.entrants import pack_bot, pack_entrant
from sparring.runners.cluster.matches.worker import MatchWorker
from sparring.runners.cluster.shipping.bundle import pack
from sparring.runners.cluster.workers.dispatch import Job
from sparring.runners.cluster.workers.pool import WorkerPool
from sparring.store.records import Result
from sparring.store.replays import Replay

_MOST_IN_A_BATCH = {False: 4096, True: 256}
# A worker gets at least this many games without bots, because fewer would be too small a batch.
_FEWEST_IN_A_BATCH = 8


def on_cluster(cluster: Cluster) -> RunnerFactory:
    return partial(ClusterMatchRunner, cluster)


class ClusterMatchRunner:
    """Plays games on the cluster. The games of a player that cannot be sent there are played locally."""

    def __init__(self, cluster: Cluster, spec: EventSpec, event: LocalEvent) -> None:
        plan, game = spec.plan, spec.game if isinstance(spec.game, Game) else None
        self._cluster, self._local, self._parallel = cluster, event.runner, plan.parallel
        # Schedules size their rounds by this. It usually equals the local width, so the rounds are the same.
        self.width = plan.parallel if plan.parallel and self._local.slow else self._local.width
        self._warn = WarnOnce()
        bundle = pack(game)
        bundle.manifest.homes.append(str(Path.cwd()))
        if plan.openings:
            bundle.add(Path(plan.openings))
        players, portable = [], []
        for player, entrant in zip(event.players, spec.entrants, strict=True):
            if found := pack_entrant(entrant, bundle, plan.bot_limits().isolate, bool(plan.referee)):
                players.append((player.name, event.code_of(player)))
                portable.append(replace(found, terms=entrant.terms))
            elif isinstance(entrant.source, Agent):
                self._warn(f"'{player.name}' is an object of this process, so its games are played here")
        self._portable_names = {name for name, _ in players}
        referee = plan.referee and pack_bot(Bot("cmd:" + plan.referee.removeprefix("cmd:")), bundle, False)
        worker_plan = plan.model_copy(update={"parallel": 1, "referee": referee and referee[0].command})
        self._pool = WorkerPool(
            cluster,
            MatchWorker,
            replace(spec, entrants=(), plan=worker_plan),
            portable,
            Path.cwd(),
            json.dumps([players, dict(game.options) if game else {}]).encode(),
            bundle=bundle,
            cores=self._cores_for_a_game(),
            name="player",
            most=0,
        )
        self._dispatcher = MatchDispatcher(self._pool, self._warn)

    def close(self) -> None:
        try:
            self._pool.close()
        finally:
            self._local.close()

    def play(
        self, fixtures: Sequence[Fixture], may_start: Callable[[], bool]
    ) -> Iterator[Sequence[tuple[Result, Replay | bytes]]]:
        remote = [fixture for fixture in fixtures if self._portable_names.issuperset(fixture.players)]
        quick = [fixture for fixture in remote if not self._is_slow(fixture)]
        slow = sorted(filter(self._is_slow, remote), key=self._local.play_order)
        useful = math.ceil(len(quick) / _FEWEST_IN_A_BATCH) + min(len(slow), self._parallel or len(slow))
        self._pool.most = max(self._pool.most or 0, useful)
        yield from self._play_remotely({True: deque(slow), False: deque(quick)}, may_start)
        local = [fixture for fixture in fixtures if not self._portable_names.issuperset(fixture.players)]
        yield from self._local.play(local, may_start)

    def _play_remotely(
        self, waiting: dict[bool, deque[Fixture]], may_start: Callable[[], bool]
    ) -> Iterator[list[tuple[Result, bytes]]]:
        """Send the fixtures out in batches. `waiting` has a queue for games with bots, and one without."""
        running: Counter[bool] = Counter()
        ended: list[tuple[Result, bytes]] = []

        def next_job(slow: bool, size: int) -> Job | None:
            queue, most = waiting[slow], self._parallel if slow and self._parallel else math.inf
            if not (queue and running[slow] < most and may_start()):
                return None
            running[slow] += 1
            sent = [queue.popleft() for _ in range(min(size, len(queue)))]
            return Job("play", (sent,), partial(done, slow, sent), partial(failed, slow, sent))

        def done(slow: bool, sent: list[Fixture], batch: MatchBatch, _: object = None) -> None:
            for message in batch.warnings:
                self._warn(message)
            put_back(waiting[slow], sent, (result for result, _ in batch.games))
            running[slow] -= 1
            ended.extend(batch.games)

        def failed(slow: bool, sent: list[Fixture], error: BaseException) -> None:
            if not is_machine_failure(error):
                raise error
            done(slow, sent, MatchBatch())

        if any(waiting.values()):
            self._dispatcher.collect(0)  # This starts the workers without delay.
        while running.total() or (any(waiting.values()) and may_start()):
            self._cluster.nodes()  # This raises once the head is gone.
            self._dispatcher.hand_out(
                *(partial(next_job, slow, self._batch_size(len(waiting[slow]), slow)) for slow in waiting)
            )
            self._dispatcher.collect()
            yield ended.copy()
            ended.clear()

    def _batch_size(self, games: int, slow: bool) -> int:
        even = math.ceil(games / max(1, self._pool.wanted))
        return min(max(even, 1 if slow else _FEWEST_IN_A_BATCH), _MOST_IN_A_BATCH[slow])

    def _is_slow(self, fixture: Fixture) -> bool:
        return not self._local.slow.isdisjoint(fixture.players)

    def _cores_for_a_game(self) -> int:
        """Return a core for each bot that thinks at one time, up to the size of the largest machine."""
        wanted = self._local.cores_per_game if self._local.slow else 1
        return next((cores for cores in range(wanted, 1, -1) if self._cluster.room_for(cores)), 1)
