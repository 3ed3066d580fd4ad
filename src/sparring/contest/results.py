"""A round's entries and games, read from its tournament's store."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sparring.arena.evidence import EVENT_FACT, role_labels
from sparring.contest.entries import active, list_entries
from sparring.contest.records import Entry, Round, team_of
from sparring.contest.refusals import NotFound
from sparring.contest.rounds import directory_of
from sparring.contest.state import Contest
from sparring.contest.teams import disqualified_teams
from sparring.errors import InputError
from sparring.store.files import has_store
from sparring.store.outages import Outage
from sparring.store.records import Result
from sparring.store.replays import Replay
from sparring.store.store import Store


def lineup(contest: Contest, round_: Round) -> list[Entry]:
    """Without disqualified teams. The ladder's is the active entries."""
    entries, banned = {entry.id: entry for entry in list_entries(contest)}, disqualified_teams(contest)
    chosen = active(entries.values()) if round_.kind == "ladder" else map(entries.get, round_.lineup or ())
    return [entry for entry in chosen if entry and entry.team not in banned]


def round_games(contest: Contest, round_: Round) -> dict[int, Result]:
    """By id, without disqualified teams' games. Players are entries and baselines."""
    return read_games(contest, round_, directory_of(contest, round_))[0]


def baseline_directory(contest: Contest, round_: Round) -> Path:
    """Where entries meet the baselines in a format that has no place for them."""
    return directory_of(contest, round_).with_name(f"{round_.folder}_baselines")


def read_games(contest: Contest, round_: Round, directory: Path) -> tuple[dict[int, Result], list[str]]:
    """The games, and each side's role."""
    if (store := _open(directory)) is None:
        return {}, []
    with store:
        games, (names, roles) = store.results(), _names(contest, round_, store)
    banned = disqualified_teams(contest)
    kept = {id_: game for id_, game in games.items() if banned.isdisjoint(map(team_of, game.players))}
    return {id_: _renamed(game, names, roles) for id_, game in kept.items()}, roles


def round_game(contest: Contest, round_: Round, id_: int) -> tuple[Result, Replay]:
    """With all its secrets."""
    missing = NotFound(f"round {round_.id} has no game {id_}")
    if (store := _open(directory_of(contest, round_))) is None:
        raise missing
    with store:
        try:
            result, replay = store.game(id_)
        except InputError as error:
            raise (missing if "has no game" in str(error) else error) from None
        return _renamed(result, *_names(contest, round_, store)), replay


def _open(directory: Path) -> Store | None:
    try:
        return Store(directory, read_only=True) if has_store(directory) else None
    except InputError as error:
        if isinstance(error, Outage) or any(directory.glob("replays/*")):
            raise
        return None  # Its writer is only just making it.


def _names(contest: Contest, round_: Round, store: Store) -> tuple[dict[Any, str], list[str]]:
    """What a stored player is called here: by name, or for a squad by its name and role."""
    event = store.fact(EVENT_FACT)
    names: dict[Any, str] = {player.name: player.entry for player in store.players()}
    squads = [(name, entered) for name, entered in names.items() if " " not in entered]
    for entry in lineup(contest, round_) if squads else ():
        names |= {(name, entry.role): entry.player for name, team in squads if team == entry.team}
    return names, role_labels(event["roles"]) if event else []


def _renamed(game: Result, names: dict[Any, str], roles: list[str]) -> Result:
    sides = zip(game.players, roles, strict=True)
    players = tuple(names.get((name, role)) or names[name] for name, role in sides)
    return game if players == game.players else replace(game, players=players)
