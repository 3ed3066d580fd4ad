import time

import numpy as np
import pytest

from sparring import InputError, check_game, load_agent, make_game, match
from sparring.errors import GameError
from sparring.games.adapters.arguments import parse
from sparring.games.adapters.from_openspiel import load_live
from sparring.games.seeds import derive
from sparring.training.setup.request import new_run

ONLY = np.zeros(1, np.int64)


def everything(batch):
    slots, seats = np.nonzero(np.ones_like(batch.active))
    status = [batch.active, batch.seat, batch.rewards, batch.outcome, batch.terminated, batch.truncated]
    seen = batch.observe(slots, seats)["observation"]
    return [
        *status,
        batch.steps,
        seen,
        batch.legal(*np.nonzero(batch.active)),
        batch.text(0),
        batch.describe(0, 0),
    ]


@pytest.mark.parametrize(
    "name",
    [
        "kuhn_poker:players=3",
        "leduc_poker",
        "matrix_pd",
        "goofspiel:num_cards=3",
        "tic_tac_toe:max_steps=3",
        "cliff_walking:horizon=4",
    ],
)
def test_a_small_game_goes_the_same_from_its_tree_as_live(play, name):
    tabled, live = make_game(f"openspiel:{name}"), load_live(parse(f"openspiel:{name}"))
    assert (tabled.compiled, live.compiled, tabled.spec) == (True, False, live.spec)
    seeds = derive(0, np.arange(100))
    for ours, theirs in zip(play(tabled, seeds), play(live, seeds), strict=True):
        np.testing.assert_equal(everything(ours), everything(theirs))


@pytest.mark.parametrize(
    "name",
    [
        "kuhn_poker",
        "leduc_poker(players=3)",
        "connect_four",
        "pig:winscore=10",
        "oshi_zumo:coins=6",
        "negotiation",
        "misere(game=negotiation())",
        "chess:chess960=true,max_steps=4",
    ],
)
def test_games_of_every_kind_pass_the_check(name):
    assert check_game(f"openspiel:{name}", 6) == []


def test_rewards_add_up_to_openspiels_returns(play):
    paid = 0
    for batch in play(make_game("openspiel:leduc_poker:players=3")):
        paid += batch.rewards[0, :, 0].astype(float)
    assert paid.tolist() == batch.state(0).returns() and paid.any()
    assert batch.outcome[0].argmax() == paid.argmax()


def test_a_seat_sees_its_information_state_and_no_more(play):
    batch = next(play(make_game("openspiel:kuhn_poker"), derive(0, np.arange(3000))))
    seen = batch.observe(np.arange(3000), np.zeros(3000, np.int64))["observation"]
    assert seen[0].tolist() == [*batch.state(0).information_state_tensor(0), 1, 0, 1]
    hands, counts = np.unique(seen, axis=0, return_counts=True)
    assert len(hands) == 3 and np.abs(counts - 1000).max() < 100
    assert not batch.spec.perfect_information


def test_a_board_tells_whose_turn_it_is(play):
    batch = next(play(make_game("openspiel:tic_tac_toe")))
    seen = batch.observe(np.zeros(2, np.int64), np.arange(2))["observation"]
    assert seen[:, 3:, 0, 0].tolist() == [[1, 0, 1], [0, 1, 0]]


def test_seats_that_know_the_same_are_still_told_apart(play):
    batch = next(play(make_game("openspiel:dark_hex")))
    seen = batch.observe(np.zeros(2, np.int64), np.arange(2))["observation"]
    assert seen[:, -3:-1].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("name", ["python_team_dominoes", "misere(game=euchre())"])
def test_partners_are_one_team(name):
    assert make_game(f"openspiel:{name}").spec.team_of.tolist() == [0, 1, 0, 1]


def test_a_copy_does_not_foretell_the_real_dice(play):
    game, slots = make_game("openspiel:pig"), np.arange(120)
    real, copy, roll = next(play(game, slots)), game.batch(120), np.zeros((120, 2, 1), np.float32)
    copy.copy(slots, real, slots, derive(1, slots))
    real.step(slots, roll)
    copy.step(slots, roll)
    assert sum(real.text(slot) == copy.text(slot) for slot in slots) < 40


@pytest.mark.parametrize("name", ["tic_tac_toe", "nim:pile_sizes=1;2;4"])
def test_search_beats_random(name):
    result = match(f"openspiel:{name}", "mcts:sims=60", "random", games=16, opening_moves=0)
    assert result.score > 0.75


def test_search_refuses_secrets_that_openspiel_cannot_deal_again():
    with pytest.raises(InputError, match="hidden information"):
        load_agent("mcts", "openspiel:dark_hex")


def test_a_long_run_steps_a_larger_game_from_its_tree_and_a_short_one_does_not(play):
    name = "openspiel:liars_dice:dice_sides=5"
    tabled, live = (new_run(name, budget).game for budget in ({"minutes": 5}, {"steps": 10_000}))
    assert (tabled.compiled, live.compiled, tabled.reference) == (True, False, live.reference)
    assert len(tabled.tree.parent) > 40_000
    seeds = derive(0, np.arange(100))
    for ours, theirs in zip(play(tabled, seeds), play(live, seeds), strict=True):
        np.testing.assert_equal(everything(ours), everything(theirs))


def test_giving_up_on_a_large_tree_is_quick():
    start = time.process_time()
    assert not any(
        make_game(f"openspiel:{name}").compiled
        for name in ("chess", "go(board_size=9)", "liars_dice", "bridge")
    )
    assert time.process_time() - start < 1


def test_an_illegal_move_in_a_tree_is_an_error(play):
    batch = next(play(make_game("openspiel:kuhn_poker")))
    with pytest.raises(GameError, match="not legal"):
        batch.step(ONLY, np.full((1, 2, 1), 7, np.float32))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("kuhn_pokr", "Did you mean 'kuhn_poker'"),
        ("kuhn_poker:player=3", "Did you mean 'players'"),
        ("kuhn_poker:players=few", "should be a whole number"),
        ("kuhn_poker:players=99", "OpenSpiel refuses it"),
        ("kuhn_poker:3", "expected KEY=VALUE"),
        ("mfg_garnet", "mean-field"),
        ("crossword", "does not number its moves"),
        ("cribbage", "no observation tensor"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause(name, message):
    with pytest.raises(InputError, match=message):
        make_game(f"openspiel:{name}")
