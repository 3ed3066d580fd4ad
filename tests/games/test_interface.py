from pathlib import Path

import numpy as np
import pytest

from sparring import (
    Head,
    InputError,
    Observation,
    Role,
    Seat,
    Spec,
    Symmetry,
    check_game,
    make_game,
    turn_based,
)
from sparring.games.actions import are_legal, random_actions
from sparring.games.seeds import derive

SKIRMISH = Path(__file__).parent / "rules" / "skirmish.py"
WAIT, FIRST, ALL_SEATS = [0, 0], np.array([0]), np.arange(4)


@pytest.fixture(params=["compiled", "interpreted"])
def batch(request):
    game = make_game(SKIRMISH)
    batch = (game if request.param == "compiled" else game.interpreted()).batch(3)
    assert batch.game.compiled == (request.param == "compiled")
    batch.reset(np.arange(3), np.array([7, 8, 7], np.uint64))
    return batch


def step(batch, *actions):
    batch.step(FIRST, np.array([actions], np.float32))


def test_a_game_with_teams_roles_and_heads_passes_the_check(batch):
    assert check_game(batch.game) == []


def test_a_slot_depends_on_its_own_seed_alone(batch):
    units = batch.observe(np.arange(3), np.zeros(3, int))["units"]
    assert (units[0] == units[2]).all()
    assert (units[0] != units[1]).any()


def test_a_step_touches_only_its_slots(batch):
    others = batch.states[1:].copy()
    step(batch, [0.5, 0], WAIT, WAIT, WAIT)
    assert batch.steps.tolist() == [1, 0, 0]
    assert (batch.states[1:] == others).all()


def test_rewards_are_paid_once_and_stay_apart_from_the_outcome(batch):
    step(batch, WAIT, [1, 2], WAIT, WAIT)
    assert batch.rewards[0].tolist() == [[0, 0], [0, 0.5], [0, 0], [0, 0]]
    assert batch.active[0].tolist() == [True, True, False, True]
    step(batch, WAIT, WAIT, WAIT, WAIT)
    assert not batch.rewards[0].any()
    step(batch, WAIT, [1, 3], WAIT, [1, 0])
    assert batch.rewards[0].tolist() == [[1, 0], [1, 0.5], [-1, 0], [-1, 0.5]]
    assert batch.outcome[0].tolist() == [1, -1]
    assert (batch.terminated[0], batch.truncated[0], batch.active[0].any()) == (True, False, False)


def test_a_game_at_its_step_limit_is_truncated_and_still_shows_its_last_state(batch):
    for _ in range(6):
        step(batch, WAIT, WAIT, WAIT, WAIT)
    assert (batch.terminated[0], batch.truncated[0], batch.active[0].any()) == (False, True, False)
    assert batch.observe(FIRST, FIRST)["clock"].tolist() == [[6]]


def test_a_head_counts_only_when_its_condition_holds(batch):
    seats = np.array([1, 1, 1, 0, 0])
    actions = np.array([[0, 0], [1, 0], [1, 2], [1, -1], [1.5, 0]], np.float32)
    legal = are_legal(batch.spec, seats, batch.legal(np.zeros(5, int), seats), actions)
    assert legal.tolist() == [True, False, True, True, False]


def test_a_glance_gives_what_the_arrays_give(batch):
    for seat in (0, 1, 2):
        seen, seats = batch.observe(FIRST, np.array([seat])), np.array([seat])
        expected = (
            batch.legal(FIRST, seats)[0].tolist(),
            {name: array[0].tolist() for name, array in seen.items()},
        )
        assert batch.glance(0, seat, True) == expected
        step(batch, WAIT, WAIT, WAIT, WAIT)


def test_random_actions_are_legal_and_cover_the_choices(batch):
    seats = np.tile(ALL_SEATS, 100)
    masks = batch.legal(np.zeros(400, int), seats)
    actions = random_actions(batch.spec, seats, masks, derive(0, np.arange(400)))
    assert are_legal(batch.spec, seats, masks, actions).all()
    assert {tuple(action) for action in actions[seats == 1]} == {(0, 2), (0, 3), (1, 2), (1, 3)}
    assert actions[seats == 0].min() < -0.9 < 0.9 < actions[seats == 0].max()


ROLE = Role({"board": Observation((3,))}, {"move": Head(3)})


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: turn_based((0,), 3), "is empty"),
        (lambda: turn_based((3,), 10**9), "1 to 32768 choices"),
        (lambda: turn_based((3,), "aab"), "distinct name"),
        (lambda: turn_based((3,), 3, symmetries=[Symmetry(np.flip, [0, 0, 1])]), "only reorder"),
        (lambda: Spec([Seat(0), Seat(2)], {"player": ROLE}), "no gap"),
        (lambda: Spec([Seat(0, "cat")], {"player": ROLE}), "roles"),
        (lambda: Role(ROLE.observations, {"aim": Head(3, "pointer", target="board")}), "entity slots"),
    ],
)
def test_a_wrong_declaration_is_refused(declare, message):
    with pytest.raises(InputError, match=message):
        declare()
