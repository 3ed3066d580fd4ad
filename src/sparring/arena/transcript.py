"""A stored game in words."""

from collections import defaultdict
from collections.abc import Sequence

from sparring.games.drawing import SEAT_COLOURS
from sparring.store.records import Result
from sparring.store.replays import Replay

_COLOUR_NAMES = dict(zip(SEAT_COLOURS, ("red", "yellow", "green", "purple"), strict=False))


def describe_result(result: Result) -> str:
    """Such as `alice wins`, or `bob forfeits (timeout: ...)`."""
    best = max(result.outcomes)
    winners = [name for name, outcome in zip(result.players, result.outcomes, strict=True) if outcome == best]
    if result.forfeiter is not None:
        summary = f"{result.players[result.forfeiter]} forfeits"
    elif len(winners) == len(result.players):
        summary = "draw"
    else:
        summary = f"{winners[0]} wins" if len(winners) == 1 else f"{' and '.join(winners)} tie for first"
    reason = result.reason or ("cut off at the step limit" if result.ending == "truncated" else "")
    return f"{summary} ({reason})" if reason else summary


def describe_seats(replay: Replay) -> list[str]:
    """A line for each seat, such as `Seat 0 (red): alice`. Colours are named only if drawn."""
    drawn = repr([*replay.pictures[:1], *replay.pictures[-1:]])
    colours = {seat: f" ({name})" for seat, (code, name) in enumerate(_COLOUR_NAMES.items()) if code in drawn}
    return [f"Seat {seat}{colours.get(seat, '')}: {player}" for seat, player in enumerate(replay.players)]


def describe_steps(replay: Replay) -> list[str]:
    """A line for each state, saying what led to it."""
    values: dict[int, dict[int, float]] = defaultdict(dict)
    for step, seat, value in replay.values:
        values[int(step)][int(seat)] = value
    lines = ["Start"]
    for step, acted in enumerate(replay.actions):
        parts = []
        for seat, action in ((int(row[0]), row[1:]) for row in acted):
            move = replay.move_names[seat][int(action[0])] if replay.move_names else _numbers(action)
            expected = f" (expects {values[step][seat]:+.2f})" if seat in values[step] else ""
            parts.append(f"{replay.players[seat]} plays {move}{expected}")
        lines.append(f"{step + 1}. {'; '.join(parts)}{' (random opening)' if step < replay.opening else ''}")
    return lines


def _numbers(action: Sequence[float]) -> str:
    return " ".join(f"{round(number, 2):g}" for number in action)
