from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import sparring
from sparring.agents.loading import open_saved
from sparring.algorithms.policy_gradient.equivariance import TiedWeights, symmetry_group, tie
from sparring.games.spec import Symmetry, turn_based
from sparring.nets.flat import FlatWeights
from sparring.nets.network import build_networks
from sparring.nets.settings import NetworkSettings

SPEC = turn_based((2, 3, 3), 10, symmetries=sparring.square_symmetries(3, other_moves=1))
TICTACTOE = "mnk:m=3,n=3,k=3"


def random_network(seed=0, **shape):
    shape = NetworkSettings(**{"kind": "mlp", "width": 16, "depth": 2} | shape)
    largest = {"board": np.arange(18).reshape(2, 3, 3)}
    network = build_networks(SPEC, shape, False, seed, largest)["player"]
    generator = torch.Generator().manual_seed(seed)
    for weight in network.parameters():
        weight.data.normal_(0, 0.3, generator=generator)
    return network


def asymmetry(network, spec):
    """Give the largest change in the outputs that a symmetry makes, over two steps of memory."""
    seen = torch.rand(2, 5, spec.feature_count, generator=torch.Generator().manual_seed(0))

    def outputs(features):
        first = network(features[0], torch.zeros(5, network.memory_size))
        return torch.cat(network(features[1], first.memory)[:2], dim=1).detach()

    plain, values = outputs(seen), list(range(spec.mask_width, spec.mask_width + len(spec.rewards)))
    assert plain.std() > 1e-3
    pairs = zip(*spec.symmetry_tables, strict=True)
    changes = [outputs(seen[..., cells]) - plain[:, [*moves, *values]] for cells, moves in pairs]
    return torch.stack(changes).abs().max() / plain.abs().max()


@settings(max_examples=20, deadline=None)
@given(
    st.sampled_from(["mlp", "residual"]),
    st.integers(8, 21),
    st.integers(1, 2),
    st.sampled_from(["none", "gru", "lstm"]),
)
def test_a_tied_network_plays_alike_in_symmetric_positions(kind, width, depth, memory):
    network = random_network(kind=kind, width=width, depth=depth, memory=memory)
    assert asymmetry(network, SPEC) > 1e-3
    tie(network, SPEC)
    assert asymmetry(network, SPEC) < 1e-4


def test_the_averaged_gradient_is_that_of_all_the_transformed_positions():
    network = random_network()
    tie(network, SPEC)
    weights, seen, targets = FlatWeights(network), torch.rand(7, 18), torch.rand(7, 10)

    def gradient(cells, moves):
        return weights.gradient((network(seen[:, cells]).policy - targets[:, moves]).square().sum())

    each = torch.stack([gradient(*pair) for pair in zip(*SPEC.symmetry_tables, strict=True)])
    TiedWeights(network, SPEC, weights).average(first := each[0].clone())
    torch.testing.assert_close(first, each.mean(dim=0))


def test_a_run_from_an_untied_agent_leaves_its_weights_untied(tmp_path):
    game, settings = sparring.make_game(TICTACTOE), {"algo": "ppo", "cores": 1}
    sparring.train(game, tmp_path / "a", steps=20_000, settings=settings | {"learn.symmetries": False})
    sparring.train(
        game, tmp_path / "b", steps=20_000, settings=settings | {"start_from": str(tmp_path / "a")}
    )
    assert asymmetry(open_saved(str(tmp_path / "b"), game).networks["player"], game.spec) > 0.01


def test_the_group_holds_all_products_unless_they_are_too_many():
    assert len(symmetry_group(replace(SPEC, symmetries=SPEC.symmetries[:2]))) == 8
    orders = [[1, 0, 2, 3, 4], [1, 2, 3, 4, 0]]
    shuffles = [Symmetry(lambda seen, order=order: seen[order], order) for order in orders]
    assert len(symmetry_group(turn_based((5,), 5, symmetries=shuffles))) == 1


def test_training_and_resuming_keep_the_symmetries(tmp_path):
    game = sparring.make_game(TICTACTOE)
    sparring.train(game, tmp_path / "run", steps=20_000, settings={"algo": "ppo", "cores": 1})
    sparring.train(None, tmp_path / "run", steps=40_000, resume=True)
    assert asymmetry(open_saved(str(tmp_path / "run"), game).networks["player"], game.spec) < 1e-3


def test_a_game_with_no_symmetries_is_refused(tmp_path):
    with pytest.raises(sparring.InputError, match="declares symmetries"):
        sparring.train("volley", out=tmp_path / "run", steps=100, settings={"learn.symmetries": True})
