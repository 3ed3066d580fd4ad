"""The Bradley–Terry likelihood and its maximum, in log-odds.

The first seat's expected score is `sigmoid(strength[first] − strength[second] + seat)`, and a draw is
half a win and half a loss.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from sparring.ratings.information import Information
from sparring.ratings.scale import Floats, Ints
from sparring.ratings.tally import Tally

# Newton's error after a step is about the square of the step.
_LAST_STEP = 1e-4


@dataclass(frozen=True)
class Model:
    """links: [players, players] the precision of each prior that ties two players together."""

    tally: Tally
    groups: Ints
    links: sparse.csr_array | None
    has_seat: bool


@dataclass(frozen=True)
class Curvature:
    """The information on the ratings, and how the seat advantage is entangled with them.

    seat_mimic: [players] the change of ratings that best imitates one unit of seat advantage.
    seat_variance: 0 if the model has no seat advantage.
    """

    information: Information
    seat_mimic: Floats
    seat_variance: float

    def covariance_times(self, columns: Floats) -> Floats:
        """The covariance of the ratings times `columns` [players, k]."""
        through_seat = np.outer(self.seat_mimic, self.seat_variance * (self.seat_mimic @ columns))
        return self.information.solve(columns) + through_seat


def maximise(model: Model, max_steps: int) -> tuple[Floats, Floats]:
    """The strengths with the seat advantage last [players + 1], and the information in each cell there.

    Raises `LinAlgError` if no maximum is found.
    """
    point = np.zeros(len(model.groups) + 1)
    gradient, cells = _derivatives(model, point)
    for _ in range(max_steps):
        step = _newton_step(model, gradient, cells)
        if np.abs(step).max() < _LAST_STEP:
            return point + step, cells
        slope = gradient @ step
        gradient, cells = _derivatives(model, point + step)
        # The likelihood is concave, so a slope that has turned well downhill means the step overshot.
        while gradient @ step < -slope / 2 and np.abs(step).max() > _LAST_STEP:
            step /= 2
            gradient, cells = _derivatives(model, point + step)
        point += step
    raise linalg.LinAlgError("the likelihood has no maximum")


def curvature(model: Model, cells: Floats, tolerance: float = 1e-8) -> Curvature:
    weights = model.tally.matrix(cells)
    information = Information(weights if model.links is None else weights + model.links, model.groups)
    if not model.has_seat:
        return Curvature(information, np.zeros(len(model.groups)), 0.0)
    as_first, as_second = model.tally.by_seat(cells)
    mimic = information.solve((as_first - as_second)[:, None], tolerance)[:, 0]
    unexplained = as_first.sum() - mimic @ (as_first - as_second)
    if not unexplained > 0:
        raise linalg.LinAlgError("no information on the seat advantage")
    return Curvature(information, mimic, 1 / unexplained)


def _newton_step(model: Model, gradient: Floats, cells: Floats) -> Floats:
    local = curvature(model, cells, 1e-3)
    seat_step = local.seat_variance * (gradient[-1] - local.seat_mimic @ gradient[:-1])
    step = local.information.solve(gradient[:-1, None], 1e-3)[:, 0] - seat_step * local.seat_mimic
    return np.append(step, seat_step)


def _derivatives(model: Model, point: Floats) -> tuple[Floats, Floats]:
    """The gradient [players + 1], and each cell's information: games × p × (1 − p)."""
    tally, strength, seat = model.tally, point[:-1], point[-1]
    # This is the hot loop, so it works in place. `lead` is 2p − 1, the expected wins less losses.
    lead = ((strength + seat) / 2)[tally.first] - (strength / 2)[tally.second]
    np.tanh(lead, out=lead)
    cells = tally.games * lead
    as_first, as_second = tally.by_seat(cells)
    gradient = np.append(tally.margin - as_first + as_second, tally.seat_margin - as_first.sum()) / 2
    cells *= lead
    np.subtract(tally.games, cells, out=cells)
    cells /= 4
    if model.links is not None:
        ties = model.links + model.links.T
        gradient[:-1] -= ties.sum(axis=1) * strength - ties @ strength
    return gradient, cells
