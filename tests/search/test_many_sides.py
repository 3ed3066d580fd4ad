"""Search and AlphaZero for one team, and for three or more."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import sparring
from sparring.agents.saved import read_card
from sparring.algorithms.alphazero.replay_buffer import Samples
from sparring.algorithms.alphazero.value_targets import Moves, Step, value_targets
from sparring.nets.engines import best_engine
from sparring.nets.hardware import Placement
from sparring.nets.network import build_networks
from sparring.nets.settings import NetworkSettings

THREE = Path(__file__).parents[2] / "benchmarks/games/rules/connect4_for_three.py"
SMALL = {"network.width": 32, "network.depth": 1, "cores": 1, "evaluation.games": 0, "workers": False}


class Tree:
    """Three seats each choose one of three moves, twice over. The ending's number decides the ranking."""

    seats, moves = 3, (0, 1, 2)

    def __init__(self, seed=0):
        self.seed, self.path, self.seat = seed, (), 0

    def legal_moves(self):
        return self.moves

    def apply(self, move):
        self.path, self.seat = (*self.path, move), (self.seat + 1) % 3

    def outcome(self):
        return None if len(self.path) < 3 else ranking(self.seed, self.path)

    def observe(self, seat):
        return [*self.path, -1, -1, -1][:3]


class Errands:
    """Take three steps. Going left pays 1 at once, and going right all the way pays 50 at the end."""

    seats, moves = 1, ("left", "right")

    def __init__(self):
        self.path, self.seat = [], 0

    def legal_moves(self):
        return self.moves

    def apply(self, move):
        self.path.append(move)

    def outcome(self):
        return None if len(self.path) < 3 else [self.path.count("left") or 50]

    def observe(self, seat):
        return [
            [step < len(self.path) and self.path[step] == move for move in self.moves] for step in range(3)
        ]


def ranking(seed, path):
    return np.random.default_rng([seed, *path]).permutation(3).tolist()


@cache
def results(seed, path):
    """Give every ranking that best play by each seat for itself can lead to."""
    if len(path) == 3:
        return {tuple(ranking(seed, path))}
    mover, options = len(path), [results(seed, (*path, move)) for move in range(3)]
    sure = max(min(result[mover] for result in option) for option in options)
    return {result for option in options for result in option if result[mover] >= sure}


@settings(max_examples=25)
@given(st.integers(0, 10_000))
def test_each_seat_is_expected_to_play_for_itself(seed):
    (found,) = sparring.analyse("mcts:sims=400", game=sparring.make_game(Tree, seed=seed))
    sure = max(min(result[0] for result in results(seed, (move,))) for move in range(3))
    assert max(result[0] for result in results(seed, (found.best,))) >= sure
    assert found.value >= sure - 1.01


def test_a_seat_blocks_the_next_one():
    agent = sparring.load_agent("mcts:sims=2000", THREE)
    # Seat 1 has three in column 2, and moves next.
    assert agent.choose("127329528") == "2"


@pytest.mark.parametrize("kind", ["residual", "conv"])
def test_compiled_networks_give_each_teams_value_as_torch_does(kind):
    spec = sparring.make_game(THREE).spec
    network = build_networks(spec, NetworkSettings(kind=kind, width=16, depth=1), True)["player"]
    for weight in network.parameters():
        torch.nn.init.normal_(weight, 0, 0.08, torch.Generator().manual_seed(weight.numel()))
    features = np.random.default_rng(0).integers(2, size=(5, spec.feature_count)).astype(np.float32)
    wanted = torch.cat(network(torch.from_numpy(features))[:2], dim=1).detach().numpy()
    assert wanted.shape == (5, 9 + 3)
    np.testing.assert_allclose(
        best_engine(network, Placement("cpu", "fp32"))(features, None), wanted, atol=1e-4
    )


def steps_of(teams, values, outcomes, rewards):
    only = np.zeros(1, np.int64)
    steps = [
        Step(
            only,
            np.array([number == len(values) - 1]),
            np.array([outcomes], np.float32),
            Moves(only, Samples(None, None, np.array([value])), only + number % teams, only == 0, only == 0),
            rewards=reward,
        )
        for number, (value, reward) in enumerate(zip(values, rewards, strict=True))
    ]
    return [*steps, Step(only, only != 0, steps[0].outcomes, None)]


def test_targets_start_with_the_movers_team():
    steps = steps_of(3, [[0, 0, 0], [0, 0, 0]], [1, 0, -1], [0, 0])
    assert np.concatenate(value_targets(steps, 1, 1, 1)).tolist() == [[1, 0, -1], [0, -1, 1]]


def test_targets_of_a_scored_game_are_the_returns_still_to_come():
    steps = steps_of(1, [7, 7, 7], [0], [1, 2, 4])
    assert np.concatenate(value_targets(steps, 1, 0.5, 1)).tolist() == [1 + 1 + 1, 2 + 2, 4]


def test_three_seats_train_by_alphazero_and_resume(tmp_path):
    game = sparring.make_game(THREE, width=4, height=4, k=3)
    small = SMALL | {"self_play.games": 128, "learn.batch": 256}
    first = sparring.train(game, tmp_path, steps=20_000, settings=small)
    assert (
        first.algo == "alphazero"
        and sparring.train(None, tmp_path, steps=30_000, resume=True).updates > first.updates
    )
    assert read_card(next((tmp_path / "agents").iterdir())).format == 4
    assert sparring.match(game, f"agent={tmp_path}:sims=0", "random", 300).score > 0.65


def test_one_seat_learns_a_score_far_above_that_of_greedy_play(tmp_path):
    small = SMALL | {"algo": "alphazero", "self_play.games": 32, "learn.batch": 32, "search.sims": 8}
    run = sparring.train(Errands, tmp_path, steps=2500, settings=small)
    assert sparring.mean_return(sparring.load_agent(run, sims=0), games=4) == 50
    assert sparring.analyse(run, sims=2)[0].value == pytest.approx(50, rel=0.3)
