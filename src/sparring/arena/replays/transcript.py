"""Describe a stored game in words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sparring.games.drawing import SEAT_COLOURS
from sparring.store.records import Result
from sparring.store.replays import Replay

_COLOUR_NAMES = dict(zip(SEAT_COLOURS, ("red", "yellow", "green", "purple"), strict=False))
_MOST_SEAT_LINES = 4
_MOST_ACTION_LINES = 2


def describe_result(result: Result) -> str:
    """Describe a result, as `alice wins` or `bob forfeits (timeout: ...)`. A scored game adds its returns."""
    best = max(result.outcomes)
    winners = [name for name, outcome in zip(result.players, result.outcomes, strict=True) if outcome == best]
    if result.forfeiter is not None:
        summary = f"{result.players[result.forfeiter]} forfeits"
    elif len(result.players) == 1 and result.scored:
        summary = result.players[0]
    elif len(winners) == len(result.players):
        summary = "draw"
    else:
        summary = f"{winners[0]} wins" if len(winners) == 1 else f"{' and '.join(winners)} tie for first"
    if result.scored:
        returns = " to ".join(f"{outcome:g}" for outcome in sorted(result.outcomes, reverse=True))
        summary += f", with return{'s' * (len(result.outcomes) > 1)} {returns}"
    reason = result.reason or ("cut off at the step limit" if result.ending == "truncated" else "")
    return f"{summary} ({reason})" if reason else summary


def describe_seats(replay: Replay, sides: Sequence[str] = ()) -> list[str]:
    """Return a few lines such as `Seat 0 (red): alice`. A colour is named only if the pictures use it.

    `sides` are the players by team. Where teams have several seats, colours and lines go by team.
    """
    drawn = repr([*replay.pictures[:1], *replay.pictures[-1:]])
    colours = {side: f" ({name})" for side, (code, name) in enumerate(_COLOUR_NAMES.items()) if code in drawn}
    players = replay.players
    in_teams = 0 < len(sides) < len(players)
    if not in_teams and len(players) <= _MOST_SEAT_LINES:
        return [f"Seat {seat}{colours.get(seat, '')}: {player}" for seat, player in enumerate(players)]
    lines = []
    for player in dict.fromkeys(players):
        seats = [seat for seat, seated in enumerate(players) if seated == player]
        colour = colours.get(sides.index(player), "") if sides.count(player) == 1 else ""
        lines.append(f"{_seat_list(seats)}{colour}: {player}")
    if len(lines) > _MOST_SEAT_LINES:
        lines[_MOST_SEAT_LINES - 1 :] = [f"and {len(lines) - _MOST_SEAT_LINES + 1} more players"]
    return lines


def caption_states(result: Result, replay: Replay) -> list[list[str]]:
    """Return the caption of each state. All captions have the same number of lines."""
    acting = max(map(len, replay.actions), default=1)
    if replay.move_names:
        steps = [[line] for line in describe_steps(replay)]
    else:
        steps = [["Start"]]
        for step, acted in enumerate(name_actions(replay), 1):
            actions = [f"Seat {seat}: {action}" for seat, action in acted]
            count = f"Step {step} of {len(replay.actions)}"
            steps.append([count, *actions] if acting <= _MOST_ACTION_LINES else [count])
    steps[-1] = [describe_result(result)]
    seats, height = describe_seats(replay, result.players), max(map(len, steps))
    return [[*seats, *lines, *[""] * (height - len(lines))] for lines in steps]


def describe_steps(replay: Replay) -> list[str]:
    """Return a line for each state, which says what led to it."""
    values: dict[int, dict[int, float]] = defaultdict(dict)
    for step, seat, value in replay.values:
        values[int(step)][int(seat)] = value
    lines = ["Start"]
    for step, acted in enumerate(name_actions(replay)):
        parts = []
        for seat, move in acted:
            expected = f" (expects {values[step][seat]:+.2f})" if seat in values[step] else ""
            parts.append(f"{replay.players[seat]} plays {move}{expected}")
        said = "; ".join(parts) or "an unseen move"
        lines.append(f"{step + 1}. {said}{' (opening)' if step < replay.opening else ''}")
    return lines


def labels_of(replay: Replay) -> dict[tuple[int, int], Mapping[str, str]]:
    """Return the labels of moves, by step and seat."""
    return defaultdict(dict, {(step, seat): labels for step, seat, labels in replay.labels})


def name_actions(replay: Replay) -> list[list[tuple[int, str]]]:
    """Return, for each step, each seat that acted and the name of its action."""
    labels, steps = labels_of(replay), []
    for step, acted in enumerate(replay.actions):
        named = [(int(seat), _name_action(replay, int(seat), action)) for seat, *action in acted]
        steps.append([(seat, labels[step, seat].get(name, name)) for seat, name in named])
    return steps


def _name_action(replay: Replay, seat: int, action: Sequence[float]) -> str:
    """Return a move's name, or the values of the heads that apply, such as `type attack, target 3`."""
    if replay.move_names:
        return replay.move_names[seat][int(action[0])]
    if not replay.heads:
        return _numbers(action)
    chosen, words, column = {}, {}, 0
    for name, choices, _ in replay.heads[seat]:
        width, chosen[name] = choices if isinstance(choices, int) else 1, action[column]
        values, column = action[column : column + width], column + width
        words[name] = _numbers(values) if isinstance(choices, int) else choices[int(values[0]) % len(choices)]
    counted = [name for name, _, when in replay.heads[seat] if not when or chosen[when[0]] in when[1]]
    return ", ".join(f"{name} {words[name]}" if len(words) > 1 else words[name] for name in counted)


def _seat_list(seats: Sequence[int]) -> str:
    if len(seats) == 1:
        return f"Seat {seats[0]}"
    in_a_row = len(seats) > 2 and seats[-1] - seats[0] == len(seats) - 1
    return f"Seats {seats[0]} to {seats[-1]}" if in_a_row else f"Seats {', '.join(map(str, seats))}"


def _numbers(action: Sequence[float]) -> str:
    return " ".join(f"{round(number, 1) + 0:g}" for number in action)  # Adding 0 turns −0 into 0.
