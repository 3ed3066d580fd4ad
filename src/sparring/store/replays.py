"""The stored form of a replay: one line of JSON, compressed with gzip.

Games that are stored together share a file, each as a gzip member of its own, so `zcat` reads a whole
file and sparring reads one game without touching the rest.
"""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from sparring.errors import InputError
from sparring.games.drawing import Picture, shapes_as_json, shapes_from_json

FORMAT = 4
# A replay is written in the oldest format that holds it.
_ADDED_IN = {"labels": 2, "board": 3, "notes": 3, "time_controls": 3}
_BITMAPS_ADDED_IN = 4
MAX_REPLAY_BYTES = 1 << 29
_GZIP = 16 + zlib.MAX_WBITS


@dataclass(frozen=True)
class Replay:
    """One game, in enough detail to show it without its rules, and to play it again with them.

    players: who sat in each seat.
    opening: how many of the first steps were drawn at random or from a book, and not chosen by the players.
    actions: for each step, `[seat, *action]` for each seat that acted.
    move_names: each seat's moves, if actions are plain moves.
    values: `[step, seat, value]` wherever an agent said what outcome it expected.
    texts, pictures: the state before each step, and after the last. A game may have no pictures.
    logs: what each program printed, under a heading.
    teams: each seat's team.
    heads: for each seat, `[name, choices or a count of floats, when]`, if actions are not plain moves.
    policies: `[step, seat, columns of the mask, probabilities]` wherever an agent gave a policy. Tiny
        probabilities are left out.
    spots: `[step, seat, spots]` wherever the places of a seat's moves on the picture changed, for seats that
        gave a policy.
    hidden: whether some seat could not see all that is here.
    descriptions: `[step, seat, text]`, what a seat knew as it acted, where pictures cannot show that.
    step_seconds: the pace of a game in real time, or 0.
    labels: `[step, seat, {name: label}]` from `Batch.labels`, for the move played and those of its policy.
    board: the position before the first step, if that was not the game's own start.
    notes: `[step, seat, numbers]`: a move's `seconds`, and any of `clock` (after it), `score` and `depth`.
    time_controls: each seat's clock, as PGN writes it, if any seat had one.
    """

    game: str
    options: Mapping[str, Any]
    game_version: int
    seed: int
    players: Sequence[str]
    opening: int = 0
    actions: Sequence[Sequence[Sequence[float]]] = ()
    move_names: Sequence[Sequence[str]] = ()
    values: Sequence[Sequence[float]] = ()
    texts: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    logs: Mapping[str, str] = field(default_factory=dict)
    teams: Sequence[int] = ()
    heads: Sequence[Sequence[Sequence[Any]]] = ()
    policies: Sequence[Sequence[Any]] = ()
    spots: Sequence[Sequence[Any]] = ()
    hidden: bool = False
    descriptions: Sequence[Sequence[Any]] = ()
    step_seconds: float = 0.0
    labels: Sequence[Sequence[Any]] = ()
    board: str = ""
    notes: Sequence[Sequence[Any]] = ()
    time_controls: Sequence[str] = ()


def replay_as_json(replay: Replay) -> dict[str, Any]:
    pictures = [
        [width, height, shapes_as_json(shapes), background]
        for width, height, shapes, background in replay.pictures
    ]
    fields = {key: value for key, value in vars(replay).items() if key not in _ADDED_IN or value}
    has_bitmaps = any(picture.has_bitmaps for picture in replay.pictures)
    version = _BITMAPS_ADDED_IN if has_bitmaps else max(_ADDED_IN.get(key, 1) for key in fields)
    return {"format": version, **fields, "pictures": pictures}


def pack_replay(replay: Replay) -> bytes:
    return zlib.compress(to_json(replay_as_json(replay), fallback=plain_value) + b"\n", level=3, wbits=_GZIP)


def unpack_replay(data: bytes, where: str) -> Replay:
    try:
        inflater = zlib.decompressobj(_GZIP)
        line = inflater.decompress(data, MAX_REPLAY_BYTES)
        if not inflater.eof:
            raise ValueError("it is cut short or too large")
        fields = json.loads(line)
        if (found := fields.pop("format")) not in range(1, FORMAT + 1):
            raise InputError(f"{where}: replay format {found} is newer than this sparring. Upgrade sparring")
        fields["pictures"] = [
            Picture(width, height, shapes_from_json(shapes), background)
            for width, height, shapes, background in fields["pictures"]
        ]
        return Replay(**fields)
    except (zlib.error, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{where}: the replay is damaged ({error})") from None


def plain_value(value: Any) -> Any:
    """Make a value fit for JSON. A game's drawing may hold NumPy's numbers and arrays."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
