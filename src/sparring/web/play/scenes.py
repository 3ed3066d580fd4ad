"""Scenes: what a person is sent of a game in progress. Nothing else about the game leaves the server."""

from typing import Literal

from typing_extensions import TypedDict

from sparring.games.drawing import Picture
from sparring.play.finish import finish_of
from sparring.web.play.human_game import HumanGame
from sparring.web.replays.film import Drawing, drawing

MOST_LISTED_MOVES = 100


class PlayedMove(TypedDict):
    """A move.

    `value` is the agent's expected outcome, if it is shown. An `opening` move was drawn at random.
    """

    step: int
    seat: int
    move: str
    value: float | None
    opening: bool


class GameEnding(TypedDict):
    """How a game ended.

    `score` is the person's mean score against the other sides, and more than 0.5 is a win. `place` is the
    finishing position in words, if there are more than two sides. `returns` are indexed by team, in a scored
    game. `replay` is the game's page once it is stored, and `problem` says why it will not be.
    `review` is the page that marks its mistakes, if the game allows one.
    """

    result: Literal["win", "draw", "loss", "abandoned"]
    score: float | None
    place: str | None
    returns: list[float] | None
    reason: str
    replay: str | None
    review: str | None
    problem: str | None


class PlayScene(TypedDict):
    """One state. `legal` gives the person's choices by head. Each spot is a move, x, y, width and height."""

    id: str
    step: int
    turn: Literal["you", "agent", "over"]
    picture: Drawing | None
    text: str
    legal: dict[str, list[str]]
    spots: list[tuple[str, float, float, float, float]]
    moves: list[PlayedMove]
    ending: GameEnding | None


def scene_of(id_: str, human_game: HumanGame, shows_values: bool) -> PlayScene:
    sight, labels = human_game.sight(), human_game.labels()
    legal = {head: [labels.get(name, name) for name in names] for head, names in human_game.legal().items()}
    allowed = set(next(iter(legal.values()), ()))
    spots = (
        [spot._replace(move=str(spot.move)) for spot in human_game.batch.spots(0, human_game.seat)]
        if allowed
        else []
    )
    return PlayScene(
        id=id_,
        step=human_game.step,
        turn="over" if human_game.over else "you" if human_game.own_turn else "agent",
        picture=drawing(sight) if isinstance(sight, Picture) else None,
        text=sight if isinstance(sight, str) else "",
        legal=legal,
        spots=[spot for spot in spots if spot.move in allowed],
        moves=_moves(human_game, shows_values) if human_game.spec.plain_moves else [],
        ending=_ending(human_game) if human_game.over else None,
    )


def _moves(human_game: HumanGame, shows_values: bool) -> list[PlayedMove]:
    """List the recent moves. In a game with hidden state, other seats' moves and values are left out."""
    is_open, recording = human_game.spec.perfect_information, human_game.recording
    values = {step: value for step, _, value in recording.values if shows_values and is_open}
    made = [
        (step, int(seat), human_game.spec.move_names(int(seat))[int(move)])
        for step, ((seat, move),) in enumerate(recording.actions)
    ]
    labels = {step: by_move for step, _, by_move in recording.labels}
    made = [entry for entry in made if is_open or entry[1] == human_game.seat]
    return [
        PlayedMove(
            step=place if human_game.spec.secret_steps else step,
            seat=seat,
            move=labels.get(step, {}).get(move, move),
            value=values.get(step),
            opening=step < human_game.opening,
        )
        for place, (step, seat, move) in list(enumerate(made))[-MOST_LISTED_MOVES:]
    ]


def abandoned(reason: str, problem: str | None = None) -> GameEnding:
    return GameEnding(
        result="abandoned",
        score=None,
        place=None,
        returns=None,
        reason=reason,
        replay=None,
        review=None,
        problem=problem,
    )


def _ending(human_game: HumanGame) -> GameEnding:
    result, team = human_game.result(), human_game.spec.seats[human_game.seat].team
    if result.forfeiter == team and not human_game.own_moves:
        return abandoned(result.reason)
    finish = finish_of(result.outcomes, team)
    return GameEnding(
        result=finish.result,
        score=finish.score,
        place=finish.in_words if human_game.spec.teams > 2 else None,
        returns=list(result.outcomes) if result.scored else None,
        reason=result.reason or ("time ran out" if result.ending == "truncated" else ""),
        replay=None,
        review=None,
        problem=None,
    )
