from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring import Pad, Symmetry, check_game, make_game, match
from sparring.games.built_in.bombs import steer
from sparring.games.built_in.bombs.layout import KICKING, MOVES, RIGID, SEEN_BLAST_TIMES, WOOD

TRANSCRIPT = Path(__file__).parent.parent / "transcripts" / "bombs.txt"
SLOT = np.zeros(1, np.int64)


def started(seed=0):
    batch = make_game("bombs").batch(1)
    batch.reset(SLOT, np.array([seed], np.uint64))
    return batch


def top_row(marks):
    """Give an empty board with these cells in its first row. The other seats are far away."""
    batch = started()
    state, width = batch.states[0], 13
    state["walls"].reshape(width, width)[1:-1, 1:-1], state["items"][:] = 0, 0
    state["place"][:] = 10 * width + 1 + 2 * np.arange(4)
    for cell, mark in enumerate(marks, width + 1):
        state["walls"][cell], state["items"][cell] = (
            {"#": RIGID, "+": WOOD}.get(mark, 0),
            KICKING * (mark == "k"),
        )
        if mark.isdigit():
            state["place"][int(mark)] = cell
    return batch


def act(batch, *moves, times=1):
    actions = [[MOVES.index(move)] for move in (*moves, "stay", "stay", "stay", "stay")[:4]]
    for _ in range(times):
        batch.step(SLOT, np.array([actions], np.float32))
    return batch.text(0).split("\n")[0].replace(" ", "").rstrip(".")


def test_it_passes_the_check():
    assert check_game("bombs", games=8) == []


def transcript():
    batch = started()
    lines = [f"{batch.game.label}, version {batch.spec.version}"]
    while batch.active.any() and batch.steps[0] < 200:
        seats, actions = np.flatnonzero(batch.active[0]), np.zeros((1, 4, 1), np.float32)
        actions[0, seats] = batch.baseline(0 * seats, seats, (4 * batch.steps[0] + seats).astype(np.uint64))
        batch.step(SLOT, actions)
        if batch.steps[0] % 25 == 0 or batch.over(0):
            lines += [f"\nAfter {batch.steps[0]} steps", batch.text(0)]
    return "\n".join([*lines, ""])


def test_rules_and_baseline_match_their_transcript():
    assert transcript() == TRANSCRIPT.read_text("utf-8")


@given(st.integers(0, 2**63))
def test_a_board_is_mirrored_and_its_seats_are_joined(seed):
    state = started(seed).states[0]
    walls = state["walls"].reshape(13, 13)[1:-1, 1:-1]
    assert (walls == walls.T).all() and ((walls == RIGID).sum(), (walls == WOOD).sum()) == (36, 36)
    assert RIGID not in walls[[1, 9], 1:10] and (state["walls"][state["items"] > 0] == WOOD).sum() == 20


def test_seats_that_would_meet_or_swap_stay_and_stop_those_behind():
    assert act(top_row("0.1"), "right", "left") == "0.1"
    assert act(top_row("01"), "right", "left") == "01"
    assert act(top_row("20.1"), "right", "left", "right") == "20.1"
    assert act(top_row("20"), "right", "stay", "right") == ".20"


def test_a_bomb_explodes_after_ten_steps_and_breaks_the_first_wood():
    batch = top_row("++0")
    batch.states["reach"][0, 0] = 2
    act(batch, "bomb")
    assert act(batch, "right", times=3) == "++o..0" and not batch.legal(SLOT, SLOT)[0, -1]
    assert act(batch, times=6) == "++o..0"
    assert act(batch) == "+****0" and batch.rewards[0, 0, 2] == pytest.approx(0.05)
    assert act(batch) == "+****0" and act(batch) == "+....0" and batch.legal(SLOT, SLOT)[0, -1]


def test_a_blast_sets_off_another_bomb_and_a_team_plays_on_without_its_dead():
    batch = top_row("0.1")
    batch.states["reach"][0, 0] = 2
    act(batch, "bomb")
    act(batch, "down", "bomb")
    act(batch, "right", "right")
    act(batch, times=8)
    assert batch.active[0].tolist() == [True, False, True, True] and not batch.states["count"][0]
    assert batch.rewards[0, :, 1].tolist() == pytest.approx([0.25, -0.25, 0.25, -0.25])


def test_only_a_seat_that_can_kick_moves_a_bomb():
    for marks, after in [("0.1..#", ".0o..#"), ("0k1..#", "..0o.#")]:
        batch = top_row(marks)
        act(batch, "right", "bomb")
        act(batch, "stay", "down")
        assert act(batch, "right") == after
    assert act(batch, times=3) == "..0.o#"


def test_a_seat_sees_nothing_far_away_or_under_wood():
    one, other = top_row("0+...+"), top_row("0+...#1")
    other.states["items"][0, 15] = KICKING
    assert (one.observe(SLOT, SLOT)["view"] == other.observe(SLOT, SLOT)["view"]).all()
    assert one.describe(0, 0) == other.describe(0, 0) and one.describe(0, 0)["board"][0] == "0+...??????"


def test_a_seat_sees_where_a_blast_will_reach():
    batch = top_row("++0.#")
    batch.states["reach"][0, 0] = 3
    act(batch, "bomb")
    act(batch, times=2)
    times = batch.observe(SLOT, SLOT)["view"][0, SEEN_BLAST_TIMES]
    assert times[4].tolist() == [0, 0, 0, 3, 3, 3, 0, 0, 0] and times[3:, 4].tolist() == [0, 3, 3, 3, 3, 0]


def test_the_check_finds_a_symmetry_with_the_wrong_moves():
    game = make_game("bombs")
    mirror = game.spec.symmetries[0]
    game.spec = replace(game.spec, symmetries=[mirror, Symmetry(mirror.observation, range(len(MOVES)))])
    assert [problem.split(":")[0] for problem in check_game(game, games=8)] == ["symmetry 2 is not one"]


def test_a_person_slides_along_a_wall():
    batch = top_row("0#")
    assert steer(batch.states.view(np.recarray)[0], 0, Pad(move=(1, 0.5)), batch.game.arguments) == [3]


def test_the_baseline_hunts_down_a_team_that_never_moves():
    assert match("bombs", "scripted", lambda observation: 0, games=30).wins >= 22
