"""Judge replies as the Plark game does, since its bots get no list of legal moves and count on that."""

from sparring.agents.bots.moves import IllegalMove
from sparring.agents.interface import Turn
from sparring.games.built_in.hunt.hexes import neighbour
from sparring.games.spec import Spec
from sparring.processes.logs import printable

MOST_REFUSALS = 10


def escapes_sideways(move: str, turn: Turn) -> bool:
    """Whether the submarine leaves north-east or north-west, which `hunt` allows and Plark does not."""
    if move not in ("2", "6") or (view := turn.describe(0))["you"] != "submarine":
        return False
    column, row = view["submarine"]
    return neighbour(column, row, int(move) - 1)[1] < 0


class Replies:
    """For one game at a time."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self.forget()

    def forget(self) -> None:
        self._period: tuple[int, int] | None = None
        self._refusals = 0

    def judge(self, reply: str, turn: Turn) -> str | None:
        """The move to play, or None to ask again. An action that is impossible now does nothing.

        The last of `MOST_REFUSALS` such in a seat's turn ends that turn.
        """
        seat, move = turn.seats.item(), reply.strip()
        names = self._spec.move_names(seat)
        if move not in names:
            raise IllegalMove(printable(f"{move!r:.60} is not one of {', '.join(names)}"))
        if turn.masks[0, names.index(move)] and not escapes_sideways(move, turn):
            return move
        period = seat, turn.describe(0)["turn"]
        self._period, self._refusals = period, self._refusals + 1 if period == self._period else 1
        return "end" if self._refusals >= MOST_REFUSALS else None
