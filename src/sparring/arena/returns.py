"""The returns of a scored game: what they show in a match, and how older stores come to hold them."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from sparring.arena.evidence import EVENT_FACT
from sparring.errors import InputError, SparringError, SparringWarning
from sparring.games.adapters.arguments import parse
from sparring.games.interface import Game
from sparring.ratings.means import Mean, estimate_mean
from sparring.ratings.results import only_say_who_won
from sparring.store.records import SCORED_FACT, Result
from sparring.store.store import Store


class Takings(NamedTuple):
    """A player's returns in a match.

    leads: one for each independent sample. unit: the mean size of a win.
    plain: whether the returns say no more than who won.
    """

    own: Mean
    other: Mean
    lead: Mean
    leads: list[float]
    unit: float
    plain: bool


def takings(samples: Sequence[Sequence[Result]], player: str) -> Takings:
    """Each sample is a pair of games, or a single one."""
    games = [game for sample in samples for game in sample]
    unit = fmean([abs(lead) for game in games if (lead := game.lead_of(player))] or [0])

    def by_sample(figure: Callable[[Result], float]) -> list[float]:
        return [fmean(map(figure, sample)) for sample in samples]

    leads = by_sample(lambda game: game.lead_of(player))
    own = estimate_mean(by_sample(lambda game: game.outcomes_of(player)[0]), unit)
    other = estimate_mean(by_sample(lambda game: game.outcomes_of(player)[1]), unit)
    plain = only_say_who_won(np.array([game.outcomes for game in games]))
    return Takings(own, other, estimate_mean(leads, unit), leads, unit or 1.0, plain)


def recover_returns(store: Store, game: Game) -> None:
    """Before adding games to a store that says only who won, find the returns from its replays."""
    if game.spec.scored and not store.fact(SCORED_FACT) and store.count_games():
        store.set_returns(_replayed_returns(store, game))


def results_with_returns(store: Store) -> list[Result]:
    """An event's games. Where the store says only who won a scored game, returns come from the replays.

    That takes the game's rules, so it is done only for those that a library holds.
    """
    results, label = store.results(), (store.fact(EVENT_FACT) or {}).get("game", "")
    if store.fact(SCORED_FACT) or not results or not (argument := parse(label)) or argument.names_code:
        return list(results.values())
    from sparring.games.loading import make_game  # Numba is slow to import, and rating seldom needs it.

    try:
        if (game := make_game(label)).spec.scored:
            returns = _replayed_returns(store, game)
            results = {
                id_: replace(own, outcomes=tuple(returns[id_]), scored=True) for id_, own in results.items()
            }
    except SparringError as error:
        warnings.warn(f"{store.directory} is rated by games won. {error}", SparringWarning, stacklevel=2)
    return list(results.values())


def _replayed_returns(store: Store, game: Game) -> dict[int, list[float]]:
    from sparring.play.earnings import Earnings
    from sparring.play.returns import forfeit_returns

    spec, batch, slot, returns = game.spec, game.batch(1), np.zeros(1, np.int64), {}
    earnings = Earnings(spec, 1)
    for number in store.results():
        result, replay = store.game(number)
        batch.reset(slot, np.array([replay.seed], np.uint64))
        earnings.began(slot)
        for acted in replay.actions:
            if [int(seat) for seat, *_ in acted] != np.flatnonzero(batch.active[0]).tolist():
                break
            actions = np.zeros((1, len(spec.seats), spec.action_width), np.float32)
            actions[0, batch.active[0]] = [action for _, *action in acted]
            batch.step(slot, actions)
            earnings.stepped(batch, slot, actions)
        earned = earnings.returns(0)
        if result.forfeiter is not None:
            earned = forfeit_returns(game, result.forfeiter, earned)
        elif not (batch.over(0) and np.allclose(batch.outcome[0], result.outcomes)):
            raise InputError(
                f"{store.directory} holds no returns, and its game {number} goes otherwise when it is played "
                "again to find them. Choose a new directory"
            )
        returns[number] = earned.tolist()
    return returns
