"""The messages that bots get, and what their moves mean. docs/guides/bots.md is the specification."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from sparring.agents.interface import NO_MOVE, Turn
from sparring.agents.moves import Legal
from sparring.agents.slow import SeatEnding
from sparring.errors import GameError
from sparring.games.adapters.spiel_chess import is_chess, native
from sparring.games.functions import FunctionGame
from sparring.games.interface import Game

VERSION = 1
_SEED_RANGE = 1 << 31  # Every language's integers can hold this range.


@dataclass(frozen=True)
class Messages:
    """Builds the lines to send to a bot, for one game."""

    game: Game

    def hello(self, number: int, start_seconds: float, move_seconds: float | None) -> bytes:
        spec = self.game.spec
        return _line(
            {
                "type": "hello",
                "id": number,
                "protocol": VERSION,
                "game": self.game.name,
                "options": dict(self.game.options),
                "start_seconds": start_seconds,
                "move_seconds": move_seconds,
                "simultaneous": spec.simultaneous,
                "max_steps": spec.max_steps,
                **spec.spaces(),
            }
        )

    def start(self, seat: int, seed: int) -> bytes:
        place = self.game.spec.seats[seat]
        return _line({"type": "start", "seat": seat, "team": place.team, "role": place.role, "seed": seed})

    def act(
        self,
        number: int,
        turn: Turn,
        seed: int,
        arrays: bool,
        record: bool = False,
        history: bool = False,
        turns: int = 0,
        limits: Mapping[str, int] | None = None,
    ) -> tuple[bytes, Legal]:
        """Return the request for a turn of one row, and the choices that it offers.

        `turns` counts the seat's earlier turns in this game.
        """
        spec, seat, last_move = self.game.spec, turn.seats.item(), turn.last_moves.item()
        role = spec.role_of(seat)
        step, mask, seen = turn.glance(0, arrays)
        step = turns if spec.secret_steps else step
        legal = {
            name: list(compress(role.heads[name].names, mask[span]))
            for name, span in role.mask_columns.items()
        }
        message = {
            "type": "act",
            "id": number,
            "seat": seat,
            "step": step,
            "seed": (seed + step) % _SEED_RANGE,
            "state": turn.describe(0),
            "legal": next(iter(legal.values())) if len(role.heads) == len(legal) == 1 else legal,
            "last_move": spec.move_names()[last_move]
            if spec.uniform_moves and last_move != NO_MOVE
            else None,
        }
        message |= limits or {}
        if (sheet := turn.sheet(0)) and (control := sheet.controls[seat]):
            # A rival's clock would tell how often it has tried.
            hidden = [spec.secret_steps and other != seat for other in range(len(spec.seats))]
            message["clock"] = {
                "left": [
                    None if hides else round(max(left, 0), 3)
                    for left, hides in zip(sheet.left, hidden, strict=True)
                ],
                "increment": control.increment,
                "moves_to_go": sheet.moves_to_go(seat) or None,
            }
        if arrays:
            message["observation"] = {name: seen[name] for name in role.observations}
            message["mask"] = mask
        if record and has_records(self.game):
            message["record"] = _record(turn)
        if history and spec.perfect_information and spec.plain_moves and (moves := turn.history) is not None:
            message["history"] = [spec.move_names(mover)[move] for mover, move in moves]
            if is_chess(self.game) and (fen := native(turn.states, turn.slots.item()).start_fen()):
                message["board"] = fen
        try:
            return _line(message), legal
        except ValueError as error:
            raise GameError(f"{self.game.label}: `describe` must give JSON values. {error}") from None

    def end(self, ending: SeatEnding) -> bytes:
        return _line({"type": "end", "outcome": ending.outcome, "reason": ending.reason})


def has_records(game: Game) -> bool:
    """Tell whether a state is one record of plain numbers, with nothing in it that a seat may not know."""
    return isinstance(game, FunctionGame) and game.spec.perfect_information and game.spec.copyable


def _record(turn: Turn) -> str:
    assert turn.states is not None
    state = turn.states.states[turn.slots]
    # Copy field by field, so that the padding stays zero, and omit the fields that would predict chance.
    copy = np.zeros(1, state.dtype)
    for name in set(state.dtype.names or ()) - {"rng", "seed"}:
        copy[name] = state[name]
    return copy.tobytes().hex()


def seed_for_bot(seed: int) -> int:
    """Hash a turn's seed, so that a bot cannot recover the game's seed and predict chance events."""
    return int.from_bytes(hashlib.blake2b(str(seed).encode(), digest_size=4).digest()) % _SEED_RANGE


def read_reply(line: bytes, number: int, key: str) -> dict[str, Any] | None:
    """Parse the line as the reply to request `number`, with `key` or an error. Return None for other text."""
    if b'"id"' not in line:
        return None
    try:
        reply = from_json(line, cache_strings=False)
    except ValueError:
        return None
    answers = isinstance(reply, dict) and type(reply.get("id")) in (int, float) and reply["id"] == number
    return reply if answers and (key in reply or reply.get("error")) else None


def _line(message: dict[str, Any]) -> bytes:
    return to_json(message, fallback=_plain, inf_nan_mode="null") + b"\n"


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise ValueError(f"a {type(value).__name__} is not one")
