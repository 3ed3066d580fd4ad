"""Seats in games of many sides, and teams that are rated by their members."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.ratings import Finishes, fit_ratings
from sparring.ratings.scale import ELO_PER_LOG_ODDS


def race(random, elo, seats, games, members=1, favour=0.0):
    """Play games in which the later players tend to get the later seats, by `favour`."""
    order = (random.random((games, len(elo))) + favour * np.linspace(0, 1, len(elo))).argsort(axis=1)
    players = order[:, np.sort(random.choice(len(elo), len(seats) * members, replace=False))]
    if not favour:
        players = order[:, : len(seats) * members]
    strength = elo[players].reshape(games, len(seats), members).mean(axis=2) + seats
    places = np.repeat(-strength / ELO_PER_LOG_ODDS - random.gumbel(size=strength.shape), members, axis=1)
    sides = np.tile(np.repeat(np.arange(len(seats)), members), (games, 1))
    return Finishes(tuple(map(str, range(len(elo)))), players, places, sides=sides)


def test_a_good_seat_is_not_taken_for_strength(random):
    games = race(random, np.zeros(4), [150, -50, 0, -100], 6000, favour=0.7)
    fitted, plain = fit_ratings(games), fit_ratings(games, seat_advantage=False)
    assert np.ptp(fitted.elo) < 20 < 80 < np.ptp(plain.elo)
    assert fitted.seat_advantages == pytest.approx([150, -50, 0, -100], abs=15)
    assert fitted.seat_advantage == pytest.approx(200, abs=3 * fitted.seat_error) and fitted.seat_error < 10


def test_seats_that_never_change_hands_are_left_out():
    ratings = fit_ratings(Finishes.of([("abc", (1, 2, 3)), ("acb", (2, 1, 3))] * 5))
    assert (ratings.seat_error, ratings.seat_advantages) == (0, ())


@pytest.mark.parametrize(("seats", "members"), [([80, 0, -80], 1), ([40, 0], 2), ([40, 0, 0], 2)])
def test_intervals_cover_the_truth_95_percent_of_the_time(random, seats, members):
    hits = []
    for elo in random.normal(0, 150, (60, 12)):
        ratings = fit_ratings(race(random, elo, seats, 500, members))
        hits.append(np.abs(ratings.elo - (elo - elo.mean())) < 1.96 * ratings.error)
    assert 0.92 < np.mean(hits) < 0.98


def test_an_anchor_moves_the_ratings_and_intervals_as_a_comparison_does(random):
    games = race(random, np.linspace(0, 200, 6), [30, 0], 200, members=2)
    lead, row = fit_ratings(games).compare("3", "1"), fit_ratings(games, anchor="1")["3"]
    assert (lead.elo, lead.low, lead.high) == pytest.approx((row.elo, row.low, row.high))


@given(
    st.lists(
        st.tuples(st.permutations(range(6)), st.lists(st.integers(0, 2), min_size=4, max_size=4)), min_size=1
    ),
    st.sampled_from([(0, 1, 2, 3), (0, 0, 1, 1), (0, 1, 1, 2)]),
)
def test_any_games_give_finite_ratings_whatever_their_order(games, sides):
    players, places = (
        np.array([order[:4] for order, _ in games]),
        np.array([p for _, p in games], float)[:, sides],
    )
    forward, backward = (
        fit_ratings(
            Finishes("abcdef", players[::step], places[::step], sides=np.tile(sides, (len(games), 1)))
        )
        for step in (1, -1)
    )
    assert np.isfinite(forward.elo).all() and (forward.error > 0).all()
    assert forward.elo == pytest.approx(backward.elo, abs=0.01)
