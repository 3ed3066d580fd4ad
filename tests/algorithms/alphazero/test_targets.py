import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sparring import make_game
from sparring.algorithms.alphazero.loss import ILLEGAL, Targets, alphazero_loss
from sparring.algorithms.alphazero.loss_kernels import LOSSES, loss_gradients
from sparring.algorithms.alphazero.replay_buffer import ReplayBuffer, Samples
from sparring.algorithms.alphazero.settings import AlphaZeroLearnSettings
from sparring.algorithms.alphazero.value_targets import (
    Moves,
    Step,
    endings,
    moves_left_targets,
    reply_targets,
    value_targets,
)
from sparring.nets.network import Outputs


@given(
    moves=st.integers(1, 12),
    final=st.tuples(st.integers(0, 9), st.integers(0, 2)),
    reply=st.booleans(),
    left=st.sampled_from([0, 8]),
    seed=st.integers(0, 99),
)
def test_the_kernels_gradients_are_those_of_the_plain_loss(moves, final, reply, left, seed):
    generator, widths = np.random.default_rng(seed), Targets(moves, *final, moves * reply, left)
    outputs = generator.normal(0, 3, (5, sum(widths) + 1)).astype(np.float32)
    policies, values = generator.random((5, sum(widths)), np.float32), generator.random((5, 1), np.float32)
    policies[:, 1:moves][generator.random((5, moves - 1)) < 0.3] = ILLEGAL
    policies[0, moves:], policies[1, moves : moves + widths.final] = 0, ILLEGAL
    gradients, sums = loss_gradients(outputs, policies, values, tuple(widths), 2.0, 3.0, 0.25)

    leaf, settings = torch.tensor(outputs, requires_grad=True), AlphaZeroLearnSettings(target_weight=3)
    network_outputs = Outputs(leaf[:, :moves], leaf[:, moves:], None)
    loss, parts = alphazero_loss(
        network_outputs, torch.tensor(policies), torch.tensor(values), widths, settings
    )
    loss.sum().backward()
    assert gradients == pytest.approx(leaf.grad.numpy(), abs=1e-4)
    expected = [parts[name].sum().item() if name in parts else 0 for name in LOSSES]
    assert sums == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_the_loss_of_a_uniform_policy_and_a_wrong_value_is_as_the_paper_gives_it():
    outputs = Outputs(torch.zeros(1, 4), torch.tensor([[0.5]]), None)
    target, settings = torch.tensor([[0.25, 0.75, ILLEGAL, 0]]), AlphaZeroLearnSettings(value_weight=1)
    loss, _ = alphazero_loss(outputs, target, torch.tensor([-1.0]), Targets(4), settings)
    assert loss.item() == pytest.approx(np.log(3) + 1.5**2)


def test_one_legal_move_in_2000_has_probability_1_entropy_0_and_finite_gradients():
    outputs = np.random.default_rng(0).normal(0, 50, (4, 2001)).astype(np.float32)
    policies = np.full((4, 2000), ILLEGAL, np.float32)
    policies[:, 1234] = 1
    gradients, sums = loss_gradients(
        outputs, policies, outputs[:, -1:].copy(), tuple(Targets(2000)), 1.0, 1.0, 1.0
    )
    assert not gradients.any() and not sums.any()


def test_a_mirrored_sample_has_its_reply_mirrored_and_its_moves_left_as_they_were():
    spec = make_game("connect4").spec
    window = ReplayBuffer(spec, AlphaZeroLearnSettings(window=4, reply_head=True, moves_left_head=True))
    targets = np.hstack([np.eye(7)[[0]], np.eye(7)[[2]], np.eye(8)[[1]]], dtype=np.float32)
    window.add(Samples(np.eye(1, spec.feature_count, dtype=np.uint8), targets, np.zeros(1, np.float32)))
    drawn = window.sample(50, np.random.default_rng(0)).policies
    assert {tuple(np.flatnonzero(row).tolist()) for row in drawn} == {(0, 9, 15), (6, 11, 15)}


def test_a_turned_sample_has_its_owners_turned_with_its_stones_and_its_margin_as_it_was():
    spec = make_game("othello").spec
    window = ReplayBuffer(spec, AlphaZeroLearnSettings(window=4, target_weight=1, reply_head=True))
    targets = np.hstack([np.eye(65)[[1]], np.eye(64)[[1]], [[0.25]], np.eye(65)[[1]]], dtype=np.float32)
    window.add(Samples(np.eye(1, spec.feature_count, 1, np.uint8), targets, np.zeros(1, np.float32)))
    drawn = window.sample(200, np.random.default_rng(0))
    policy, owner, margin, reply = np.split(drawn.policies, [65, 129, 130], axis=1)
    stones = drawn.features.argmax(axis=1)
    assert len(set(stones)) == 8 and (margin == 0.25).all()
    assert all((part.argmax(axis=1) == stones).all() for part in (policy, owner, reply))


def steps(*moves):
    """Each move is (team, search value, whether it was on-policy, its outcome if it ended the game).

    A rival's has no search value. An outcome of "forfeit" gives the game up after that move. A move's policy
    is its number, from 1.
    """
    only, played = np.zeros(1, int), []
    for number, (team, value, trusted, end) in enumerate(moves, 1):
        samples = Samples(None, np.array([[number, ILLEGAL]]), np.array([value]))
        own = Moves(only, samples, np.array([team]), np.array([trusted]), np.array([True]))
        over = end not in (None, "forfeit")
        outcomes = np.array([[1, -1]]) * (1 - 2 * team) * (end if over else 0)
        played.append(Step(only, np.array([over]), outcomes, None if value is None else own))
        played[-1].dropped = [0] * (end == "forfeit")
    return played


def targets(*moves, discount=1.0, value_lambda=1.0):
    return np.concatenate(value_targets(steps(*moves), 1, discount, value_lambda)).tolist()


def test_a_reply_is_the_other_teams_very_next_search_in_the_same_game():
    teams_and_ends = (0, None), (1, None), (1, None), (0, 1), (1, "forfeit"), (0, None), None, (1, None)
    played = steps(*((own[0], 0, True, own[1]) if own else (1, None, True, None) for own in teams_and_ends))
    assert np.concatenate(reply_targets(played, 1, 2)).tolist() == [[n, 0] for n in (2, 0, 4, 0, 0, 0, 0)]


def test_moves_left_are_counted_to_the_end_and_unknown_where_too_little_was_seen():
    ends = [None] * 9 + [1] + [None, "forfeit"] + [None] * 9
    classes = np.concatenate(moves_left_targets(steps(*((0, 0, True, end) for end in ends)), 1))
    assert (classes @ np.arange(1, 9)).tolist() == [8, 8, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0, 8, 8] + [0] * 7


def test_each_move_gets_the_targets_of_its_own_games_end_from_its_own_side():
    teams_and_ends = (0, None), (1, 1), (0, "forfeit"), (1, None), (0, 1), (1, None), (0, None)
    played = steps(*((team, 0, True, end) for team, end in teams_and_ends))
    for step, margin in ((played[1], 0.5), (played[4], -1)):
        step.final_targets = np.array([[[margin], [-margin]]], np.float32)
    ends = endings(played, 1, 1)
    assert np.concatenate(ends.stopped).tolist() == [True] * 5 + [False] * 2
    assert ends.targets[np.concatenate(ends.rows), 0].tolist() == [
        0.75,
        0.25,
        ILLEGAL,
        1,
        0,
        ILLEGAL,
        ILLEGAL,
    ]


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
