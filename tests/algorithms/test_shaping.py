from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import sparring
from sparring.algorithms.policy_gradient import learner
from sparring.algorithms.policy_gradient.settings import PolicyRun
from sparring.algorithms.shaping import shaping_left, term_factors

LURE = Path(__file__).parent / "policy_gradient" / "games" / "lure.py"


@pytest.mark.parametrize(
    ("progress", "given", "expected"),
    [
        (0, {}, [0, 1]),
        (0.125, {}, [0.25, 0.75]),
        (0.5, {}, [1, 0]),
        (0, {"learn": {"shaping_share": 0}}, [1, 0]),
        (0, {"start_from": "runs/first"}, [1, 0]),
        (0.5, {"start_from": "runs/first", "learn": {"shaping_share": 1}}, [0.5, 0.5]),
    ],
)
def test_shaping_gives_way_to_the_other_terms(progress, given, expected):
    left = shaping_left(PolicyRun(game=str(LURE), algo="ppo", **given), progress)
    assert term_factors(np.array([False, True]), left).tolist() == expected


def test_a_longer_budget_does_not_bring_shaping_back(tmp_path, monkeypatch):
    lefts = []
    monkeypatch.setattr(
        learner, "term_factors", lambda terms, left: lefts.append(left) or term_factors(terms, left)
    )
    sparring.train(LURE, tmp_path / "run", steps=2000, settings={"cores": 1, "self_play.games": 16})
    rounds = len(lefts)
    sparring.train(None, tmp_path / "run", steps=10_000, resume=True)
    assert lefts[0] == 1 and set(lefts[rounds:]) == {0}


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_shaping_leads_training_only_while_it_lasts_and_is_in_no_score(tmp_path, algo):
    def mean_return(share):
        settings = {"algo": algo, "cores": 1, "learn.shaping_share": share, "self_play.games": 16}
        settings |= {"learn.batch": 128, "learn.learning_rate": 0.001, "network.width": 16}
        settings |= {"learn.window": 1000} if algo == "dqn" else {}
        sparring.train(LURE, tmp_path / str(share), steps=12_000, settings=settings)
        return sparring.mean_return(tmp_path / str(share), games=4)

    assert (mean_return(0.1), mean_return(100)) == (1, 0)


def test_an_agent_outlives_a_new_shaping_term_and_its_value_leaves_shaping_out(tmp_path):
    settings = {"cores": 1, "learn.shaping_share": 100, "self_play.games": 16, "learn.batch": 128}
    sparring.train(LURE, tmp_path / "run", steps=12_000, settings=settings)
    game, slot = sparring.make_game(LURE), np.zeros(1, np.int64)
    game.spec = replace(game.spec, rewards=(*game.spec.rewards, "new"), shaping=("lure", "new"))
    agent, batch = sparring.load_agent(tmp_path / "run", game), sparring.make_game(LURE).batch(1)
    batch.reset(slot, slot.astype(np.uint64))
    decision, _ = agent.act(sparring.Turn(batch, slot, slot, slot - 1), agent.remember(1))
    assert decision.actions.item() == 0 and abs(decision.values.item()) < 0.2


@pytest.mark.parametrize(
    ("shaping", "message"),
    [("lure", "is a list"), (["bait"], "not one of the rewards"), (["points", "lure"], "none would last")],
)
def test_wrong_shaping_terms_are_refused(shaping, message):
    with pytest.raises(sparring.InputError, match=message):
        replace(sparring.make_game(LURE).spec, shaping=shaping)
