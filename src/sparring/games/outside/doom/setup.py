"""What a batch and the process that runs its engines agree on."""

from typing import NamedTuple

import numpy as np

TICS_PER_SECOND = 35
HEIGHT, WIDTH = 120, 160
"""The smallest screen that the engine renders."""
SOLO_TERMS = ("scenario",)
DEATHMATCH_TERMS = ("frags", "rival_frags", "damage_dealt", "damage_taken")


class EngineSetup(NamedTuple):
    config: str
    """The path of the scenario's `.cfg` file."""
    buttons: int
    variables: int
    """How many of the scenario's game variables are observed: all or none."""
    is_deathmatch: bool
    players: int
    bots: int
    frame_skip: int
    tics: int
    """The length of a game."""
    copies: int
    start_seconds: float
    step_seconds: float

    @property
    def terms(self) -> tuple[str, ...]:
        return DEATHMATCH_TERMS if self.is_deathmatch else SOLO_TERMS

    @property
    def shared_dtype(self) -> np.dtype:
        """The layout of the shared memory. The batch writes `seeds` and `buttons`, and reads the rest."""
        seats = self.copies, self.players
        fields: list[tuple[str, type, tuple[int, ...]]] = [
            ("screens", np.uint8, (*seats, HEIGHT, WIDTH, 3)),
            ("variables", np.float32, (*seats, self.variables)),
            ("rewards", np.float32, (*seats, len(self.terms))),
            ("buttons", np.float32, (*seats, self.buttons)),
            ("frags", np.int32, seats),
            ("seeds", np.uint32, (self.copies,)),
            ("ended", np.bool_, (self.copies,)),
        ]
        return np.dtype(fields, align=True)

    def views(self, memory: object) -> dict[str, np.ndarray]:
        whole = np.frombuffer(memory, self.shared_dtype)  # type: ignore[call-overload]
        return {name: whole[name][0] for name in whole.dtype.names}
