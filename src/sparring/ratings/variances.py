"""The variance of each rating: the diagonal of the inverse of the information."""

import numpy as np
from scipy import linalg, sparse

from sparring.ratings.information import ALWAYS_FACTOR_PLAYERS, MAX_FACTOR_PLAYERS, Information
from sparring.ratings.scale import Floats

_MAX_SECOND_TERM = 0.01
_MIXING_STEPS = 20
_PROBES = 128
_PROBES_AT_ONCE = 32


def rating_variances(information: Information) -> tuple[Floats, bool]:
    """[players] measured from each group's mean, and whether they are approximate."""
    if information.players > ALWAYS_FACTOR_PLAYERS and (series := series_variances(information)) is not None:
        return series, True
    if information.players <= MAX_FACTOR_PLAYERS:
        return exact_variances(information), False
    return sampled_variances(information), True


def exact_variances(information: Information) -> Floats:
    inverse_factor, _ = linalg.lapack.dtrtri(information.factor, lower=True)
    of_level = 1 / (information.degree.mean() * information.sizes[information.groups])
    return np.einsum("ij,ij->j", inverse_factor, inverse_factor) - of_level


def series_variances(information: Information) -> Floats | None:
    """Two terms of the Neumann series: a player's own luck, and its opponents'.

    None unless everyone has met hundreds of opponents from all over the field. The terms left out
    then add less than 1% to any standard error.
    """
    if len(information.sizes) > 1:
        return None
    degree, squares = information.degree, information.weights + information.weights.T
    entries = squares.data if sparse.issparse(squares) else squares
    entries *= entries
    share = degree / degree.sum()
    second_term = squares @ (1 / degree) / degree - share
    if second_term.max() > _MAX_SECOND_TERM or not _mixes_quickly(information):
        return None
    # The series measures from the mean weighted by `share`; the last two terms move it to the plain mean.
    shift = information.solve(share[:, None], 1e-2)[:, 0]
    return (1 - 2 * share + second_term) / degree + 2 * shift - share @ shift


def _mixes_quickly(information: Information) -> bool:
    """Whether averaging over opponents soon flattens random values, which shows that the series converges."""
    values = np.random.default_rng(0).normal(size=(information.players, 1))
    for _ in range(_MIXING_STEPS):
        values = information.from_opponents(values) / information.degree[:, None]
        if values.std() < 1e-6:
            return True
    return False


def sampled_variances(information: Information) -> Floats:
    """From random errors that have the ratings' covariance.

    A player's error is its own luck, whose variance is known, plus the mean error of its opponents.
    Only the second part is sampled.
    """
    random = np.random.default_rng(0)  # Fixed, so that the same file gives the same intervals.
    cells, degree = sparse.csr_array(information.weights), information.degree
    spread, ones = np.sqrt(cells.data, dtype=np.float32), np.ones(information.players, dtype=np.float32)

    def luck() -> Floats:
        signs = 2 * random.integers(2, size=cells.nnz, dtype=np.int8) - 1
        noise = sparse.csr_array((spread * signs, cells.indices, cells.indptr), cells.shape)
        return (noise @ ones - ones @ noise).astype(float)

    squares = np.zeros(information.players)
    for _ in range(_PROBES // _PROBES_AT_ONCE):
        errors = information.solve(np.column_stack([luck() for _ in range(_PROBES_AT_ONCE)]), 1e-3)
        squares += (information.from_opponents(errors) ** 2).sum(axis=1)
    # Measuring from the group's mean removes a share of a player's own luck.
    return (1 - 2 / information.sizes[information.groups]) / degree + squares / (_PROBES * degree**2)
