"""Keep a copy, in a match's or a tournament's directory, of every file that its game reads."""

import os

from sparring.games.data_files import game_files
from sparring.games.interface import Game
from sparring.games.kept_files import read_index
from sparring.games.loading import GameSource, make_game
from sparring.store.copies import game_to_resume, keep_copies, warn_of_changes
from sparring.store.runs import GAME_DIRECTORY
from sparring.store.store import Store
from sparring.store.trust import is_trusted, vouch_for


def event_game(game: GameSource, store: Store | None) -> Game:
    """Load the game, using the store's copies in place of any files that are gone."""
    if store and isinstance(game, str | os.PathLike) and store.fetch(GAME_DIRECTORY).is_dir():
        return make_game(game_to_resume(os.fspath(game), store.directory))
    return make_game(game)


def keep_game_files(game: Game, store: Store) -> None:
    """Update the copies, and warn of changed data. The event's digest already reports changed code."""
    folder = store.fetch(GAME_DIRECTORY)
    trusted = bool(game.sources) and is_trusted(store.directory, GAME_DIRECTORY)
    if not (files := game_files(game, read_index(folder) if trusted else {})):
        return
    # The copy of a game runs only when one of its other files is gone.
    may_run = bool(game.sources) and len(files) > 1
    changed = keep_copies(folder, files, trusted or not may_run)
    if may_run:
        vouch_for(store.directory, GAME_DIRECTORY)
    store.publish(GAME_DIRECTORY)
    data = {source: kept for source, kept in changed.items() if source not in game.sources}
    warn_of_changes(data, "the last game", ". Earlier games still count")
