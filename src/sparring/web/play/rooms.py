"""Where a person plays: against a run's agents, a tournament's entrants, or a built-in game's baselines."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

from fastapi import HTTPException

from sparring.arena.evidence import EVENT_FACT
from sparring.errors import InputError, SparringError
from sparring.games.interface import Game
from sparring.games.loading import BUILT_IN, built_in_module, game_file, make_game
from sparring.games.outside.arguments import names_outside_game
from sparring.store.runs import RUN_FILE, read_run
from sparring.web.catalogue import Catalogue
from sparring.web.play.opponents import Opponent, baselines, entrants, snapshots
from sparring.web.results import results_of
from sparring.web.source import HUMAN_DIRECTORY, PRACTICE_DIRECTORY, Source, id_of

ROLLOUTS = "mcts:sims=1000"
_NO_FILES = hashlib.sha256(b"").hexdigest()


@dataclass(frozen=True)
class Room:
    """`title` names the game. `roles` and `teams` go by seat. `source` is None for a built-in game alone."""

    catalogue: Catalogue
    source: Source | None
    title: str
    roles: Sequence[str]
    teams: Sequence[int]
    own_baselines: Sequence[str]
    real_time: bool

    @property
    def id(self) -> str:
        return self.source.id if self.source else id_of(f"{PRACTICE_DIRECTORY}/{self.title}")

    @property
    def name(self) -> str:
        """The title, less any options."""
        return re.split(r":(?=\w+=)", self.title)[0]

    @property
    def about(self) -> str:
        return "" if self.source else str(built_in_module(self.title).__doc__)

    @property
    def records(self) -> Path:
        """The directory of people's games."""
        if self.source:
            return self.source.file(HUMAN_DIRECTORY)
        directory = (self.catalogue.root / PRACTICE_DIRECTORY / self.title).resolve()
        if not directory.is_relative_to(self.catalogue.root):
            raise HTTPException(404, f"{PRACTICE_DIRECTORY} leads out of the directory that is served")
        return directory

    @property
    def records_url(self) -> str:
        return f"/tournaments/{id_of(f'{self.source.name}/{HUMAN_DIRECTORY}') if self.source else self.id}"

    @cached_property
    def opponents(self) -> dict[str, Opponent]:
        source, stored = self.source, []
        if source and source.kind == "runs":
            stored = snapshots(source)
        elif source:
            stored = entrants(source, [run for run in self.catalogue.sources() if run.kind == "runs"])
        return {own.name: own for own in [*stored, *baselines(self.own_baselines, source)]}

    @property
    def field(self) -> dict[str, float]:
        return {name: own.elo for name, own in self.opponents.items() if own.elo is not None}

    @property
    def by_role(self) -> bool:
        """Then its agents have no one scale, and so no ladder."""
        return self.source is not None and results_of(self.source).fixed_roles

    def game(self) -> Game:
        """For a user's game this runs the run's copy of its file, so no mere reader may cause it."""
        return self.source.keep(_game_of) if self.source else built_in(self.title)


def list_rooms(catalogue: Catalogue) -> list[Room]:
    rooms = []
    for source in catalogue.sources():
        with suppress(HTTPException, SparringError):
            rooms.append(_room_of(catalogue, source))
    return rooms + [_practice(catalogue, name) for name in BUILT_IN]


def find_room(catalogue: Catalogue, id_: str) -> Room:
    for name in BUILT_IN:
        if id_ == id_of(f"{PRACTICE_DIRECTORY}/{name}"):
            return _practice(catalogue, name)
    source = catalogue.find(id_)
    if not source.is_listed:
        raise HTTPException(404, f"{source.name} has no agents of its own")
    return _room_of(catalogue, source)


class _Rooms:
    """What never changes of a source's room."""

    def __init__(self, source: Source) -> None:
        if source.kind == "runs":
            info = read_run(source.directory)
            if names_outside_game(info.game.name):
                raise _closed(source, "its game is an outside program, which no visitor may start")
            if "seats" not in info.spaces:
                raise InputError(f"{source.directory / RUN_FILE}: its spaces name no seats")
            self._title, seats = info.game.title, info.spaces["seats"]
            game = built_in(info.game.name) if info.game.built_in else None
        else:
            game = _game_of(source)
            self._title, seats = game.label, game.spec.spaces()["seats"]
        self._baselines, self._real_time = (
            _baselines(game) if game else ["random"],
            bool(game and game.controls),
        )
        self._roles, self._teams = [seat["role"] for seat in seats], [seat["team"] for seat in seats]
        if len(set(self._teams)) < 2:
            raise _closed(source, "its game has only one side")

    def of(self, catalogue: Catalogue, source: Source) -> Room:
        return Room(
            catalogue, source, self._title, self._roles, self._teams, self._baselines, self._real_time
        )


# Not with `Source.keep`, or a list of many rooms would crowd out the sources that are being read.
_known: WeakKeyDictionary[Source, _Rooms] = WeakKeyDictionary()


def _room_of(catalogue: Catalogue, source: Source) -> Room:
    if source not in _known:
        _known[source] = _Rooms(source)
    return _known[source].of(catalogue, source)


def _closed(source: Source, why: str) -> HTTPException:
    return HTTPException(404, f"{source.name} cannot be played here: {why}")


def _practice(catalogue: Catalogue, name: str) -> Room:
    game = built_in(name)
    roles = [seat.role for seat in game.spec.seats]
    return Room(
        catalogue, None, name, roles, game.spec.team_of.tolist(), _baselines(game), bool(game.controls)
    )


def _baselines(game: Game) -> list[str]:
    searches = game.spec.plain_moves and game.spec.perfect_information
    return ["scripted", *[ROLLOUTS] * searches, "random"]


@cache
def built_in(name: str) -> Game:
    if name not in BUILT_IN:
        raise HTTPException(404, f"this sparring has no game '{name[:100]}'")
    return make_game(name)


def _game_of(source: Source) -> Game:
    if source.kind == "runs":
        reference = read_run(source.directory).own_game(source.directory)
        if file := game_file(reference):
            source.file(file)
        return make_game(reference)
    with source.glance() as store:
        event = store.fact(EVENT_FACT) or {}
    label = str(event.get("game"))
    if label.partition(":")[0] not in BUILT_IN or event.get("digest") != _NO_FILES or game_file(label):
        raise _closed(source, "a tournament keeps no copy of a game that is not built in. Play a run of it")
    return make_game(label)
