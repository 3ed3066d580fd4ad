"""The generalised sequential probability ratio test on pairs of games, as chess engine testers use it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import brentq

from sparring.errors import InputError, unknown
from sparring.ratings.head_to_head import checked_counts
from sparring.ratings.scale import ELO_PER_LOG_ODDS, Floats, expected_score

SPRT_MODELS = ("normalized", "logistic")
# Beyond its limit, the linearised constraint of the normalized model may have no solution.
_MAX_ELO = {"normalized": 200, "logistic": 1000}
_SCORES = np.linspace(0, 1, 5)
# Stands in for an empty count, so that both hypotheses can be fitted to any results.
_TRACE = 1e-3


@dataclass(frozen=True)
class Sprt:
    """decision: `H1` (the lead is `elo1` or more) once `llr` ≥ `upper`, `H0` once it is ≤ `lower`."""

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
    model: `logistic` Elo fixes the mean score; `normalized` Elo fixes it in units of its own spread.
    alpha, beta: the chances of wrongly accepting H1, and H0.
    """
    counts = checked_counts(pairs, 5)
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
        counts = np.maximum(counts, _TRACE)
        likeliest = _likeliest_normalized if model == "normalized" else _likeliest_logistic
        seen = counts / counts.sum()
        llr = float(counts @ np.log(likeliest(seen, elo1) / likeliest(seen, elo0)))
    return Sprt(llr, lower, upper, "H1" if llr >= upper else "H0" if llr <= lower else "continue")


def _likeliest_logistic(seen: Floats, elo: float) -> Floats:
    return _likeliest_with_zero_mean(seen, _SCORES - expected_score(elo))


def _likeliest_normalized(seen: Floats, elo: float) -> Floats:
    """The likeliest distribution whose (mean − ½) / deviation fits `elo`, by repeated linearisation."""
    target = math.sqrt(2) * elo / (2 * ELO_PER_LOG_ODDS)
    chances = np.full(5, 0.2)
    for _ in range(200):
        mean = chances @ _SCORES
        deviation = math.sqrt(chances @ (_SCORES - mean) ** 2)
        constraint = _SCORES - 0.5 - target * deviation * (1 + ((_SCORES - mean) / deviation) ** 2) / 2
        previous, chances = chances, _likeliest_with_zero_mean(seen, constraint)
        if np.abs(chances - previous).max() < 1e-12:
            break
    return chances


def _likeliest_with_zero_mean(seen: Floats, values: Floats) -> Floats:
    """The distribution under which `seen` is likeliest, among those that give `values` a mean of 0."""
    inside = 1 - 1e-15
    multiplier = brentq(
        lambda x: seen @ (values / (1 + x * values)),
        -inside / values.max(),
        -inside / values.min(),
        xtol=1e-15,
    )
    chances = seen / (1 + multiplier * values)
    return chances / chances.sum()
