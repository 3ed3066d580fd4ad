"""What other cores compile while a run with a cold cache starts. `games/compile_ahead.py` runs it."""

import copy
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from sparring.agents.searching import network_agent
from sparring.algorithms.interface import LearnerContext, never
from sparring.algorithms.settings import TrainSettings
from sparring.games.compile_ahead import Task, compiling_ahead
from sparring.games.functions import FunctionGame
from sparring.games.interface import Game
from sparring.nets.engines import best_pass, can_fuse
from sparring.nets.flat import FlatWeights
from sparring.nets.inference import Inference
from sparring.processes.machine import available_cores
from sparring.runners.local import LocalRunner, use_threads
from sparring.search.mcts import why_unsearchable
from sparring.training.setup.plan import Plan

ROWS = 8


def rehearsing_game(game: Game, settings: TrainSettings) -> AbstractContextManager[None]:
    """This process compiles `reset` and `step` first, so the helpers take the loops that come after them."""
    loops = partial(_loops, game, "legal", "observe", "baseline", "targets")
    return compiling_ahead(loops, _cores(settings))


def rehearsing_run(plan: Plan) -> AbstractContextManager[None]:
    return compiling_ahead(partial(run_tasks, plan), _cores(plan.settings))


def run_tasks(plan: Plan) -> list[Task]:
    """List the tasks in the order that suits one helper, while this process compiles what the actors need."""
    game, tasks = plan.game, list[Task]()
    # A fork cannot use a GPU, and a user's own Python must not run where they do not expect it.
    if plan.placement.device == "cpu" and not (plan.algorithm.files or plan.settings.network.file):
        tasks += [partial(_learn, plan), partial(_infer, plan), partial(_backpropagate, plan)]
    if game.compiled and plan.algorithm.plays_games:
        if plan.algorithm.searches:
            tasks += [partial(_search, plan), *_loops(game, "branch", "targets")]
        if game.spec.teams > 1:  # Evaluations meet the scripted agent, or else a search with rollouts.
            tasks += _loops(game, "baseline" if game.has_baseline or why_unsearchable(game) else "play_out")
    return tasks


def _cores(settings: TrainSettings) -> int:
    return min(settings.cores or available_cores(), available_cores())


def _loops(game: Game, *names: str) -> list[Task]:
    return game.rehearsals(*names) if isinstance(game, FunctionGame) else []


def _private(plan: Plan) -> Plan:
    """Give a plan with small updates and its own weights. The run's may be in memory that its forks share."""
    use_threads(1)  # Torch's other threads do not exist in a fork.
    networks, critics = copy.deepcopy((plan.networks, plan.critics))
    learn = plan.settings.learn.model_copy(update={"batch": ROWS})
    settings = plan.settings.model_copy(update={"learn": learn})
    return replace(plan, settings=settings, networks=networks, critics=critics)


def _learn(plan: Plan) -> None:
    plan = _private(plan)
    if (experience := plan.algorithm.made_up_experience(plan)) is not None:
        learner = plan.algorithm.learner(LearnerContext(plan, LocalRunner(1)))
        learner.add([experience])
        for _ in learner.learn((0, 1), lambda _: 0.0, never):
            pass


def _backpropagate(plan: Plan) -> None:
    """Compile the network's passes, which `_learn` reaches only after its loss."""
    plan = _private(plan)
    if plan.algorithm.made_up_experience(plan) is None:
        return
    for role, network in plan.networks.items():
        if can_fuse(network, plan.placement):
            weights, features = FlatWeights(network), _features(plan, role)
            passes = best_pass(network, weights, weights.values.clone(), plan.placement)
            passes.begin()
            # A replay buffer of searches gives its features as floats.
            features = features.astype(np.float32) if plan.algorithm.searches else features
            passes.backward(passes.forward(features, np.arange(ROWS), torch.zeros(ROWS, network.memory_size)))
            passes.finish()


def _infer(plan: Plan) -> None:
    for role, network in _private(plan).networks.items():
        memory = np.zeros((ROWS, network.memory_size), np.float32) if network.memory_size else None
        Inference(network, plan.placement)(_features(plan, role), memory)


def _features(plan: Plan, role: str) -> np.ndarray:
    dtype = np.result_type(*(space.dtype for space in plan.game.spec.roles[role].observations.values()))
    return np.zeros((ROWS, len(plan.networks[role].input.scale)), dtype)


def _search(plan: Plan) -> None:
    """A search of no positions skips the kernels for new roots, which this process is compiling meanwhile."""
    agent = network_agent("rehearsal", plan.game, plan.algorithm.search_settings(plan), np.asarray, 1.0)
    none = np.zeros(0, np.int64)
    agent.remember(2).search(none, plan.game.batch(2), none, none.astype(np.uint64))
