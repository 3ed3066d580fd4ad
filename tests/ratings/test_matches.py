import math
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import binom

from sparring.errors import InputError
from sparring.ratings import SPRT_MODELS, elo_from_games, elo_from_pairs, sprt, update_elo


def test_elo_from_pairs_matches_fastchess():
    lead = elo_from_pairs([34, 54, 63, 64, 75])
    assert (lead.elo, (lead.high - lead.low) / 2) == pytest.approx((55.58, 27.65), abs=0.005)


def test_clean_sweep_is_finite_and_mirrors_a_whitewash():
    won, lost = elo_from_games(20, 0, 0), elo_from_games(0, 0, 20)
    assert 0 < won.low < won.elo < won.high < 1500
    assert (won.score, lost.elo, lost.low) == pytest.approx((1, -won.elo, -won.high))


def test_one_win_proves_nothing_and_no_games_say_nothing():
    assert elo_from_games(1, 0, 0).low < 0
    assert elo_from_games(0, 0, 0).high == math.inf


def test_draws_narrow_the_interval_but_never_close_it():
    assert (
        0 < elo_from_games(0, 100, 0).high < elo_from_games(20, 60, 20).high < elo_from_games(50, 0, 50).high
    )


@pytest.mark.parametrize(("games", "chance"), [(10, 0.5), (20, 0.8), (100, 0.6), (100, 0.95), (1000, 0.5)])
def test_interval_from_games_covers_the_truth(games, chance):
    truth = 400 * math.log10(chance / (1 - chance))
    leads = [elo_from_games(wins, 0, games - wins) for wins in range(games + 1)]
    coverage = binom.pmf(np.arange(games + 1), games, chance) @ [
        lead.low < truth < lead.high for lead in leads
    ]
    assert 0.93 < coverage < 0.985


@pytest.mark.parametrize(
    ("pairs", "model", "elo0", "elo1", "llr", "decision"),
    [
        ([365, 16618, 36229, 16974, 390], "normalized", 0, 2, 2.25, "continue"),
        ([223, 9863, 21279, 10037, 246], "logistic", 0.5, 2.5, -3.07, "H0"),
    ],
)
def test_sprt_matches_fastchess(pairs, model, elo0, elo1, llr, decision):
    test = sprt(pairs, elo0, elo1, model)
    assert (test.llr, test.lower, test.upper) == pytest.approx((llr, -2.944, 2.944), abs=0.005)
    assert test.decision == decision


def test_normalized_sprt_matches_a_general_optimiser_at_large_leads():
    pairs, scores = np.array([3, 9, 20, 25, 14]), np.linspace(0, 1, 5)

    def best_log_likelihood(elo):
        def misfit(p):
            mean = p @ scores
            return mean - 0.5 - elo * math.log(10) / 800 * math.sqrt(2 * p @ (scores - mean) ** 2)

        constraints = [{"type": "eq", "fun": misfit}, {"type": "eq", "fun": lambda p: p.sum() - 1}]
        return -minimize(
            lambda p: -pairs @ np.log(p), [0.2] * 5, bounds=[(1e-6, 1)] * 5, constraints=constraints
        ).fun

    assert sprt(pairs, -50, 200).llr == pytest.approx(
        best_log_likelihood(200) - best_log_likelihood(-50), abs=1e-3
    )


@pytest.mark.parametrize("model", SPRT_MODELS)
def test_sprt_decides_one_sided_results_once_there_are_enough(model):
    decisions = [
        sprt(pairs, 0, 20, model).decision for pairs in ([0] * 5, [0, 0, 0, 0, 2], [0, 0, 0, 0, 200])
    ]
    assert decisions == ["continue", "continue", "H1"]
    assert sprt([0, 0, 500, 0, 0], 0, 20, model).decision == "H0"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pairs": [1, 2, 3]}, "5 counts"),
        ({"pairs": [1, 2, 3, -4, 5]}, "5 counts"),
        ({"pairs": [0, 0, 0, 0, 10**15]}, "to 1,000,000,000"),
        ({"elo0": 5}, "below elo1"),
        ({"elo1": math.nan}, "below elo1"),
        ({"elo1": 300}, "±200"),
        ({"model": "normalised"}, "Did you mean 'normalized'"),
        ({"alpha": 0}, "alpha"),
    ],
)
def test_sprt_refuses_impossible_settings(change, cause):
    with pytest.raises(InputError, match=cause):
        sprt(**{"pairs": [1, 2, 3, 4, 5], "elo0": 0, "elo1": 5} | change)


@pytest.mark.parametrize(("model", "elo"), [("normalized", 200), ("logistic", 1000)])
def test_sprt_is_finite_at_the_limits_of_its_input(model, elo):
    for pairs in product((0, 10**9), repeat=5):
        assert math.isfinite(sprt(pairs, -elo, elo, model).llr)


def test_online_elo_moves_points_to_whoever_beat_expectations():
    assert update_elo(1000, 1000, 1) == (1008, 992)
    assert update_elo(1400, 1000, 0.5, k=22) == pytest.approx((1391, 1009))
