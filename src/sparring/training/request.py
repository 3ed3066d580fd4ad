"""From what a user asks for to a game and its settings. Nothing here writes to the run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sparring.errors import InputError
from sparring.formats.settings import overlay, read_toml, split_options
from sparring.games.checking import check_game
from sparring.games.interface import Game, with_options
from sparring.games.loading import make_game
from sparring.learn.alphazero import why_unsuited
from sparring.nets.networks import build_network
from sparring.store.runs import SETTINGS_FILE, read_run
from sparring.training.settings import DEFAULT_MINUTES, TrainSettings, resolve

Subject = str | os.PathLike[str] | Game
BUDGET = ("minutes", "steps")


def new_run(subject: Subject | None, changes: Mapping[str, Any]) -> tuple[Game, TrainSettings]:
    named, given, where = _given(subject, changes)
    if named is None:
        raise InputError(f"{where}: no game is named. `sparring games` lists the built-in ones")
    game = _learnable(named)
    if not any(key in given for key in BUDGET):
        given["minutes"] = DEFAULT_MINUTES
    settings = resolve(game, given | {"game": game.reference}, where)
    build_network(game.spec, settings.network)  # A network that cannot be built must not leave a run behind.
    return game, settings


def resumed_run(run: Path, subject: Subject | None, changes: Mapping[str, Any]) -> tuple[Game, TrainSettings]:
    """The run's own settings, with what is given now laid over them. Its old budget is not among them."""
    info, path = read_run(run), run / SETTINGS_FILE
    stored = read_toml(path)
    named, given, where = _given(subject, changes)
    if named is None:
        named = str(stored.get("game"))
        if not info.game.built_in and not Path(split_options(named)[0]).exists():
            named = info.own_game(run)
    game = _learnable(named)
    if not info.game.matches(game):
        raise InputError(f"{run} is a run of {info.game.label}, not {game.label}")
    if info.spaces != game.spec.spaces():
        raise InputError(f"{game.name} now has other observations or moves than {run} was trained on")
    before = resolve(game, stored, str(path))
    kept = {key: value for key, value in stored.items() if key not in BUDGET}
    settings = resolve(game, overlay(kept, given) | {"game": game.reference}, where)
    for key in ("algo", "seed", "network"):
        if getattr(settings, key) != getattr(before, key):
            raise InputError(f"'{key}' cannot change when a run resumes. {run} has {getattr(before, key)}")
    return game, settings


def _given(subject: Subject | None, changes: Mapping[str, Any]) -> tuple[Subject | None, dict[str, Any], str]:
    """The game named, the settings given, and what to call their source in a message."""
    if isinstance(subject, Game) or not str(subject).lower().endswith(".toml"):
        given = overlay({}, changes)
        if subject and "game" in given:
            raise InputError("the game is named twice: as an argument, and as a setting")
        return subject or given.get("game"), given, "settings"
    path = Path(str(subject))
    in_file = overlay({}, read_toml(path))
    if not isinstance(in_file.get("game", ""), str):
        raise InputError(f"{path}: 'game' is text, such as \"mnk:m=5,n=5,k=4\"")
    if "game" in in_file:
        name, options = split_options(in_file["game"])
        in_file["game"] = with_options(str(path.parent / name) if name.endswith(".py") else name, options)
    if any(key in changes for key in BUDGET):
        in_file = {key: value for key, value in in_file.items() if key not in BUDGET}
    given = overlay(in_file, changes)
    return given.get("game"), given, str(path)


def _learnable(named: Subject) -> Game:
    game = make_game(named)
    if reason := why_unsuited(game):
        raise InputError(f"alphazero does not suit {game.label}: {reason}. It suits games such as connect4")
    if game.sources and (problems := check_game(game)):
        raise InputError(f"{game.sources[0].name} fails `sparring check`: {problems[0]}")
    return game
