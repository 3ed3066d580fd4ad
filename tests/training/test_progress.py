"""The function that `train` calls, and a run's history."""

import math

import pandas as pd
import pytest

import sparring
from sparring.training import coordinator

SMALL = {"algo": "ppo", "network.width": 16, "cores": 1, "evaluation.games": 4, "self_play.games": 16}


def test_a_callback_sees_the_present_agent_logs_and_stops_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(coordinator, "REPORT_SECONDS", 0)
    agents, state = [], sparring.State("mnk")

    def watch(progress):
        agents.append(progress.agent)
        progress.log({"mine/calls": len(agents)}, half=0.5)
        if progress.point.updates >= 3:
            progress.stop()

    totals = sparring.train("mnk", tmp_path, steps=10**7, settings=SMALL, progress=watch)
    assert 3 <= totals.updates < 10 and totals.metrics["half"] == 0.5
    first, last, saved = (
        sparring.analyse(one, position=state)[0].policy for one in (agents[0], agents[-1], totals)
    )
    assert first != last == saved
    table = pd.DataFrame(sparring.history(totals))
    assert list(table.columns[:2]) == ["steps", "seconds"] and table["steps"].is_unique
    assert table["mine/calls"].is_monotonic_increasing and table["mine/calls"].iloc[-1] == len(agents)
    assert math.isnan(table["entropy"].iloc[0]) and table["entropy"].iloc[-1] > 0
    assert sparring.train(None, tmp_path, steps=totals.steps + 1000, resume=True).updates > totals.updates


@pytest.mark.parametrize(
    ("metrics", "cause"),
    [({"a": "high"}, "should be a number"), ({"steps": 1}, "another name"), ({"": 1}, "name")],
)
def test_a_bad_metric_is_named_and_the_run_is_kept(tmp_path, metrics, cause):
    with pytest.raises(sparring.InputError, match=cause):
        sparring.train(
            "mnk", tmp_path, steps=1000, settings=SMALL, progress=lambda progress: progress.log(metrics)
        )
    assert sparring.load_agent(tmp_path).choose("a1") != "a1"


def test_a_function_is_an_opponent_in_training(tmp_path):
    def leftmost(turn):
        return turn["legal"][0]

    totals = sparring.train(
        "mnk", tmp_path, steps=600, settings=SMALL | {"league.opponents": [leftmost], "self_play.games": 2}
    )
    assert "eval/score_vs_leftmost" in totals.metrics


def test_history_needs_a_run(tmp_path):
    with pytest.raises(sparring.InputError, match="is not a run"):
        sparring.history(tmp_path)
