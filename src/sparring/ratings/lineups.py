"""Rate games of teams or of many sides, where a result depends on more than two ratings.

A side's strength is the mean of its members' ratings, plus its seat's advantage. The fit is a logistic
regression on who finished ahead in every two sides of a game. It is dense, which limits the players.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.special import expit

from sparring.ratings.dispersion import many_sided_dispersion, shrunk
from sparring.ratings.results import Finishes, Results
from sparring.ratings.scale import Floats, Ints

MAX_PLAYERS = 3000
_MAX_SEATS = 100
_LAST_STEP = 1e-4


class LineupFit(NamedTuple):
    """The fit, in log-odds. Strengths are measured from their group's mean, and seats from the first seat.

    point, covariance: [players + later seats], and its square. There are no seats if none was fitted.
    """

    point: Floats
    covariance: Floats


class _Rows(NamedTuple):
    """Comparisons. The log-odds of each row are `design @ point`, and it has `points` out of `games`."""

    design: sparse.csr_array
    games: Floats
    points: Floats


def seats_fit_in_memory(finishes: Finishes) -> bool:
    return len(finishes.names) <= MAX_PLAYERS and finishes.players.shape[1] <= _MAX_SEATS


def fit_lineups(
    finishes: Finishes,
    groups: Ints,
    links: sparse.csr_array | None,
    prior: float,
    seats: bool,
    max_steps: int,
) -> LineupFit | None:
    """Fit the ratings, with the seats' advantages if they are wanted and can be told from strength.

    The result is None if there are neither seats nor teams. Raise `LinAlgError` if there is no maximum.
    """
    players, pairs, (game, left, right) = len(groups), finishes.pairwise(), finishes.pairs()
    later_seats = int(finishes.side_numbers.max()) if seats else 0
    seated = finishes.side_numbers[game, left], finishes.side_numbers[game, right]
    # The prior's virtual draws are between members, which keeps apart partners who always play together.
    real, virtual = _between_players(pairs, seated, later_seats, prior)
    if finishes.has_teams:
        real = _between_sides(finishes, later_seats)
    if later_seats and not _seats_are_separable(real, players):
        real, virtual = (rows._replace(design=rows.design[:, :players]) for rows in (real, virtual))
        later_seats = 0
    if not (later_seats or finishes.has_teams):
        return None
    if finishes.has_teams:
        design = sparse.vstack([real.design, virtual.design], format="csr")
        rows = _Rows(design, np.append(real.games, virtual.games), np.append(real.points, virtual.points))
    else:
        rows = _Rows(real.design, real.games + virtual.games, real.points + virtual.points)
    # The games leave each group's level open, so a prior holds it at 0.
    level = np.pad((groups[:, None] == groups) / np.bincount(groups)[groups], (0, later_seats))
    precision = level.copy()
    if links is not None:
        precision[:players, :players] += csgraph.laplacian(links + links.T).toarray()
    point = _maximise(rows, precision, max_steps)

    chance = expit(rows.design @ point)
    information, members = rows.games * chance * (1 - chance), abs(rows.design[:, :players])
    if finishes.has_teams:
        draws = real.games[2 * real.points == real.games].sum()
        total = information.sum(keepdims=True)
        dispersion = np.repeat(shrunk(np.maximum(total - draws / 4, 0), total), players)
    else:
        advantage = np.append(0, point[players:])
        lead = point[pairs.first] - point[pairs.second] + advantage[seated[0]] - advantage[seated[1]]
        dispersion = many_sided_dispersion(finishes, lead, information @ members)
    information /= np.where(
        members.sum(axis=1) > 0,
        members @ dispersion / np.maximum(members.sum(axis=1), 1e-9),
        dispersion.mean(),
    )
    factor = linalg.cho_factor(_gram(rows.design, information) + precision)
    return LineupFit(point, linalg.cho_solve(factor, np.eye(len(point))) - level)


def _between_players(
    pairs: Results, seated: tuple[Ints, Ints], later_seats: int, prior: float
) -> tuple[_Rows, _Rows]:
    """Return the real games and the virtual draws, with a row for each two players in each two seats."""
    assert pairs.weight is not None
    players, columns = len(pairs.names), [pairs.first, pairs.second]
    columns += [seat * bool(later_seats) for seat in seated]
    shape = players, players, later_seats + 1, later_seats + 1
    cells, cell = np.unique(np.ravel_multi_index(columns, shape), return_inverse=True)
    first, second, left, right = np.unravel_index(cells, shape)
    games, points = (np.bincount(cell, pairs.weight * each).astype(float) for each in (1, pairs.score))
    design = sparse.hstack(
        [_contrasts(first, second, players), _contrasts(left, right, later_seats + 1)[:, 1:]], format="csr"
    )
    played = np.bincount(first, games, players) + np.bincount(second, games, players)
    draws = games * prior / 2 * (1 / played[first] + 1 / played[second])
    return _Rows(design, games, points), _Rows(design, draws, draws / 2)


def _between_sides(finishes: Finishes, later_seats: int) -> _Rows:
    """Return a row for every two sides of every game."""
    game, column = np.nonzero(finishes.players >= 0)
    number, most = finishes.side_numbers[game, column], int(finishes.side_numbers.max()) + 1
    side = game * most + number
    size = np.bincount(side, minlength=len(finishes.players) * most)
    means = sparse.csr_array(
        (1 / size[side], (side, finishes.players[game, column])), (len(size), len(finishes.names))
    )
    places = np.zeros(len(size))
    places[side] = finishes.places[game, column]
    # Each side is rated as one player, named by its row of `means`.
    numbers = np.where(size > 0, np.arange(len(size)), -1).reshape(-1, most)
    pairs = Finishes((), numbers, places.reshape(-1, most), finishes.weight).pairwise()
    assert pairs.weight is not None
    seats = _contrasts(pairs.first % most, pairs.second % most, most)[:, 1 : later_seats + 1]
    design = sparse.hstack([means[pairs.first] - means[pairs.second], seats], format="csr")
    return _Rows(design, pairs.weight, pairs.weight * pairs.score)


def _contrasts(plus: Ints, minus: Ints, columns: int) -> sparse.csr_array:
    rows = np.arange(len(plus))
    entries = np.repeat([1.0, -1.0], len(rows)), (np.tile(rows, 2), np.append(plus, minus))
    return sparse.csr_array(entries, (len(rows), columns))


def _gram(design: sparse.csr_array, weight: Floats) -> Floats:
    return (design.T @ (design * weight[:, None])).toarray()


def _seats_are_separable(rows: _Rows, players: int) -> bool:
    """Tell whether no change of ratings can imitate any change of the seats' advantages."""
    gram = _gram(rows.design, np.ones(len(rows.games)))
    own, shared = gram[:players, :players], gram[:players, players:]
    ridge = 1e-12 * gram.diagonal().max() * np.eye(players)
    unexplained = gram[players:, players:] - shared.T @ linalg.cho_solve(
        linalg.cho_factor(own + ridge), shared
    )
    return bool(linalg.eigvalsh(unexplained)[0] > 1e-2)


def _maximise(rows: _Rows, precision: Floats, max_steps: int) -> Floats:
    point = np.zeros(len(precision))
    for _ in range(max_steps):
        chance = expit(rows.design @ point)
        gradient = (rows.points - rows.games * chance) @ rows.design - precision @ point
        factor = linalg.cho_factor(_gram(rows.design, rows.games * chance * (1 - chance)) + precision)
        if np.diag(factor[0]).min() < 1e-6:
            break
        step = linalg.cho_solve(factor, gradient)
        if np.abs(step).max() < _LAST_STEP:
            return point + step
        # This fraction of a Newton step is sure to raise the likelihood, as in `likelihood.py`.
        largest = np.abs(rows.design @ step).max(initial=1)
        point += max(1, np.log1p(largest)) / largest * step
    raise linalg.LinAlgError("the likelihood has no maximum")
