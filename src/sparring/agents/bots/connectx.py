"""Call an agent for Kaggle's ConnectX as `kaggle_environments` does.

`host.py` runs this file beside the bot, so it imports nothing of sparring.
"""

from collections.abc import Callable
from typing import Any

_MARKS = {".": 0, "X": 1, "O": 2}
# Kaggle allows this much for each move, and this much more over a whole game.
_ACT_SECONDS, _OVERAGE_SECONDS = 2, 60


class Struct(dict):
    """A dict whose keys are also attributes."""

    def __init__(self, *entries: Any, **named: Any) -> None:
        super().__init__(*entries, **named)
        self.__dict__ = self


def find_agent(names: dict[str, Any], source: bytes) -> Callable[..., Any] | None:
    """Return the file's last callable, unless the file was plainly meant as another kind of bot."""
    agent = next((value for value in reversed(names.values()) if callable(value)), None)
    if not (code := getattr(agent, "__code__", None)):
        return None if isinstance(agent, type) else agent
    is_other = code.co_argcount == 1 and (code.co_varnames[0] == "turn" or b"stdin" in source)
    return None if is_other or not code.co_argcount else agent


def as_act(agent: Callable[..., Any], game: dict[str, Any], path: str) -> Callable[[dict], object]:
    options = game["options"]
    count = agent.__code__.co_argcount if hasattr(agent, "__code__") else 2

    def act(turn: dict[str, Any]) -> object:
        seconds, overage = _allowance(game, turn)
        board = [_MARKS[cell] for row in turn["state"]["board"] for cell in row]
        observation = Struct(
            remainingOverageTime=overage,
            step=len(board) - board.count(0),
            board=board,
            mark=_MARKS[turn["state"]["you"]],
        )
        configuration = Struct(
            columns=options["width"],
            rows=options["height"],
            inarow=options["k"],
            actTimeout=seconds,
            timeout=seconds,
            agentTimeout=_OVERAGE_SECONDS,
            episodeSteps=1000,
            runTimeout=1200,
            __raw_path__=path,
        )
        return _move(agent(*(observation, configuration)[:count]), turn["legal"])

    return act


def _allowance(game: dict[str, Any], turn: dict[str, Any]) -> tuple[float, float]:
    """Give the seconds for this move and the overage, so that an agent that keeps to them is in time here."""
    limit = min(game["move_seconds"] or _ACT_SECONDS + _OVERAGE_SECONDS, _ACT_SECONDS + _OVERAGE_SECONDS)
    seconds = min(limit, _ACT_SECONDS)
    if clock := turn.get("clock"):
        left, moves = clock["left"][turn["seat"]], "".join(turn["state"]["board"]).count(".") // 2 + 1
        limit = min(limit, left)
        seconds = min(seconds, left / 2, left / moves + clock["increment"])
    return seconds, limit - seconds


def _move(result: Any, legal: list[str]) -> object:
    """Name a column, which Kaggle counts from 0. Anything else becomes text for the forfeit's reason."""
    column = result.tolist() if hasattr(result, "tolist") else result
    column = 0 if column is None else column  # This is Kaggle's default action.
    if type(column) in (int, float) and column + 1 in map(int, legal):
        return int(column) + 1
    return f"the column {column!r:.30}, counted from 0,"
