"""How fast a game, its search and its learning run on this machine."""

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparring.agents.loading import find_saved
from sparring.agents.saved import read_saved
from sparring.agents.simple import RandomAgent
from sparring.errors import InputError
from sparring.games.interface import Game
from sparring.games.loading import make_game
from sparring.learn.alphazero import AlphaZero, why_unsuited
from sparring.learn.self_play import SelfPlay
from sparring.nets.hardware import place
from sparring.nets.inference import Inference
from sparring.nets.networks import build_network
from sparring.play.table import Table
from sparring.processes.machine import available_cores, cpu_name
from sparring.runners.local import LocalRunner
from sparring.training.request import new_run


@dataclass(frozen=True)
class Speed:
    """Random play is on one core, observations included. The rest is None if AlphaZero does not suit."""

    game: str
    cpu: str
    compiled: bool
    random_steps_per_second: float
    cores: int | None = None
    device: str | None = None
    precision: str | None = None
    simulations_per_second: float | None = None
    share_outside_network: float | None = None
    trained_positions_per_second: float | None = None


def bench(
    game: str | os.PathLike[str] | Game,
    agent: str | os.PathLike[str] | None = None,
    seconds: float = 3.0,
    settings: Mapping[str, Any] | None = None,
) -> Speed:
    """Time each part for `seconds`, with `train`'s settings, and with `agent`'s network if given."""
    if not 0 < seconds <= 3600:
        raise InputError(f"seconds must be above 0 and at most 3600, not {seconds}")
    rules = make_game(game)
    basics = rules.label, cpu_name(), rules.compiled
    if reason := why_unsuited(rules):
        if settings or agent:
            raise InputError(
                f"only random play can be timed in {rules.label}, which takes no settings: {reason}"
            )
        return Speed(*basics, _random_play(rules, seconds))
    resolved = new_run(rules, settings or {})[1]
    network = build_network(rules.spec, resolved.network)
    if agent:
        network = read_saved(find_saved(os.fspath(agent))[0], os.fspath(agent), rules)[2]
    placement, cores = place(resolved.device, resolved.precision), resolved.cores or available_cores()
    learner = AlphaZero(rules, network, resolved.learn, placement)
    generator = np.random.default_rng(resolved.seed)
    timers = [_Timed(Inference(network, placement)) for _ in range(cores if rules.compiled else 1)]
    actors = [
        _Timed(SelfPlay(rules, timer, resolved.search, resolved.self_play, resolved.learn.discount, own).play)
        for timer, own in zip(timers, generator.spawn(len(timers)), strict=True)
    ]

    def play() -> int:
        played = runner.each(actors, lambda actor: actor(resolved.self_play.round_moves))
        for samples in filter(None, (experience.samples for experience in played)):
            learner.window.add(samples)
        return sum(experience.simulations for experience in played)

    def learn() -> int:
        learner.update(learner.window.sample(resolved.learn.batch, generator), 0)
        return resolved.learn.batch

    with LocalRunner(cores) as runner:
        play()
        for timer in timers + actors:
            timer.seconds = 0
        simulations = _rate(play, seconds)
        outside = 1 - sum(timer.seconds for timer in timers) / sum(actor.seconds for actor in actors)
        trained = _rate(learn, seconds)
    hardware = cores, placement.device, placement.precision
    return Speed(*basics, _random_play(rules, seconds), *hardware, simulations, outside, trained)


class _Timed:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function, self.seconds = function, 0.0

    def __call__(self, argument: Any) -> Any:
        began = time.perf_counter()
        answer = self._function(argument)
        self.seconds += time.perf_counter() - began
        return answer


def _rate(work: Callable[[], int], seconds: float) -> float:
    work()  # Warms the caches.
    began, done = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < seconds:
        done += work()
    return done / spent


def _random_play(game: Game, seconds: float) -> float:
    size, generator = 4096 if game.compiled else 256, np.random.default_rng(0)
    table = Table(game, [RandomAgent(game)], size)

    def step() -> int:
        idle = np.flatnonzero(~table.playing)
        table.start(idle, generator.integers(2**63, size=len(idle), dtype=np.uint64), 0)
        table.batch.observe(*np.nonzero(table.batch.active))
        table.advance()
        return size

    return _rate(step, seconds)
