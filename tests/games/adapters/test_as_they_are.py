"""Environments that people already have load and train with no edit."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest

import sparring
from sparring import make_game
from sparring.errors import SparringWarning
from sparring.store.trust import trust

ENVS, ONLY = Path(__file__).parent / "envs", np.zeros(1, np.int64)
SMALL = {"network.width": 16, "cores": 1, "evaluation.games": 0, "workers": False, "self_play.games": 4}
MASK = "[self.place % 2 == 0, self.place % 2 == 1]"
WRAPPED = "env = lambda: gymnasium.Wrapper(Corridor())"
AIM = "Corridor.action_space = spaces.Box(-np.inf, np.inf, (1,))"

pytestmark = pytest.mark.filterwarnings("ignore::sparring.errors.SparringWarning")


@pytest.mark.parametrize(
    "game",
    [
        f"pettingzoo:{ENVS / 'showdown.py'}",
        f"pettingzoo:{ENVS / 'showdown.py'}:api=aec",
        f"pettingzoo:{ENVS / 'chase.py'}",
        f"pettingzoo:{ENVS / 'chase.py'}:masked=true",
        "pettingzoo:classic/leduc_holdem_v4",
        "gymnasium:FrozenLake-v1",
        "gymnasium:MiniGrid-Empty-5x5-v0",
    ],
)
def test_it_trains(tmp_path, game):
    run = sparring.train(game, tmp_path / "run", steps=400, settings=SMALL)
    assert sparring.history(run)["steps"][-1] >= 400
    assert sparring.load_agent(run).game.spec == make_game(game).spec


@pytest.mark.parametrize(
    "changes",
    [
        {"extra": f"Corridor.action_masks = lambda self: {MASK}"},
        {"extra": f"Corridor.valid_action_mask = lambda self: np.int8({MASK})"},
        {"extra": f"Corridor.action_mask = property(lambda self: {MASK})"},
        {"extra": f"Corridor.action_masks = lambda self: {MASK}\n{WRAPPED}"},
        {
            "space": "spaces.Dict(place=spaces.Discrete(9), action_masks=spaces.MultiBinary(2))",
            "seen": f"dict(place=self.place, action_masks={MASK})",
        },
    ],
)
def test_a_mask_is_found_wherever_people_keep_it(corridor, play, changes):
    batches = play(make_game(corridor(**changes)))
    assert [next(batches).legal(ONLY, ONLY)[0].tolist() for _ in range(2)] == [[True, False], [False, True]]


def test_spaces_may_be_set_by_reset(corridor):
    game = make_game(corridor(space="None", on_reset="self.observation_space = spaces.Box(0, 9, (1,))"))
    assert game.spec.feature_count == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"space": "spaces.Discrete(3)", "seen": "self.place"}, r"outside its space, Discrete\(3\)"),
        ({"space": "spaces.Box(0, 0, (1,))"}, "outside its space, Box.*widened to take any number"),
        ({"space": "spaces.Box(0, 9, (1,), int)", "seen": "[self.place / 2]"}, "has fractions"),
        ({"seen": "[500 * (self.seed > 98)]"}, "outside its space"),
        ({"extra": "Corridor.action_masks = lambda self: [1, 1, 1]"}, r"`action_masks\(\)` is left out"),
        ({"extra": "Corridor.action_masks = lambda self: [0, 0]"}, "allows no action"),
        (
            {
                "space": "spaces.Dict(place=spaces.Discrete(2), task=spaces.Text(9))",
                "seen": "dict(place=self.place, task='run')",
                "extra": AIM,
            },
            r"\['task'\] is left out.*;.* an unbounded action.*; observation\['place'\] goes outside",
        ),
    ],
)
def test_one_warning_says_what_was_widened_or_left_out(corridor, play, changes, message):
    with pytest.warns(SparringWarning, match=message) as warned:
        warnings.simplefilter("always", SparringWarning)
        for _ in range(2):
            *_, batch = play(make_game(corridor(**changes)), [1, 99, 100])
    assert batch.terminated.all()
    assert [each.category for each in warned].count(SparringWarning) == 1


def test_an_unbounded_action_is_learned_far_past_1(corridor, tmp_path):
    game = corridor(reward="-abs(action[0] - 5)", extra=AIM) + ":length=1"
    settings = SMALL | {"self_play.games": 32, "seed": 0}
    agent = sparring.load_agent(sparring.train(game, tmp_path / "run", steps=30_000, settings=settings))
    assert agent.predict([0])[0][0] == pytest.approx(5, abs=1.5)


def as_released(run, option):
    """Rewrite a run as it was stored when that option's value went without saying."""
    for path in run.rglob("*.json"):
        if isinstance(stored := json.loads(path.read_text()), dict) and "spaces" in stored:
            del stored["game"]["options"][option]
            path.write_text(json.dumps(stored))
    trust(run)


def test_an_agent_from_when_unbounded_actions_ended_at_1_acts_as_it_did(corridor, tmp_path):
    game, run = corridor(reward="action[0]", extra=AIM), tmp_path / "run"
    sparring.train(f"{game}:action_limit=1", run, steps=400, settings=SMALL)
    before = sparring.load_agent(run)
    as_released(run, "action_limit")
    for agent in (sparring.load_agent(run), sparring.load_agent(run, game)):
        assert agent.predict([2])[0] == pytest.approx(before.predict([2])[0], abs=1e-5)
        assert sparring.mean_return(agent, games=2) == pytest.approx(sparring.mean_return(before, games=2))
    sparring.train(game, run, steps=800, resume=True)
    assert 0 < sparring.load_agent(run, game).predict([2])[0][0] <= 1.00001


def test_a_run_keeps_the_teams_that_it_was_trained_with(tmp_path):
    game, run = f"pettingzoo:{ENVS / 'showdown.py'}", tmp_path / "run"
    sparring.train(f"{game}:teams=one", run, steps=400, settings=SMALL)
    as_released(run, "teams")
    assert (sparring.load_agent(run).game.spec.teams, sparring.load_agent(run, game).game.spec.teams) == (
        1,
        2,
    )
    sparring.train(game, run, steps=800, resume=True)
    assert sparring.load_agent(run).game.spec.teams == 1
