"""Estimate how noisy each player's results are, as a multiple of the noise of games that are won or lost.

Draws make scores steadier, and the pairs within one many-sided game share their luck. Intervals that ignored
either effect would be too wide or too narrow.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit

from sparring.ratings.results import Finishes, Results
from sparring.ratings.scale import Floats

# These are prior weights, in units of information, of which an even game holds 1/4. A player's dispersion is
# shrunk towards the field's, and the field's towards 1, so that a few draws do not give an empty interval.
_TRUST_IN_FIELD = 5.0
_TRUST_IN_ONE = 2.0


def two_sided_dispersion(results: Results, information: Floats) -> Floats:
    """Return `[players]`. A score's variance is p(1 − p), minus a quarter of the chance of a draw."""
    drawn, evidence = np.flatnonzero(results.score == 0.5), results.evidence()
    weight = None if evidence is None else evidence[drawn]
    draws = sum(
        np.bincount(side[drawn], weight, len(information)) for side in (results.first, results.second)
    )
    return shrunk(np.maximum(information - draws / 4, 0), information)


def many_sided_dispersion(finishes: Finishes, lead: Floats, information: Floats) -> Floats:
    """Return `[players]`, from the residual of each player's total score in each game.

    `lead` is the fitted log-odds of each of the pairwise results.
    """
    pairs, game, games = finishes.pairwise(), finishes.pairs()[0], len(finishes.players)
    residual = (pairs.score - expit(lead)) * finishes.pair_weights()[game]
    totals = sparse.csr_array(
        (np.append(residual, -residual), (np.tile(game, 2), np.append(pairs.first, pairs.second))),
        shape=(games, len(information)),
    )
    weight = np.ones(games) if finishes.weight is None else finishes.weight
    absorbed_by_fit = information / np.maximum(weight @ (totals != 0), 1)
    return shrunk(weight @ totals.power(2) + absorbed_by_fit, information)


def shrunk(variance: Floats, information: Floats) -> Floats:
    field = (variance.sum() + _TRUST_IN_ONE) / (information.sum() + _TRUST_IN_ONE)
    return (variance + _TRUST_IN_FIELD * field) / (information + _TRUST_IN_FIELD)
