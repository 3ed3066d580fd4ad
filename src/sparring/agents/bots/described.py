"""A game that another program runs, known only from the messages of the line protocol."""

from collections.abc import Mapping
from typing import Any

from sparring.games.interface import Game
from sparring.games.shown import ShownBatch
from sparring.games.spec import Head, Observation, Role, Seat, Spec


class DescribedGame(Game):
    """The game as `hello` describes it, which is enough for an agent that acts on observations.

    `hello` does not give the game's version, so the caller supplies `version`.
    """

    compiled = has_baseline = False

    def __init__(self, hello: Mapping[str, Any], version: int = 1) -> None:
        self.name, self.options = hello["game"], hello["options"]
        roles = {
            name: Role(
                {key: Observation(**space) for key, space in role["observations"].items()},
                {key: _head(**head) for key, head in role["heads"].items()},
            )
            for name, role in hello["roles"].items()
        }
        self.spec = Spec(
            [Seat(**seat) for seat in hello["seats"]],
            roles,
            hello["max_steps"],
            simultaneous=hello["simultaneous"],
            perfect_information=False,
            deterministic=False,
            copyable=False,
            version=version,
        )

    def batch(self, size: int) -> ShownBatch:
        return ShownBatch(self, size)


def _head(names: list[str], when: list[Any] | None, **rest: Any) -> Head:
    return Head(names=tuple(names), when=when and (when[0], tuple(when[1])), **rest)  # type: ignore[arg-type]
