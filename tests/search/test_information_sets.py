"""Search in games with secrets."""

import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sparring
from sparring.games.dealing import Dealer
from sparring.games.seeds import derive

ROOT = Path(__file__).parents[2]
HEARTS, TRICKS = f"{ROOT}/examples/hearts.py:players=4,ranks=13", f"{ROOT}/tests/games/rules/tricks.py"
ONLY = np.zeros(1, np.int64)


class Shells:
    """Guess which of four shells hides the pea. Three of the four guesses must fail."""

    perfect_information = False
    moves = (0, 1, 2, 3)

    def __init__(self, rng):
        self.pea, self.guess, self.seat = rng.randrange(4), None, 0

    def legal_moves(self):
        return self.moves

    def apply(self, move):
        self.guess, self.seat = (move, 1) if self.guess is None else (self.guess, 2)

    def outcome(self):
        return None if self.seat < 2 else (1, 0) if self.guess == self.pea else (0, 1)

    def observe(self, seat):
        return [self.seat]


class DealtShells(Shells):
    def redeal(self, seat, rng):
        self.pea = rng.randrange(4)


class Peeking(DealtShells):
    def observe(self, seat):
        return [self.seat, self.pea]


def after_random_moves(game, moves, seed):
    state, generator = sparring.State(game, seed=seed), random.Random(seed)
    for _ in range(moves):
        state.play(generator.choice(state.legal_moves))
    return state


def deals(state, count):
    pool, rows = state.game.batch(count), np.arange(count)
    Dealer(state.batch).deal(pool, rows, 0 * rows, derive(0, rows))
    return pool, rows


@pytest.fixture(scope="module")
def hearts():
    return sparring.make_game(HEARTS)


@pytest.mark.parametrize("rules", [Shells, DealtShells])
def test_search_cannot_find_the_pea(rules):
    agent = sparring.load_agent("mcts:sims=16", rules)
    states = [sparring.State(agent.game, seed=seed) for seed in range(60)]
    found = sum(int(agent.choose(state)) == state.batch.objects[0].pea for state in states)
    assert 5 <= found <= 26


@settings(max_examples=8)
@given(st.integers(0, 45), st.integers(0, 1000))
def test_games_that_look_alike_get_the_same_search(hearts, moves, seed):
    state = after_random_moves(hearts, moves, seed)
    twin = state.copy()
    twin.batch.redeal(ONLY, ONLY + state.seat)
    assert moves > 35 or not np.array_equal(twin.batch.states["holder"], state.batch.states["holder"])
    ours, theirs = (sparring.analyse("mcts:sims=200", position=one)[0] for one in (state, twin))
    assert ours == theirs and sum(move.visits for move in ours.candidates) == 200


def test_a_new_deal_keeps_the_hands_sizes_and_the_known_voids(hearts):
    state = after_random_moves(hearts, 30, 1)
    holders, voids = deals(state, 200)[0].states["holder"], state.batch.states["void"][0]
    assert voids.any() and len(np.unique(holders, axis=0)) > 150
    assert (np.sort(holders) == np.sort(state.batch.states["holder"])).all()
    held = holders >= 0
    assert not voids[holders[held], np.nonzero(held)[1] // 13].any()


@pytest.mark.parametrize("moves", [0, 3, 5])
def test_sampled_games_fit_what_the_seat_sees_and_vary_in_the_rest(moves):
    state = after_random_moves(sparring.make_game(TRICKS), moves, 2)
    pool, rows = deals(state, 100)
    assert (pool.observe(rows, 0 * rows + state.seat)["board"] == state.observation).all()
    hands = [tuple(game.hands[1 - state.seat]) for game in pool.objects]
    unseen = set(range(12)) - state.batch.objects[0].played - set(state.batch.objects[0].hands[state.seat])
    assert (dealt := set().union(*hands)) <= unseen and len(dealt) > 0.75 * len(unseen)


def test_sampled_games_do_not_depend_on_the_true_secrets():
    game = sparring.make_game(TRICKS, cards=4, hand=2)
    by_hand = {}
    for seed in range(30):
        state = sparring.State(game, seed=seed)
        sampled = [one.hands for one in deals(state, 8)[0].objects]
        assert by_hand.setdefault(state.observation.tobytes(), sampled) == sampled
    assert len(by_hand) < 10


def test_search_beats_random_play_at_hearts(hearts):
    assert sparring.match(hearts, "mcts:sims=100", "random", 60).score > 0.65


def test_search_finds_the_call_in_a_scored_game_and_reports_its_return():
    pytest.importorskip("pyspiel")
    game = sparring.make_game("openspiel:kuhn_poker")
    facing_a_bet = [sparring.State(game, ["Bet"], seed) for seed in range(12)]
    state = next(one for one in facing_a_bet if one.batch.describe(0, 1)["view"].startswith("2"))
    (found,) = sparring.analyse("mcts:sims=100", position=state)
    assert [(move.label, move.value) for move in found.candidates] == [("Bet", 2), ("Pass", -1)]


def test_a_policy_searches_with_secrets_too(tmp_path, examples):
    small = {"network.width": 16, "cores": 1, "evaluation.games": 0, "self_play.games": 32}
    run = sparring.train(examples / "hearts.py", tmp_path, steps=2000, settings=small)
    agent = sparring.load_agent(run, sims=40)
    (found,) = sparring.analyse(agent, position=(state := sparring.State(agent.game)))
    assert found.best in state.legal_moves and sum(move.visits for move in found.candidates) == 40
    assert len({move.prior for move in found.candidates}) > 1


def test_functions_need_a_redeal():
    with pytest.raises(sparring.InputError, match="hidden information, and no `redeal`"):
        sparring.load_agent("mcts", "phantom")


def test_the_check_finds_a_redeal_that_changes_what_the_seat_sees():
    assert any("`redeal` changed what its seat sees" in problem for problem in sparring.check_game(Peeking))
