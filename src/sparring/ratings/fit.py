"""Rate all players from all games at once."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from sparring.errors import InputError
from sparring.ratings.dispersion import many_sided_dispersion, two_sided_dispersion
from sparring.ratings.graph import find_groups, require_finite_maximum, seat_is_separable
from sparring.ratings.likelihood import Curvature, RatingModel, curvature, maximise
from sparring.ratings.lineups import MAX_PLAYERS, LineupFit, fit_lineups, seats_fit_in_memory
from sparring.ratings.results import Finishes, Results
from sparring.ratings.returns import ReturnFit, fit_returns
from sparring.ratings.scale import ELO_PER_LOG_ODDS, Floats, Ints
from sparring.ratings.table import Ratings, index_of
from sparring.ratings.tally import Layout, Matrix, tally_games
from sparring.ratings.threads import on_one_thread
from sparring.ratings.variances import from_origin, rating_variances

DEFAULT_PRIOR = 1.0
MAX_PRIOR = 1e6
_ELO_PER_UNIT = 2 * ELO_PER_LOG_ODDS
_MAX_STEPS = 500
# Without a prior, the seat advantage may be infinite. Newton's method then adds one unit of log-odds in each
# step, and must be stopped before rounding, near 37 units, makes it look converged.
_MAX_STEPS_IF_UNBOUNDED = 25


@on_one_thread
def fit_ratings(
    results: Results | Finishes,
    *,
    anchor: str | None = None,
    seat_advantage: bool = True,
    prior: float = DEFAULT_PRIOR,
    links: Iterable[tuple[str, str]] = (),
    link_elo: float = 100.0,
) -> Ratings:
    """Fit Bradley–Terry ratings with 95% intervals. If the results hold returns, ratings follow those.

    anchor: the player to put at 0. Any group without it has its mean at 0.
    seat_advantage: whether to fit one, for each seat. None is fitted where the games cannot tell it from
        strength, as when players are rated by role. `seat_error` is then 0.
    prior: virtual draws for each player. 0 is plain maximum likelihood, and raises an `InputError` if a
        rating would be infinite.
    links: (snapshot, parent) pairs, each believed equal with a standard deviation of `link_elo`.
    """
    names = tuple(results.names)
    if not names:
        raise InputError("there are no players to rate")
    if not 0 <= prior <= MAX_PRIOR:
        raise InputError(f"the prior must be from 0 to {MAX_PRIOR:,.0f} games, not {prior:g}")
    origin = None if anchor is None else index_of(anchor, names, "anchor")
    linked = _link_indices(names, links)
    pairs = results.pairwise().without_self_play()
    groups = find_groups(pairs, linked)
    has_seat = seat_advantage and isinstance(results, Results) and seat_is_separable(pairs)
    if results.returns is not None:
        fit = fit_returns(results, groups, linked, (_ELO_PER_UNIT / link_elo) ** 2)
        return _from_returns(results, fit, groups, origin, has_seat)
    if prior == 0:
        require_finite_maximum(pairs, linked, groups)
    tally, ties = tally_games(pairs, prior), _link_matrix(len(names), linked, link_elo)
    try:
        if isinstance(results, Finishes) and (
            fitted := _fit_lineups(results, groups, ties, prior, seat_advantage)
        ):
            return _from_lineups(results, fitted, groups, origin, tally.layout.matrix(tally.games))
        model = RatingModel(tally, groups, ties, has_seat)
        point, cells = maximise(model, _MAX_STEPS_IF_UNBOUNDED if has_seat and not prior else _MAX_STEPS)
        local = curvature(model, _discounted(results, pairs, model.tally.layout, point[:-1], cells), 1e-4)
        error, approximate = _standard_errors(local, origin)
    except linalg.LinAlgError:
        remedy = "Use a larger prior" + (", or no seat advantage" if seat_advantage else "")
        raise InputError(f"the results are too one-sided to give finite ratings. {remedy}") from None
    return Ratings(
        names=names,
        elo=ELO_PER_LOG_ODDS * from_origin(point[:-1], groups, origin),
        error=ELO_PER_LOG_ODDS * error,
        games=_games_played(results, pairs, model.tally.played),
        group=_numbered_by_size(groups, names),
        seat_advantage=ELO_PER_LOG_ODDS * float(point[-1]),
        seat_error=ELO_PER_LOG_ODDS * math.sqrt(local.seat_variance),
        approximate=approximate,
        curvature=local,
        meetings=model.tally.layout.matrix(model.tally.games),
    )


class _Covariance(NamedTuple):
    matrix: Floats

    def covariance_times(self, columns: Floats) -> Floats:
        return self.matrix @ columns


def _fit_lineups(
    finishes: Finishes, groups: Ints, ties: sparse.csr_array | None, prior: float, seats: bool
) -> LineupFit | None:
    """Fit the games of teams, or those with seats for three or more sides. For any others, return None."""
    if finishes.has_teams and len(groups) > MAX_PLAYERS:
        raise InputError(f"games of teams can be rated for at most {MAX_PLAYERS:,} players")
    seats = seats and finishes.players.shape[1] > 2 and seats_fit_in_memory(finishes)
    if not (len(finishes.players) and (seats or finishes.has_teams)):
        return None
    return fit_lineups(finishes, groups, ties, prior, seats, _MAX_STEPS if prior else _MAX_STEPS_IF_UNBOUNDED)


def _from_lineups(
    finishes: Finishes, fit: LineupFit, groups: Ints, origin: int | None, meetings: Matrix
) -> Ratings:
    names, size = tuple(finishes.names), len(groups)
    covariance, later_seats = fit.covariance[:size, :size], fit.point[size:]
    variance = np.diag(from_origin(from_origin(covariance, groups, origin).T, groups, origin))
    variance = np.where((np.bincount(groups)[groups] > 1) | (np.arange(size) == origin), variance, np.inf)
    seats, count = ELO_PER_LOG_ODDS * np.append(0, later_seats), max(len(later_seats), 1)
    return Ratings(
        names=names,
        elo=ELO_PER_LOG_ODDS * from_origin(fit.point[:size], groups, origin),
        error=ELO_PER_LOG_ODDS * np.sqrt(np.abs(variance)),
        games=finishes.games_played(),
        group=_numbered_by_size(groups, names),
        seat_advantage=0.0 - float(seats.sum()) / count,
        seat_error=ELO_PER_LOG_ODDS * math.sqrt(fit.covariance[size:, size:].sum()) / count,
        approximate=False,
        curvature=_Covariance(covariance),
        meetings=meetings,
        seat_advantages=tuple((seats - seats.mean()).tolist()) if len(seats) > 2 else (),
    )


def _from_returns(
    results: Results | Finishes, fit: ReturnFit, groups: Ints, origin: int | None, has_seat: bool
) -> Ratings:
    """Make Elo proportional to the mean return, on the scale of near equals in a game of wins and losses."""
    names, games, sizes = tuple(results.names), results.games_played(), np.bincount(groups)[groups]
    # Nobody plays itself, which stretches the gaps between mean returns. The scale corrects for that.
    scale = _ELO_PER_UNIT / fit.unit * (sizes - 1) / sizes
    centred = (np.eye(len(names)) - (groups[:, None] == groups) / sizes) * scale[:, None]
    measured = centred if origin is None else centred - np.outer(groups == groups[origin], centred[origin])
    variance = np.where(sizes > 1, np.einsum("ij,ij->i", measured @ fit.covariance, measured), np.inf)
    if origin is not None:
        variance[origin] = 0
    seat = has_seat * _ELO_PER_UNIT / fit.unit
    return Ratings(
        names=names,
        elo=measured @ fit.means,
        error=np.sqrt(np.abs(variance)),
        games=games,
        group=_numbered_by_size(groups, names),
        seat_advantage=float(seat * fit.seat_lead),
        seat_error=float(seat * fit.seat_error),
        approximate=False,
        curvature=_Covariance(centred @ fit.covariance @ centred.T / ELO_PER_LOG_ODDS**2),
        meetings=sparse.csr_array((len(names), len(names))),  # No count of wins can settle a gap in returns.
        returns=fit.means,
        return_error=np.where(games > 0, np.sqrt(np.abs(np.diag(fit.covariance))), np.inf),
    )


def _link_indices(names: Sequence[str], links: Iterable[tuple[str, str]]) -> Ints:
    """Return `[links, 2]` indices into `names`."""
    index = {name: number for number, name in enumerate(names)}
    ends = [index[name] if name in index else index_of(name, names) for link in links for name in link]
    return np.array(ends, dtype=np.intp).reshape(-1, 2)


def _link_matrix(players: int, linked: Ints, link_elo: float) -> sparse.csr_array | None:
    linked = linked[linked[:, 0] != linked[:, 1]]
    if not len(linked):
        return None
    precision = np.full(len(linked), (ELO_PER_LOG_ODDS / link_elo) ** 2)
    return sparse.csr_array((precision, tuple(linked.T.astype(np.int32))), shape=(players, players))


def _discounted(
    results: Results | Finishes, pairs: Results, layout: Layout, strength: Floats, cells: Floats
) -> Floats:
    """Return each cell's information, allowing for how noisy its two players' results are."""
    if isinstance(results, Results) and not (pairs.score == 0.5).any():
        return cells
    information = np.add(*layout.by_seat(cells))
    if isinstance(results, Finishes):
        every = results.pairwise()
        dispersion = many_sided_dispersion(
            results, strength[every.first] - strength[every.second], information
        )
    else:
        dispersion = two_sided_dispersion(pairs, information)
    cells /= (dispersion / 2)[layout.first] + (dispersion / 2)[layout.second]
    return cells


def _games_played(results: Results | Finishes, pairs: Results, evidence: Floats) -> Ints:
    if isinstance(results, Finishes):
        return results.games_played()
    return evidence.astype(np.intp) if pairs.weight is None else pairs.games_played()


def _standard_errors(local: Curvature, origin: int | None) -> tuple[Floats, bool]:
    groups = local.information.groups
    variance, approximate = rating_variances(local.information, origin)
    local.information.release_factor()
    variance += local.seat_variance * from_origin(local.seat_mimic, groups, origin) ** 2
    variance[local.information.sizes[groups] == 1] = np.inf
    if origin is not None:
        variance[origin] = 0
    return np.sqrt(variance), approximate


def _numbered_by_size(groups: Ints, names: Sequence[str]) -> Ints:
    """Number the groups from the largest. Ties go by name, so the order of the games does not matter."""
    _, first_name = np.unique(groups[sorted(range(len(names)), key=names.__getitem__)], return_index=True)
    return np.argsort(np.lexsort((first_name, -np.bincount(groups))))[groups] + 1
