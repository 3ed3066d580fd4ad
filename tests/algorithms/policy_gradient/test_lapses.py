import numpy as np
import pytest

import sparring
from sparring.algorithms.policy_gradient.lapses import LONGEST_LAPSE, LapsingAgent
from sparring.nets.inference import inference_on
from sparring.nets.network import build_networks
from sparring.nets.settings import NetworkSettings


@pytest.mark.parametrize("chance", [0.02, 0.5])
def test_actions_stick_as_often_as_the_chance_says(chance):
    game, slots = sparring.make_game("volley"), np.arange(200)
    network = build_networks(game.spec, NetworkSettings(kind="mlp", width=16, depth=1), False)["slime"]
    agent = LapsingAgent(chance, "past", game, {"slime": inference_on("cpu", "fp32", network)})
    batch, memory, moves = game.batch(len(slots)), agent.remember(len(slots)), []
    batch.reset(slots, slots.astype(np.uint64))
    for _ in range(200):
        decision, _ = agent.act(sparring.Turn(batch, slots, 0 * slots, 0 * slots - 1), memory)
        moves.append(decision.actions[:, 0])
        batch.steps += 1
    # A new network plays uniformly, so five in six of its new actions differ from the last.
    mean_hold = 1 + chance * (1 + LONGEST_LAPSE) / 2
    assert (np.diff(moves, axis=0) != 0).mean() == pytest.approx(5 / 6 / mean_hold, abs=0.015)


def test_a_game_of_turns_refuses_lapses():
    with pytest.raises(sparring.InputError, match="past_lapses does not suit"):
        sparring.dry_run("connect4", settings={"algo": "ppo", "league.past_lapses": 0.1})
