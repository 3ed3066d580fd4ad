"""The generalised sequential probability ratio test on pairs of games, as chess engine testers use it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sparring.errors import InputError, unknown
from sparring.ratings.head_to_head import checked_counts
from sparring.ratings.scale import ELO_PER_LOG_ODDS, Floats, expected_score

SPRT_MODELS = ("normalized", "logistic")
# Beyond its limit, the linearised constraint of the normalized model may have no solution.
_MAX_ELO = {"normalized": 200, "logistic": 1000}
_SCORES = np.linspace(0, 1, 5)
# This pseudo-count replaces an empty count, so that both hypotheses can be fitted to any results.
_PSEUDO_COUNT = 1e-3


@dataclass(frozen=True)
class Sprt:
    """The state of a test.

    `decision` is `H1` (the lead is `elo1` or more) once `llr` ≥ `upper`, and `H0` once `llr` ≤ `lower`.
    """

    llr: float
    lower: float
    upper: float
    decision: Literal["H0", "H1", "continue"]


def sprt(
    pairs: Sequence[float],
    elo0: float,
    elo1: float,
    model: str = "normalized",
    alpha: float = 0.05,
    beta: float = 0.05,
) -> Sprt:
    """Test a lead of `elo0` against one of `elo1`.

    pairs: how many pairs scored 0, ½, 1, 1½ and 2 for the new agent.
    model: `logistic` Elo fixes the mean score. `normalized` Elo fixes it in units of its standard deviation.
    alpha, beta: the chances of wrongly accepting H1, and of wrongly accepting H0.
    """
    return _test(checked_counts(pairs, 5), _SCORES, 1.0, elo0, elo1, model, alpha, beta)


def sprt_of_leads(
    leads: Sequence[float], unit: float, elo0: float, elo1: float, model: str, alpha: float, beta: float
) -> Sprt:
    """Run the test in a scored game, on each pair's mean lead. `unit` is the mean size of a win."""
    largest = max([unit, *map(abs, leads)])
    scores, places = np.unique(np.append(_SCORES, 0.5 + np.array(leads) / (2 * largest)), return_inverse=True)
    counts = np.bincount(places[len(_SCORES) :], minlength=len(scores)).astype(float)
    return _test(counts, scores, unit / largest, elo0, elo1, model, alpha, beta)


def _test(
    counts: Floats,
    scores: Floats,
    point: float,
    elo0: float,
    elo1: float,
    model: str,
    alpha: float,
    beta: float,
) -> Sprt:
    """Test `counts` of pairs with these `scores`, on a scale from 0 to 1 where a win is worth `point`."""
    if model not in SPRT_MODELS:
        raise unknown("SPRT model", model, SPRT_MODELS)
    if not elo0 < elo1:
        raise InputError(f"elo0 ({elo0:g}) must be below elo1 ({elo1:g})")
    if max(-elo0, elo1) > _MAX_ELO[model]:
        raise InputError(f"elo0 and elo1 must be within ±{_MAX_ELO[model]} in the {model} model")
    if not (0 < alpha < 0.5 and 0 < beta < 0.5):
        raise InputError("alpha and beta must be above 0 and below 0.5")
    lower, upper = math.log(beta / (1 - alpha)), math.log((1 - beta) / alpha)
    llr = 0.0
    if counts.any():
        counts = np.maximum(counts, _PSEUDO_COUNT)
        seen = counts / counts.sum()
        under_h0, under_h1 = (
            _likeliest_normalized(seen, scores, elo)
            if model == "normalized"
            else _likeliest_with_zero_mean(seen, scores - 0.5 - point * (expected_score(elo) - 0.5))
            for elo in (elo0, elo1)
        )
        llr = float(counts @ np.log(under_h1 / under_h0))
    return Sprt(llr, lower, upper, "H1" if llr >= upper else "H0" if llr <= lower else "continue")


def _likeliest_normalized(seen: Floats, scores: Floats, elo: float) -> Floats:
    """Return the likeliest distribution whose (mean − ½) / std fits `elo`, by repeated linearisation."""
    target = math.sqrt(2) * elo / (2 * ELO_PER_LOG_ODDS)
    probabilities = np.full(len(scores), 1 / len(scores))
    for _ in range(200):
        mean = probabilities @ scores
        deviation = math.sqrt(probabilities @ (scores - mean) ** 2)
        constraint = scores - 0.5 - target * deviation * (1 + ((scores - mean) / deviation) ** 2) / 2
        previous, probabilities = probabilities, _likeliest_with_zero_mean(seen, constraint)
        if np.abs(probabilities - previous).max() < 1e-12:
            break
    return probabilities


def _likeliest_with_zero_mean(seen: Floats, values: Floats) -> Floats:
    """Return the distribution under which `seen` is likeliest, among those that give `values` a mean of 0."""
    from scipy.optimize import brentq  # It is slow to import, and `rate` does not need it.

    inside = 1 - 1e-15
    multiplier = brentq(
        lambda x: seen @ (values / (1 + x * values)),
        -inside / values.max(),
        -inside / values.min(),
        xtol=1e-15,
    )
    probabilities = seen / (1 + multiplier * values)
    return probabilities / probabilities.sum()
