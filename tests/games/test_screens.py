import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring.errors import InputError
from sparring.games.screens import FrameStacks, Screen
from sparring.games.spec import Observation

SIDES = st.integers(1, 14)


@settings(deadline=None, max_examples=60)
@given(SIDES, SIDES, SIDES, SIDES, st.sampled_from([1, 3, 4]), st.booleans())
def test_a_converted_pixel_is_the_mean_of_the_area_that_it_covers(
    rows, columns, height, width, channels, grey
):
    images = np.random.default_rng(rows).integers(0, 256, (2, rows, columns, channels), np.uint8)
    screen = Screen((height, width), grey)
    fine = images.repeat(height, axis=1).repeat(width, axis=2)
    means = fine.reshape(2, height, rows, width, columns, channels).mean(axis=(2, 4))
    if grey and channels > 1:
        means = means[..., :3] @ [[0.299], [0.587], [0.114]]
    frames = screen.convert(images)
    assert frames.shape[1:] == screen.frame_space(Observation(images.shape[1:], "uint8", "image")).shape
    assert np.abs(frames - means).max() < 0.501


@pytest.mark.parametrize(
    ("frame", "axis"),
    [
        (Observation((5, 4, 3), "uint8", "image"), -1),
        (Observation((5, 4, 1), "uint8", "image"), -1),
        (Observation((2, 3, 3), kind="planes"), 0),
        (Observation((4, 2), kind="entities"), -1),
        (Observation((7,)), 0),
    ],
)
def test_a_stack_holds_its_own_seats_last_frames_of_this_game(frame, axis):
    stacks, random = FrameStacks(frame, 3, slots=2, seats=2), np.random.default_rng(0)
    past = {(slot, seat): [] for slot in (0, 1) for seat in (0, 1)}
    for _ in range(60):
        slots, seats = random.integers(0, 2, (2, 1))
        if random.random() < 0.15:
            stacks.clear(slots)
            past[slots[0], 0], past[slots[0], 1] = [], []
        else:
            frames = random.integers(1, 200, (1, *frame.shape)).astype(frame.dtype)
            stacks.push(slots, seats, frames)
            past[slots[0], seats[0]].append(frames[0])
        for (slot, seat), seen in past.items():
            last = ((seen[:1] or [np.zeros(frame.shape)]) * 3 + seen)[-3:]
            assert np.array_equal(stacks.read([slot], [seat])[0], np.concatenate(last, axis=axis))


def test_options_are_read_from_text_or_values():
    assert Screen.of({"resize": "60x80", "grey": "true", "frame_stack": "4"}) == Screen((60, 80), True, 4)
    assert Screen.of({"resize": (60, 80), "grey": False}) == Screen((60, 80))
    assert Screen.of({"resize": 84}) == Screen((84, 84))
    assert Screen.of({"resize": "none", "other": 1}) == Screen()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *(("resize", value) for value in (0, -3, 1.5, "84x", "1x2x3", "2000x10", "big", True)),
        *(("frame_stack", value) for value in (0, 65, 2.0, True, "²")),
        *(("grey", value) for value in (2, "maybe")),
    ],
)
def test_a_bad_value_names_its_option(key, value):
    with pytest.raises(InputError, match=f"option '{key}'"):
        Screen.of({key: value})
