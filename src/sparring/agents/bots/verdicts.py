"""Read a game's result from what its referee printed."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from sparring.agents.scoresheet import statistics_in
from sparring.processes.logs import last_line, printable

_SHORT_FORMS = {"1-0": (1.0, 0.0), "0-1": (0.0, 1.0), "1/2-1/2": (0.5, 0.5)}
_SCORE, _GAME_DATA = re.compile(r"-?\d{1,15}(\.\d{1,20})?"), re.compile(r"[\w.-]+ ?=|#")


@dataclass(frozen=True)
class RefereeVerdict:
    scores: tuple[float, ...] | None
    """A score for each seat, on any scale, where higher is better.

    It is None if the referee itself failed. That must not count against any bot: replay the game, or stop.
    """
    reason: str
    log: str
    """The referee's output, capped in size."""
    forfeit: int | None = None
    """The seat, from 0, that the referee says broke its rules."""
    stats: tuple[dict[str, float], ...] = ()


class _PrintedResult(BaseModel):
    """`ranks`, `errors` and `player_data` are psyleague's keys."""

    model_config = ConfigDict(allow_inf_nan=False, strict=True)

    scores: tuple[float, ...] | None = None
    ranks: tuple[float, ...] | None = None
    errors: tuple[float | bool, ...] = ()
    player_data: tuple[Any, ...] = ()
    reason: str | None = None
    forfeit: int | None = None


def read_verdict(output: str, seats: int, log: str) -> RefereeVerdict:
    """Parse a referee's last lines. Only those count, so a bot's relayed text cannot pass for a result."""
    lines = [line.strip() for line in output.strip().split("\n")]
    word, _, rest = lines[-1].partition(" ")
    result = _PrintedResult(scores=_SHORT_FORMS[word], reason=rest) if word in _SHORT_FORMS else None
    if not (result := result or _from_json(output, lines) or _from_score_lines(lines, seats)):
        expected = '1-0, 0-1, 1/2-1/2 or {"scores": [...]}, or it must print one score a line'
        return RefereeVerdict(
            None, f"the referee's last line must be {expected}, not '{printable(last_line(lines[-1]))}'", log
        )
    scores = result.scores if result.ranks is None else tuple(0.0 - rank for rank in result.ranks)
    if scores is None or len(scores) != seats:
        return RefereeVerdict(None, f"the referee gave {len(scores or ())} scores for {seats} bots", log)
    if result.forfeit is not None and not 1 <= result.forfeit <= seats:
        return RefereeVerdict(None, f"the referee's 'forfeit' must be a bot's number, from 1 to {seats}", log)
    forfeit, reason = None if result.forfeit is None else result.forfeit - 1, result.reason or ""
    if failed := [seat for seat, error in enumerate(result.errors[:seats]) if error]:
        reason = (
            reason
            or f"error: the referee says that bot {' and '.join(str(seat + 1) for seat in failed)} failed"
        )
        # The others' places stand, so this is a forfeit only where that leaves them as they are.
        if seats == 2 and len(failed) == 1 and scores[failed[0]] < scores[1 - failed[0]]:
            forfeit = failed[0]
    reason = printable(reason).strip()[:200] or ("finished" if forfeit is None else "forfeit")
    stats = tuple(map(_player_data, result.player_data)) if len(result.player_data) == seats else ()
    return RefereeVerdict(scores, reason, log, forfeit, stats)


def _player_data(given: Any) -> dict[str, float]:
    """psyleague's own script leaves most of these numbers as text."""
    numbers = {}
    for name, value in given.items() if isinstance(given, dict) else ():
        with suppress(TypeError, ValueError, OverflowError):
            numbers[name] = float(value)
    return statistics_in(numbers)


def _from_json(output: str, lines: list[str]) -> _PrintedResult | None:
    for text in (lines[-1], output):  # An indented object must be all that is printed.
        with suppress(ValidationError):
            result = _PrintedResult.model_validate_json(text)
            return result if result.scores is not None or result.ranks is not None else None
    return None


def _from_score_lines(lines: list[str], seats: int) -> _PrintedResult | None:
    """Read what CodinGame's referees print: each bot's score, which is negative if it failed, and then data.

    Any other line of only a number would leave in doubt which are the scores.
    """
    places = [place for place, line in enumerate(lines) if _SCORE.fullmatch(line)]
    if len(places) != seats or places[-1] - places[0] != seats - 1:
        return None
    if not all(_GAME_DATA.match(line) for line in lines[places[-1] + 1 :] if line):
        return None
    scores = tuple(float(lines[place]) for place in places)
    return _PrintedResult(scores=scores, errors=tuple(score < 0 for score in scores))
