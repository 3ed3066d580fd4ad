"""What a person is sent of a game under way. Nothing else of it leaves the server."""

from typing import Literal

from typing_extensions import TypedDict

from sparring.games.drawing import Picture
from sparring.web.play.duel import Duel
from sparring.web.replays.film import Drawing, drawing

MOST_LISTED_MOVES = 100


class Played(TypedDict):
    """`value` is the outcome that the agent expected for itself, where it is shown."""

    step: int
    seat: int
    move: str
    value: float | None


class Ending(TypedDict):
    """`replay` is the stored game's page, once it is stored. `problem` says why it will not be."""

    result: Literal["win", "draw", "loss", "abandoned"]
    reason: str
    replay: str | None
    problem: str | None


class Scene(TypedDict):
    """`legal` has the person's choices by head. Each of `spots` is a legal move, x, y, width and height."""

    id: str
    step: int
    turn: Literal["you", "agent", "over"]
    picture: Drawing | None
    text: str
    legal: dict[str, list[str]]
    spots: list[tuple[str, float, float, float, float]]
    moves: list[Played]
    ending: Ending | None


def scene_of(id_: str, duel: Duel, shows_values: bool) -> Scene:
    sight, legal = duel.sight(), duel.legal()
    allowed = set(next(iter(legal.values()), ()))
    spots = [spot._replace(move=str(spot.move)) for spot in duel.batch.spots(0, duel.seat)] if allowed else []
    return Scene(
        id=id_,
        step=len(duel.recording.actions),
        turn="over" if duel.over else "you" if duel.own_turn else "agent",
        picture=drawing(sight) if isinstance(sight, Picture) else None,
        text=sight if isinstance(sight, str) else "",
        legal=legal,
        spots=[spot for spot in spots if spot.move in allowed],
        moves=_moves(duel, shows_values) if duel.spec.plain_moves else [],
        ending=_ending(duel) if duel.over else None,
    )


def _moves(duel: Duel, shows_values: bool) -> list[Played]:
    """Where anything is hidden, another seat's move or its hopes could give that away."""
    is_open, recording = duel.spec.perfect_information, duel.recording
    values = {step: value for step, _, value in recording.values if shows_values and is_open}
    made = [(step, int(seat), int(move)) for step, ((seat, move),) in enumerate(recording.actions)]
    return [
        Played(step=step, seat=seat, move=duel.spec.move_names(seat)[move], value=values.get(step))
        for step, seat, move in made[-MOST_LISTED_MOVES:]
        if is_open or seat == duel.seat
    ]


def _ending(duel: Duel) -> Ending:
    result = duel.result()
    outcomes = list(result.outcomes)
    own = outcomes.pop(duel.spec.seats[duel.seat].team)
    reason = result.reason or ("time ran out" if result.ending == "truncated" else "")
    ending = Ending(result="draw", reason=reason, replay=None, problem=None)
    if result.forfeiter is not None and not duel.own_moves and own < 0:
        ending["result"] = "abandoned"
    elif own != max(outcomes):
        ending["result"] = "win" if own > max(outcomes) else "loss"
    return ending
