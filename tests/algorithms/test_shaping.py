from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sparring
from sparring.algorithms.shaping import faded

LURE = Path(__file__).parent / "policy_gradient" / "games" / "lure.py"


@pytest.mark.parametrize(
    ("progress", "share", "expected"),
    [(0, 0.5, [0, 3]), (0.25, 0.5, [1, 1.5]), (0.5, 0.5, [2, 0]), (1.2, 0.5, [2, 0]), (0, 0, [2, 0])],
)
def test_shaping_gives_way_to_the_other_terms(progress, share, expected):
    assert faded(np.float32([2, 3]), np.array([False, True]), progress, share).tolist() == expected


def test_the_other_terms_count_from_the_start_where_nothing_shapes():
    for is_shaping in ([False, False], [False, True]):
        assert faded(np.float32([2, 0]), np.array(is_shaping), 0, 0.5).tolist() == [2, 0]


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_shaping_leads_training_only_while_it_lasts_and_is_in_no_score(tmp_path, algo):
    def mean_return(share):
        settings = {"algo": algo, "cores": 1, "learn.shaping_share": share, "self_play.games": 16}
        settings |= {"learn.batch": 128, "learn.learning_rate": 0.001, "network.width": 16}
        settings |= {"learn.window": 1000} if algo == "dqn" else {}
        sparring.train(LURE, tmp_path / str(share), steps=12_000, settings=settings)
        return sparring.mean_return(tmp_path / str(share), games=4)

    assert (mean_return(0.1), mean_return(100)) == (1, 0)


@pytest.mark.parametrize(
    ("shaping", "message"),
    [("lure", "is a list"), (["bait"], "not one of the rewards"), (["points", "lure"], "none would last")],
)
def test_wrong_shaping_terms_are_refused(shaping, message):
    with pytest.raises(sparring.InputError, match=message):
        replace(sparring.make_game(LURE).spec, shaping=shaping)
