"""Python objects as games: they are written as files, which must rebuild them in any process."""

import enum
import functools
import runpy
import subprocess
import sys
import threading
from collections import OrderedDict, deque, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.games.capture import SourceFile

gymnasium = pytest.importorskip("gymnasium")
LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
VALUES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner) | st.frozensets(LEAVES)
    ),
    max_leaves=8,
)


class Suit(enum.Enum):
    RED = 1


@dataclass(frozen=True, slots=True)
class Card:
    suit: Suit
    rank: int = 2


def rebuilt(value):
    file = SourceFile("it")
    file.add(f"it = {file.expression(value)}")
    return runpy.run_path(file.save("it"))["it"]


@given(VALUES)
def test_plain_values_come_back_equal(value):
    assert rebuilt(value) == value


def test_objects_keep_their_classes_sharing_and_cycles():
    shared = np.arange(6.0).reshape(2, 3)
    whole = [
        shared,
        shared,
        Card(Suit.RED),
        deque([1], 3),
        OrderedDict(a={2}),
        np.tanh,
        functools.partial(max, 3),
    ]
    whole.append(whole)
    first, second, card, queue, ordered, tanh, at_least, itself = again = rebuilt(whole)
    assert first is second and first.tolist() == shared.tolist() and itself is again
    assert (card.suit.name, card.rank, queue.maxlen, ordered, tanh, at_least(1)) == (
        "RED",
        2,
        3,
        {"a": {2}},
        np.tanh,
        3,
    )


def test_lambdas_on_one_line_keep_their_own_bodies_closures_and_defaults():
    offset = 10
    functions = [
        lambda x: x + offset,
        lambda x: (lambda y: x * y)(3),
        *(lambda x, n=n: x - n for n in (1, 2)),
    ]
    assert [function(5) for function in rebuilt(functions)] == [15, 15, 4, 3]


def test_what_cannot_be_copied_is_named():
    lock = threading.Lock()
    with pytest.raises(sparring.InputError, match="it uses a lock, which cannot be copied"):
        rebuilt(lambda: lock)
    with pytest.raises(sparring.InputError, match="the source of <lambda> cannot be found"):
        rebuilt(eval("lambda: 1"))


def test_a_named_tuple_from_the_factory_function_comes_along():
    point = namedtuple("Point", "x y")(1, 2)
    assert rebuilt(point).y == 2


def test_a_plain_environment_is_known_by_its_id():
    env = gymnasium.make("Pendulum-v1", g=3.0, max_episode_steps=50, render_mode="rgb_array")
    env.reset(seed=0)
    assert sparring.make_game(env).reference == "gymnasium:Pendulum-v1:g=3.0,max_steps=50"


def test_a_changed_or_wrapped_environment_keeps_its_changes():
    heavy = gymnasium.make("CartPole-v1")
    heavy.unwrapped.force_mag = 0.0
    doubled = gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), lambda reward: 2 * reward)
    plain, still, twice = (
        sparring.mean_return(lambda observation: 0, game, games=8)
        for game in ("gymnasium:CartPole-v1", heavy, doubled)
    )
    assert twice == 2 * plain and still > 3 * plain


def test_a_pettingzoo_environment_is_a_game():
    tictactoe = pytest.importorskip("pettingzoo.classic.tictactoe_v3")
    assert (
        sparring.match(
            tictactoe.env(), lambda observation: observation["action_mask"].argmax(), "random", 40
        ).score
        > 0.5
    )


@pytest.mark.parametrize(
    ("thing", "cause"),
    [
        (3, "3 is not a game"),
        (lambda: 3, "int is not a PettingZoo or Gymnasium"),
        (gymnasium.make_vec("CartPole-v1", 2), "a vector of environments"),
        (type("Half", (), dict.fromkeys(["legal_moves", "apply", "observe"])), "Half lacks outcome"),
    ],
)
def test_what_is_no_game_gets_one_message(thing, cause):
    with pytest.raises(sparring.InputError, match=cause):
        sparring.make_game(thing)


def test_a_script_needs_no_guard_and_its_run_outlives_it(tmp_path, examples):
    (tmp_path / "sizes.py").write_text("LARGEST = 3\n")
    rules = (examples / "nim.py").read_text().replace("largest=5", "largest=sizes.LARGEST")
    script = (
        "import sizes, sparring\n"
        + rules
        + "sparring.train(Nim, 'run', steps=300, settings={'cores': 1, 'evaluation.games': 0})\n"
    )
    (tmp_path / "script.py").write_text(script)
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    for name in ("script.py", "sizes.py"):
        (tmp_path / name).unlink()
    assert sparring.load_agent(tmp_path / "run").choose("a-3,b-2") == "c-1"
