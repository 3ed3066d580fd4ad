from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.ratings import cross_table, evidence_from_arrays, find_cycle, fit_ratings, sprt
from sparring.ratings.means import estimate_mean
from sparring.ratings.sprt import sprt_of_leads
from sparring.store.records import Counts


def fitted(players, returns, **options):
    names = [f"p{n}" for n in range(np.max(players) + 1)]
    return fit_ratings(evidence_from_arrays(names, np.array(players), returns, None, True), **options)


@given(size=st.integers(2, 6), sides=st.integers(2, 3), seed=st.integers(0, 1000))
def test_after_a_round_robin_they_are_the_plain_means(size, sides, seed):
    players = np.array(list(permutations(range(max(size, sides)), sides)) * 3)
    returns = np.random.default_rng(seed).normal(100, 30, players.shape)
    ratings = fitted(players, returns)
    plain = [returns[players == player].mean() for player in range(len(ratings.names))]
    assert ratings.returns == pytest.approx(plain, abs=0.01)
    assert np.argsort(ratings.elo).tolist() == np.argsort(ratings.returns).tolist()


def test_easy_opponents_are_allowed_for():
    skill = np.array([3.0, 2.0, 0.0, -20.0])
    players = np.array([(0, 1), (1, 0), (1, 2), (2, 1)] + [(2, 3), (3, 2)] * 9)
    returns = np.outer(skill[players[:, 0]] - skill[players[:, 1]], [1, -1])
    assert returns[players == 2].mean() > returns[players == 0].mean()
    ratings = fitted(players, returns, anchor="p2")
    assert ratings.returns == pytest.approx((skill - skill.mean()) * 4 / 3, abs=0.05)
    assert (ratings["p2"].elo, ratings["p2"].high) == (0, 0)


@pytest.mark.parametrize("zero_sum", [True, False])
def test_intervals_hold_the_truth_95_times_in_100(zero_sum):
    generator, held = np.random.default_rng(0), []
    for _ in range(100):
        skill, players = (
            generator.normal(size=6),
            np.array([generator.permutation(6)[:2] for _ in range(300)]),
        )
        luck = generator.normal(0, 5, players.shape)
        returns = np.outer(skill[players[:, 0]] - skill[players[:, 1]] + 1, [1, -1])
        ratings = fitted(players, returns + (luck[:, :1] * [1, -1] if zero_sum else luck))
        held += list(abs(ratings.returns - (skill - skill.mean()) * 6 / 5) < 1.96 * ratings.return_error)
    assert 0.92 < np.mean(held) < 0.98


def test_returns_that_only_say_who_won_are_rated_as_wins():
    players, returns = np.array([(0, 1), (1, 0), (0, 1)]), np.array([(1.0, -1), (-1, 1), (0, 0)])
    assert fitted(players, returns).returns is None


def test_a_cycle_is_one_of_returns():
    players = np.array([(0, 1), (1, 2), (2, 0)] * 1000)
    leads = np.where(np.arange(len(players)) % 4 == 0, 20.0, -1.0)
    table = cross_table(evidence_from_arrays("abc", players, np.outer(leads, [1, -1]), None, True))
    assert find_cycle(table) == ("a", "b", "c") and table.wins[0, 1] < table.wins[1, 0]


@given(st.lists(st.integers(1, 200), min_size=5, max_size=5), st.sampled_from(["normalized", "logistic"]))
def test_with_equal_stakes_the_sprt_of_leads_is_the_usual_one(pairs, model):
    leads = np.repeat(np.linspace(-7, 7, 5), pairs).tolist()
    assert sprt_of_leads(leads, 7, 0, 10, model, 0.05, 0.05).llr == pytest.approx(
        sprt(pairs, 0, 10, model).llr
    )


@given(st.lists(st.sampled_from([-3.0, 0.0, 3.0]), min_size=1))
def test_with_equal_stakes_a_score_is_the_share_of_the_points(leads):
    counts = Counts.of_leads(leads)
    assert counts.score == pytest.approx(Counts(*counts[:3]).score) == pytest.approx(1 - counts.flipped.score)


def test_a_mean_has_students_interval():
    assert estimate_mean([1, 2, 3]) == pytest.approx((2, 2 - 2.484, 2 + 2.484), abs=1e-3)
    assert estimate_mean([5]) == (5, -np.inf, np.inf)
