"""Play one agent against itself, and count what happens in each game."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparring.agents.interface import Agent
from sparring.agents.slow import SlowAgent
from sparring.arena.execution.openings import Openings
from sparring.games.interface import Batch, Game
from sparring.games.seeds import derive
from sparring.games.spec import OUTCOME_TERM
from sparring.play.returns import MOST_SLOTS, SLOTS_WITH_BOTS
from sparring.play.table import Recorder, Table
from sparring.search.margins import MARGIN, has_margin

MOST_COUNTS = 1 << 22


class Finished(NamedTuple):
    """The arrays have a row for each game."""

    results: np.ndarray
    """By team: the outcomes, or the returns in a scored game."""
    points: np.ndarray
    """By team. They are NaN if the game counts none."""
    lengths: np.ndarray
    truncated: np.ndarray
    lines: np.ndarray
    """A hash of the game's moves."""
    openings: np.ndarray


class Tally(Recorder):
    """Counts what is played in each slot, and adds up the moves of the games that are taken from it."""

    batch: Batch

    def __init__(self, game: Game, games: int, player: Agent) -> None:
        spec = self._spec = game.spec
        self.names = all_move_names(game)
        most = SLOTS_WITH_BOTS if isinstance(player, SlowAgent) else MOST_SLOTS
        self.size = game.slots_for(
            max(1, min(games, most, MOST_COUNTS // (len(spec.seats) * len(self.names) + 1)))
        )
        self._counts = np.zeros((self.size, len(spec.seats), len(self.names)), np.int32)
        self._rewards = np.zeros((self.size, len(spec.seats), len(spec.rewards)))
        self._active = np.zeros((self.size, len(spec.seats)), np.bool_)
        self.lines, self._openings = np.zeros(self.size, np.uint64), np.zeros(self.size, np.int64)
        self.uses, self.seats = np.zeros((2, len(self.names))), np.zeros((2, 1))
        """For winners and then losers: the uses of each move, and the seats that those are summed over."""
        places = {name: index for index, name in enumerate(self.names)}
        self._heads = [
            (seat, name, np.array([places[move] for move in moves]))
            for seat in range(len(spec.seats))
            for name, moves in _names_by_head(game, seat).items()
        ]

    def began(self, slots: np.ndarray) -> None:
        self._counts[slots], self._rewards[slots], self.lines[slots], self._openings[slots] = 0, 0, 0, 0
        self._active[slots] = self.batch.active[slots]

    def opened(self, slots: np.ndarray, actions: np.ndarray) -> None:
        """Note a step of an opening, whose moves were nobody's choice."""
        self._openings[slots] += 1
        self._active[slots] = False
        self.stepped(self.batch, slots, actions)

    def stepped(self, batch: Batch, slots: np.ndarray, actions: np.ndarray) -> None:
        for seat, name, places in self._heads:
            role, acted = self._spec.role_of(seat), self._active[slots, seat]
            if when := role.heads[name].when:
                acted = acted & np.isin(actions[:, seat, role.action_columns[when[0]].start], when[1])
            choices = actions[acted, seat, role.action_columns[name].start].astype(np.int64)
            self._counts[slots[acted], seat, places[choices]] += 1
        words = np.ascontiguousarray(actions).view(np.uint32).reshape(len(slots), -1)
        self.lines[slots] = derive(self.lines[slots], *words.T)
        self._rewards[slots] += batch.rewards[slots]
        self._active[slots] = batch.active[slots]

    def take(self, slots: np.ndarray) -> Finished:
        spec, batch = self._spec, self.batch
        results = (
            spec.by_team(spec.earned(self._rewards[slots])).round(6) if spec.scored else batch.outcome[slots]
        )
        is_best = results == results.max(axis=1, keepdims=True)
        won = (is_best & (is_best.sum(axis=1, keepdims=True) == 1))[:, spec.team_of]
        for row, chosen in enumerate((won, ~is_best[:, spec.team_of])):
            self.uses[row] += self._counts[slots][chosen].sum(axis=0)
            self.seats[row] += chosen.sum()
        others = batch.steps[slots], batch.truncated[slots], self.lines[slots], self._openings[slots]
        return Finished(results, results if spec.scored else self._points(slots), *others)

    def _points(self, slots: np.ndarray) -> np.ndarray:
        spec, batch = self._spec, self.batch
        if (scores := batch.scores(slots)) is not None:
            return scores
        if has_margin(spec):
            leads = batch.targets(slots, np.full(len(slots), spec.team_of.argmin()))[
                :, spec.target_columns[MARGIN]
            ]
            return np.hstack([leads, np.zeros_like(leads)])
        is_points = ~spec.is_shaping & [term != OUTCOME_TERM for term in spec.rewards]
        earned = self._rewards[slots][:, :, is_points]
        return (
            spec.by_team(earned.sum(axis=2)) if earned.shape[2] else np.full((len(slots), spec.teams), np.nan)
        )


def _names_by_head(game: Game, seat: int) -> dict[str, list[str]]:
    role = game.spec.role_of(seat)
    return {
        name: [f"{name}={choice}" if len(role.heads) > 1 else choice for choice in role.heads[name].names]
        for name in role.mask_columns
    }


def all_move_names(game: Game) -> list[str]:
    by_seat = (_names_by_head(game, seat) for seat in range(len(game.spec.seats)))
    return list(dict.fromkeys(name for heads in by_seat for names in heads.values() for name in names))


def play_tallied(
    tally: Tally, player: Agent, games: int, seed: int, openings: Openings | None
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the number of games so far, and the slots that hold newly finished ones with a result."""
    started = played = 0
    with Table(player.game, [player], tally.size, tally) as table:
        tally.batch = table.batch
        while played < games:
            if len(free := np.flatnonzero(~table.playing)[: games - started]):
                numbers, started = np.arange(started, started + len(free)), started + len(free)
                chosen = [openings[number] for number in numbers.tolist()] if openings else []
                table.start(
                    free,
                    np.array([one.seed for one in chosen], np.uint64) if chosen else derive(seed, numbers),
                    0,
                )
                tally.began(free)
                for slot, opening in zip(free[:, None], chosen, strict=False):
                    for actions in opening.actions:
                        table.play_opening(slot, actions[None])
                        tally.opened(slot, actions[None])
            if len(ended := table.advance()):
                played += len(ended)
                yield played, ended[~table.lost(ended) & ~np.isin(ended, list(table.forfeits))]
