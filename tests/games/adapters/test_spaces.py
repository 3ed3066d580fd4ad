import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from sparring import InputError, Role, Seat, Spec
from sparring.games.actions import random_actions
from sparring.games.adapters.actions import Actions
from sparring.games.adapters.allowances import Allowances
from sparring.games.adapters.game import ACTION_LIMIT
from sparring.games.adapters.observations import SpaceMismatch, observation_parts
from sparring.games.seeds import derive
from sparring.games.spec import Observation

SHAPES = st.lists(st.integers(1, 4), max_size=4).map(tuple)
SIMPLE = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 5), start=st.integers(-3, 3)),
    st.builds(spaces.MultiBinary, st.integers(1, 3)),
    st.builds(
        lambda start: spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[0, start], [1, 0]]), st.integers(-2, 2)
    ),
    st.builds(spaces.Box, st.sampled_from([-np.inf, -0.3]), st.sampled_from([np.inf, 0.1, 7]), SHAPES),
    st.builds(
        spaces.Box, st.just(0), st.sampled_from([1, 255]), SHAPES, st.sampled_from([np.uint8, np.int64])
    ),
)
NESTED = st.recursive(
    SIMPLE,
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("abc"), inner, min_size=1).map(spaces.Dict)
    ),
    max_leaves=5,
)


@given(NESTED)
def test_flattening_an_observation_loses_nothing(space):
    space.seed(0)
    samples = [space.sample() for _ in range(3)]
    parts = observation_parts(space)
    assert len({part.name for part in parts}) == len(parts)
    for part in parts:
        flat, expected = part.read(samples), samples
        assert (flat.shape[1:], flat.dtype) == (part.observation.shape, part.observation.dtype)
        for key in part.keys:
            expected = [sample[key] for sample in expected]
        np.testing.assert_array_equal(part.restore(flat), expected)


@given(NESTED)
def test_every_action_of_ours_is_in_the_games_space(space):
    actions = Actions(space)
    spec = Spec([Seat(0)], {"player": Role({"x": Observation((1,))}, actions.heads)})
    rows = random_actions(spec, np.zeros(8, int), actions.masks([None] * 8), derive(0, np.arange(8)))
    assert all(space.contains(actions.decode(row)) for row in rows.tolist())


def test_continuous_actions_span_the_box():
    box = spaces.Box(np.float32([-2, 0, 3, -np.inf]), np.float32([2, 10, np.inf, np.inf]))
    decode = Actions(box, limit=1).decode
    assert decode([-1] * 4).tolist() == [-2, 0, 3, -1]
    assert decode([0.5] * 4).tolist() == [1, 7.5, 4.5, 0.5]
    assert decode([1] * 4).tolist() == [2, 10, 5, 1]
    assert Actions(box).decode([1] * 4).tolist() == [2, 10, 3 + 2 * ACTION_LIMIT, ACTION_LIMIT]


@given(st.floats(0, 30), st.sampled_from([(-np.inf, np.inf), (-4, np.inf), (-np.inf, 33), (-3e38, 3e38)]))
def test_an_unbounded_action_is_reached_exactly(value, bounds):
    actions = Actions(spaces.Box(*bounds, (1,)))
    assert actions.decode(actions.encode([value]))[0] == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "high", "expected"),
    [
        ((6, 7, 2), 1, Observation((2, 6, 7), kind="planes")),
        ((8, 8, 111), 1, Observation((111, 8, 8), kind="planes")),
        ((20, 8, 8), 1, Observation((20, 8, 8), kind="planes")),
        ((48, 64, 3), 255, Observation((48, 64, 3), "uint8", "image")),
        ((4, 84, 84), 255, Observation((84, 84, 4), "uint8", "image")),
        ((32, 32), 255, Observation((32, 32, 1), "uint8", "image")),
        ((128,), 255, Observation((128,))),
    ],
)
def test_boxes_are_read_as_planes_images_or_vectors(shape, high, expected):
    assert observation_parts(spaces.Box(0, high, shape, np.uint8))[0].observation == expected


def test_masks_may_be_flat_or_nested_as_sample_takes_them():
    parts = {"a": spaces.MultiDiscrete([2, 3]), "b": spaces.Box(-1, 1), "c": spaces.MultiBinary(3)}
    actions, flat = Actions(spaces.Dict(parts)), [0, 1, 1, 0, 1, 1, 0, 0, 1, 1, 1]
    nested = {"a": (np.int8([0, 1]), np.int8([1, 0, 1])), "b": None, "c": np.int8([0, 1, 2])}
    assert actions.masks([nested, np.array(flat), None]).tolist() == [flat, flat, [1] * 11]
    with pytest.raises(SpaceMismatch, match=r"action_mask has shape \(4,\)"):
        Actions(spaces.Discrete(3)).masks([np.ones(4)])


def test_a_slight_overshoot_passes_in_silence_and_a_gross_one_is_noted():
    (part,) = observation_parts(spaces.Box(0, 1, (1,)), allowances := Allowances())
    assert (part.read([[1.5], [-0.25]]).tolist(), allowances.notes) == ([[1.5], [-0.25]], [])
    assert (part.read([[255.0]]).tolist(), len(allowances.notes)) == ([[255]], 1)


@given(st.lists(st.tuples(st.integers(-99, 99), st.integers(-99, 99)), min_size=1, max_size=5))
def test_choices_past_their_space_lose_nothing_and_keep_its_shape(rows):
    (part,) = observation_parts(spaces.MultiDiscrete([1, 4], start=[0, -2]))
    assert part.read(rows).shape == (len(rows), 5)
    np.testing.assert_array_equal(part.restore(part.read(rows)), rows)


def test_an_unsupported_space_is_named_with_its_key_if_nothing_else_is_seen():
    space = spaces.Dict(chat=spaces.Tuple([spaces.Text(5)]), action_mask=spaces.MultiBinary(2))
    with pytest.raises(InputError, match=r"observation\['chat'\]\[0\] has the unsupported space Text"):
        observation_parts(space)


def test_a_mask_that_the_space_does_not_declare_is_looked_past():
    (part,) = observation_parts(spaces.MultiDiscrete([2, 3]))
    assert part.read([{"observation": (1, 0), "action_mask": [1]}]).tolist() == [[0, 1, 1, 0, 0]]
