"""Gymnasium's games, and the faults that any environment can have."""

import re
import sys

import gymnasium
import numpy as np
import pytest

from sparring import InputError, check_game, make_game
from sparring.errors import GameError
from sparring.games.adapters import probe

ONLY = np.zeros(1, np.int64)


def test_a_seed_gives_gymnasiums_own_game_up_to_its_true_last_observation():
    batch, env = (
        make_game("gymnasium:Pendulum-v1:g=5,max_steps=7").batch(1),
        gymnasium.make("Pendulum-v1", g=5),
    )
    batch.reset(ONLY, np.array([3], np.uint64))
    env.reset(seed=3)
    for _ in range(7):
        assert batch.active[0, 0]
        batch.step(ONLY, np.float32([[[0.5]]]))
        seen, reward, *_ = env.step(np.float32([1]))
        assert batch.rewards[0, 0, 0] == pytest.approx(reward)
    assert (batch.terminated[0], batch.truncated[0], batch.eliminated(ONLY)[0, 0]) == (False, True, False)
    np.testing.assert_array_equal(batch.observe(ONLY, ONLY)["observation"][0], seen)


@pytest.mark.parametrize("name", ["CartPole-v1", "Blackjack-v1", "Taxi:max_steps=20", "MountainCar-v0"])
def test_gymnasiums_games_pass_the_check(name):
    assert check_game(f"gymnasium:{name}", 2) == []


def test_max_steps_can_outlast_the_registered_limit(play):
    *_, batch = play(make_game("gymnasium:MountainCar-v0:max_steps=210"))
    assert batch.steps[0] == 210


@pytest.mark.parametrize("draw", ["random.random()", "np.random.rand()"])
def test_a_seed_reproduces_a_game_that_uses_a_shared_generator(corridor, play, draw):
    game = make_game(corridor(reward=draw))
    (*_, alone), (*_, together) = play(game, [7]), play(game, [8, 7])
    assert alone.returns[0] == together.returns[1] != together.returns[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seen": "np.zeros(2)"}, "agent 'agent': observation has shape (2,), but its space is Box"),
        ({"seen": "np.float32([np.nan if self.place else 0])"}, "observation holds NaN"),
        ({"seen": "None"}, "observation holds NoneType"),
        ({"space": "spaces.Discrete(3)", "seen": "0.5"}, "observation holds float64"),
        ({"seen": "np.float32([np.inf])"}, "observation holds inf"),
        ({"space": "spaces.Dict(hand=spaces.Discrete(3))", "seen": "{}"}, "observation['hand'] is missing"),
        ({"space": "spaces.Text(3)"}, "agent 'agent': observation has the unsupported space Text"),
        ({"on_step": "return 0, 0, True, {}"}, "`step` must return (observation, reward, terminated,"),
        ({"reward": "[1, 2]"}, "a reward is one number"),
        ({"on_reset": "1 / 0"}, "corridor.py:16: ZeroDivisionError"),
        (
            {"extra": "class Other(Corridor): pass\nclass Third(Corridor): pass"},
            "after a colon: Other, Third",
        ),
    ],
)
def test_what_a_short_probe_can_see_is_refused_on_loading(corridor, changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make_game(corridor(**changes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"on_step": "assert self.seed != 99 or self.place < 3"},
            r"corridor.py:21: Assert.*seed 99, after 2 steps",
        ),
        ({"on_step": "self.seed == 99 and exit()"}, r"corridor.py:21: SystemExit"),
        ({"seen": "np.zeros(1 + (self.seed == 99))"}, r"observation has shape \(2,\).*seed 99"),
        ({"reward": "np.nan if self.seed == 99 else 0"}, r"reward of agent 'agent' is NaN.*seed 99"),
    ],
)
def test_a_later_fault_names_the_game_and_seed(corridor, play, changes, message):
    game = make_game(corridor(**changes))
    with pytest.raises(GameError, match=f"^gymnasium:corridor.py: .*{message}"):
        list(play(game, [1, 99, 2]))


def test_a_slot_plays_again_after_its_game_raised(corridor):
    batch = make_game(corridor(on_reset="1 / seed")).batch(1)
    with pytest.raises(GameError):
        batch.reset(ONLY, np.array([0], np.uint64))
    batch.reset(ONLY, np.array([1], np.uint64))
    assert batch.active[0, 0]


def test_a_game_that_hangs_in_the_probe_still_loads(corridor, monkeypatch, play):
    monkeypatch.setattr(probe, "HUNG_SECONDS", 0.1)
    game = make_game(corridor(on_step="self.seed or time.sleep(60)", extra="import time"))
    assert [batch.terminated[0] for batch in play(game, [1])][-1]


def test_nothing_that_a_game_prints_reaches_stdout(corridor, play, capfd):
    banner = "import os, warnings\nprint('hello')\nos.write(1, b'banner')\nwarnings.warn('old')"
    list(play(make_game(corridor(extra=banner, on_step="print('stepping')"))))
    printed = capfd.readouterr()
    assert printed.out == "" and "old" not in printed.err
    assert all(word in printed.err for word in ("hello", "banner", "stepping"))


@pytest.mark.parametrize("game", ["gymnasium:CartPole-v1", "openspiel:kuhn_poker", "pettingzoo:anything"])
def test_a_missing_extra_is_named(monkeypatch, game):
    library = game.partition(":")[0]
    monkeypatch.setitem(sys.modules, "pyspiel" if library == "openspiel" else library, None)
    with pytest.raises(InputError, match=re.escape(f"pip install '.[{library}]'")):
        make_game(game)


def test_check_reports_an_environment_file_that_does_not_load(cli, corridor):
    done = cli("check", corridor(seen="np.zeros(2)"))
    assert done.returncode == 2 and done.stdout.startswith("problem: gymnasium:corridor.py: agent 'agent'")
