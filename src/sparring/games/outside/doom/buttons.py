"""Group a scenario's buttons into the heads of an action, so that opposed ones are never held together."""

from collections.abc import Sequence
from typing import NamedTuple

_GROUPS = {
    "strafe": ("MOVE_LEFT", "MOVE_RIGHT"),
    "move": ("MOVE_BACKWARD", "MOVE_FORWARD"),
    "turn": ("TURN_LEFT", "TURN_RIGHT"),
    "look": ("LOOK_UP", "LOOK_DOWN"),
    "fly": ("MOVE_DOWN", "MOVE_UP"),
    "weapon": (*(f"SELECT_WEAPON{digit}" for digit in range(10)), "SELECT_NEXT_WEAPON", "SELECT_PREV_WEAPON"),
    "item": ("SELECT_NEXT_ITEM", "SELECT_PREV_ITEM"),
}
# An axis stands in for a pair of buttons that the scenario lacks, at about their pace for each tic.
_AXES = {
    "MOVE_LEFT_RIGHT_DELTA": ("strafe", 24.0),
    "MOVE_FORWARD_BACKWARD_DELTA": ("move", 25.0),
    "TURN_LEFT_RIGHT_DELTA": ("turn", 3.5),
    "LOOK_UP_DOWN_DELTA": ("look", 2.5),
    "MOVE_UP_DOWN_DELTA": ("fly", 3.0),
}


class Press(NamedTuple):
    name: str
    button: int
    """The button's index among the scenario's."""
    amount: float = 1.0


def group_buttons(buttons: Sequence[str]) -> dict[str, list[Press]]:
    """Give each head's choices, apart from its first, which is to press nothing."""
    heads: dict[str, list[Press]] = {}
    for index, button in enumerate(buttons):
        if button not in _AXES:
            head = next((name for name, group in _GROUPS.items() if button in group), button.lower())
            heads.setdefault(head, []).append(Press(button.lower(), index))
    for index, button in enumerate(buttons):
        if button in _AXES:
            head, pace = _AXES[button]
            less, more = map(str.lower, _GROUPS[head])
            heads.setdefault(head, [Press(less, index, -pace), Press(more, index, pace)])
    return heads
