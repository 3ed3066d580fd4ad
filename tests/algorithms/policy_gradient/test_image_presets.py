"""The defaults for learning from images."""

import pytest

from sparring import make_game
from sparring.training.setup.request import new_run

TANKS = "tanks:observation=image"


def test_only_a_convolved_image_has_its_weights_decayed():
    assert new_run(TANKS, {"network.kind": "conv"}).settings.learn.weight_decay == pytest.approx(0.1)
    assert not new_run("connect4", {"algo": "ppo", "network.kind": "conv"}).settings.learn.weight_decay


def test_adam_gets_a_far_lower_rate_than_muon_on_an_image():
    muon, adam = (
        new_run(TANKS, {"network.kind": "conv", "learn.optimiser": name}).settings.learn.learning_rate
        for name in ("muon", "adam")
    )
    assert adam < muon / 5


def test_a_duel_from_pixels_gets_cheaper_losses_unless_its_opponent_is_fixed():
    with make_game("vizdoom:multi_duel", seconds=5, copies=1) as game:
        alone = new_run(game, {}).settings
        fixed = new_run(game, {"league.preset": "fixed", "league.opponents": ["random"]}).settings
        adam = new_run(game, {"learn.optimiser": "adam"}).settings
    assert adam.learn.learning_rate < alone.learn.learning_rate < fixed.learn.learning_rate
    assert alone.learn.loss_aversion < 1 == fixed.learn.loss_aversion
    assert alone.league.past_temperature > 1 > alone.learn.temperature > 0
