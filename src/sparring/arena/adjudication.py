"""End a game early, by its length or by the scores that its players give."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pydantic import Field

from sparring.agents.scoresheet import Scoresheet
from sparring.errors import InputError
from sparring.formats.settings import Settings
from sparring.games.interface import Game
from sparring.games.spec import Spec

ADJUDICATED = "adjudicated"


class Verdict(NamedTuple):
    outcomes: tuple[float, ...]
    reason: str


class Adjudication(Settings):
    """A move is one turn by each seat. Scores are in centipawns, or in the players' own units."""

    resign_score: float | None = Field(None, gt=0)
    """A side loses once it scores this far below 0, and its rival as far above, if the rival gives scores."""
    resign_moves: int = Field(3, ge=1)
    draw_score: float | None = Field(None, ge=0)
    """A game is drawn once both sides score within this of 0."""
    draw_moves: int = Field(8, ge=1)
    draw_after: int = Field(40, ge=0)
    max_moves: int | None = Field(None, ge=1)

    @property
    def adjudicates(self) -> bool:
        return self._goes_by_score or self.max_moves is not None

    @property
    def _goes_by_score(self) -> bool:
        return self.resign_score is not None or self.draw_score is not None

    def require_suited(self, game: Game) -> None:
        if self.adjudicates and game.spec.scored:
            raise InputError(f"{game.label} is scored by its returns, so its games cannot be adjudicated")
        if self._goes_by_score and len(game.spec.seats) != 2:
            raise InputError(f"adjudication by score needs a game of two seats, unlike {game.label}")

    def verdict(self, spec: Spec, sheet: Scoresheet, steps: int) -> Verdict | None:
        moves, drawn = steps // (1 if spec.simultaneous else len(spec.seats)), (0.0,) * spec.teams
        lost = self.resign_score or 0
        for seat in range(2 if lost else 0):
            own, rival = sheet.scores[seat], sheet.scores[1 - seat]
            if _lately(own, self.resign_moves, lambda score: score <= -lost) and (
                _lately(rival, self.resign_moves, lambda score: score >= lost) or set(rival) == {None}
            ):
                outcomes = tuple(-1.0 if team == spec.seats[seat].team else 1.0 for team in range(2))
                return Verdict(outcomes, f"{ADJUDICATED}: behind by {lost:g} for {self.resign_moves} moves")
        level = self.draw_score
        if (
            level is not None
            and moves >= self.draw_after
            and all(
                _lately(scores, self.draw_moves, lambda score: abs(score) <= level) for scores in sheet.scores
            )
        ):
            return Verdict(drawn, f"{ADJUDICATED}: within {level:g} of level for {self.draw_moves} moves")
        if self.max_moves and moves >= self.max_moves:
            return Verdict(drawn, f"{ADJUDICATED}: {self.max_moves} moves")
        return None


def _lately(scores: Sequence[float | None], moves: int, holds: Callable[[float], bool]) -> bool:
    return len(scores) >= moves and all(
        score is not None and holds(score) for score in scores[: -moves - 1 : -1]
    )
