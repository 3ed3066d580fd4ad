import math

import numpy as np
import pytest
import torch

from sparring import make_game
from sparring.learn.alphazero import AlphaZero, losses
from sparring.learn.optimiser import orthogonalise
from sparring.learn.self_play import Moves, SelfPlay, Step, value_targets
from sparring.learn.settings import LearnSettings, SelfPlaySettings
from sparring.learn.window import ILLEGAL, Samples
from sparring.nets.hardware import place
from sparring.nets.inference import Inference
from sparring.nets.networks import build_networks
from sparring.nets.settings import NetworkSettings
from sparring.search.settings import SearchSettings

GAME = make_game("mnk")
CUDA = pytest.param(
    "cuda", marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
)


def learner(kind="residual", device="cpu", precision="fp32"):
    network = build_networks(GAME.spec, NetworkSettings(kind=kind, width=16, depth=1), True)["player"]
    return AlphaZero(GAME, network, LearnSettings(window=100, learning_rate=0.02), place(device, precision))


def lesson():
    """The best move is the one own stone's cell, and the value tells whether that is the first cell."""
    cells = np.eye(9, dtype=np.float32)
    return Samples(np.hstack([cells, 0 * cells]), cells, cells[0] - 0.5)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("kind", ["mlp", "residual", "conv"])
def test_a_network_learns_its_targets(kind, precision, device):
    student, batch = learner(kind, device, precision), lesson()
    for update in range(150):
        student.update(batch, update / 150)
    outputs = Inference(student.network, place(device, precision))(np.tile(batch.features, (3, 1)))[-9:]
    assert outputs[:, :9].argmax(axis=1).tolist() == list(range(9))
    assert outputs[:, 9] == pytest.approx(batch.values, abs=0.1)
    assert (outputs[:, 10] == -outputs[:, 9]).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_one_legal_move_in_2000_has_probability_1_entropy_0_and_finite_gradients(dtype):
    logits = (
        (50 * torch.randn(4, 2000, generator=torch.Generator().manual_seed(0))).to(dtype).requires_grad_()
    )
    targets = torch.full((4, 2000), ILLEGAL)
    targets[:, 1234] = 1
    terms = losses(logits, torch.zeros(4), targets, torch.zeros(4))
    terms["policy_loss"].backward()
    assert (terms["policy_loss"], terms["entropy"]) == (0, 0)
    assert (logits.grad == 0).all()


@pytest.mark.parametrize("part", ["features", "policies", "values"])
def test_an_update_with_nan_is_refused_and_changes_nothing(part):
    student, batch = learner(), lesson()
    student.update(batch, 0)
    before = {name: array.copy() for name, array in student.state().items()}
    getattr(batch, part)[3] = math.nan
    assert student.update(batch, 0) is None
    assert all(np.array_equal(array, before[name]) for name, array in student.state().items())


def test_a_restored_learner_makes_the_same_next_update():
    original, restored = learner(), learner()
    for _ in range(5):
        original.update(lesson(), 0)
    restored.restore(original.state())
    assert original.update(lesson(), 0.5) == restored.update(lesson(), 0.5)
    assert all(np.array_equal(array, restored.state()[name]) for name, array in original.state().items())


def test_the_learning_rate_warms_up_and_then_falls_to_nothing_with_the_budget():
    student = learner()
    rates = [student.update(lesson(), 0)["learning_rate"] for _ in range(40)]
    assert rates[0] < rates[10] < rates[-1] == 0.02
    assert [student.learning_rate(progress) for progress in (0.5, 1)] == [0.01, 0]


@pytest.mark.parametrize("shape", [(8, 32), (32, 8)])
def test_muon_keeps_a_gradients_directions_and_evens_out_their_sizes(shape):
    generator = torch.Generator().manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=generator), full_matrices=False)
    sizes = left.T @ orthogonalise(left @ torch.logspace(-1, 0, 8).diag() @ right) @ right.T
    assert ((sizes.diag() > 0.6) & (sizes.diag() < 1.3)).all()
    assert (sizes - sizes.diag().diag()).abs().max() < 1e-3


def targets(*moves, discount=1.0, value_lambda=1.0):
    """Each move is (team, search value, whether it was on-policy, its outcome if it ended the game).

    A rival's has no search value. An outcome of "forfeit" gives the game up after that move.
    """
    only, played = np.zeros(1, int), []
    for team, value, trusted, end in moves:
        own = Moves(only, Samples(None, None, np.array([value])), np.array([team]), np.array([trusted]))
        over = end not in (None, "forfeit")
        outcomes = np.array([[1, -1]]) * (1 - 2 * team) * (end if over else 0)
        played.append(Step(only, np.array([over]), outcomes, None if value is None else own))
        played[-1].dropped = [0] * (end == "forfeit")
    return np.concatenate(value_targets(played, 1, discount, value_lambda)).tolist()


def test_a_rivals_moves_pass_its_win_back_and_nothing_leaks_from_the_game_after_a_forfeit():
    lost = (0, 0, True, None), (1, None, True, 1)
    forfeited = (0, 0.125, True, "forfeit")
    assert targets(forfeited, *lost, (0, 0.5, True, None), discount=0.5) == [0.125, -0.25, 0.5]


def test_value_targets_follow_the_seat_and_not_the_parity_of_the_move():
    game = [(0, 0, True, None), (0, 0, True, None), (1, 0, True, None), (1, 0, True, 1)]
    assert targets(*game, (0, 0.25, True, None), discount=0.5) == [-1 / 16, -1 / 8, 1 / 4, 1 / 2, 0.25]


def test_an_exploring_move_does_not_spoil_earlier_targets():
    assert targets((1, 0, True, None), (0, 0.5, False, None), (1, 0, True, 1), (0, 0, True, None))[:3] == [
        -0.5,
        0.5,
        1,
    ]


def test_lambda_mixes_the_search_value_with_what_followed():
    assert targets((0, 0.5, True, -1), (0, 0, True, None), value_lambda=0.25)[0] == 0.125


def test_self_play_hands_over_every_move_once_with_a_policy_on_its_legal_moves():
    predict = Inference(learner().network, place("cpu", "fp32"))
    settings = SelfPlaySettings(games=10, round_moves=4)
    actor = SelfPlay(
        GAME, predict, SearchSettings(sims=8, method="gumbel"), settings, 0.9, np.random.default_rng(0)
    )
    actor.begin()
    rounds = [actor.play(4) for _ in range(5)]
    assert [len(played.samples.values) if played.samples else 0 for played in rounds] == [0, 40, 40, 40, 40]
    assert 200 / 9 - 10 < sum(played.games for played in rounds) <= 200 / 5
    for features, policies, values in (played.samples for played in rounds[1:]):
        assert ((policies == ILLEGAL) == features.reshape(-1, 2, 9).any(axis=1)).all()
        assert np.allclose(policies.clip(0).sum(axis=1), 1)
        assert np.abs(values).max() <= 0.9 + 1e-6


def test_raw_counts_are_learned_as_well_as_ones():
    network = build_networks(
        GAME.spec, NetworkSettings(width=16), True, largest={"board": np.full((2, 3, 3), 5000)}
    )["player"]
    student = AlphaZero(GAME, network, LearnSettings(window=100), place("cpu", "fp32"))
    batch = lesson()._replace(features=5000 * lesson().features)
    metrics = [student.update(batch, update / 150) for update in range(150)]
    assert metrics[-1]["policy_loss"] < 0.1
