"""Turn AGENT arguments into entrants, and give each entrant the name under which it is rated."""

import os
import re
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from sparring.agents.bots.description import COMMAND_PREFIXES
from sparring.agents.interface import Agent
from sparring.agents.loading import AgentArgument
from sparring.arena.entrants.folders import read_folder
from sparring.arena.entrants.roster import Entrant, read_roster, tagged
from sparring.errors import InputError, SparringWarning
from sparring.formats.game_records import clean_text
from sparring.store.records import PlayerVersion

MAX_ENTRANTS = 1000
MAX_NAME_LENGTH = 200
_NAMED = re.compile(r"(\w[\w.+-]*)=(.+)", re.DOTALL)


def find_entrants(
    arguments: AgentArgument | Iterable[AgentArgument | Entrant], role: str = ""
) -> list[Entrant]:
    """Expand arguments into entrants. Each is an AGENT, `NAME=AGENT`, a roster, a folder or an entrant."""
    listed = (
        [arguments] if isinstance(arguments, str | os.PathLike | Agent) or callable(arguments) else arguments
    )
    entrants = [entrant for argument in listed for entrant in _expand(argument)]
    return [replace(entrant, role=role) for entrant in entrants] if role else entrants


def _expand(argument: AgentArgument | Entrant) -> list[Entrant]:
    if isinstance(argument, Entrant):
        return [argument]
    if isinstance(argument, Agent) or callable(argument):
        return [Entrant(argument)]
    text = os.fspath(argument)
    if not text.strip():
        raise InputError("an agent's argument is empty")
    # `os.path` is used because `Path` raises for a command line that is too long to be a path.
    if (named := _NAMED.fullmatch(text)) and not os.path.lexists(text):
        found = _expand(named[2])
        if len(found) > 1:
            raise InputError(f"{text}: one name cannot be given to {len(found)} agents")
        return [replace(found[0], name=named[1])]
    if text.startswith("docker:"):
        role, team = tagged(text)
        return [Entrant(text, role=role, team=team)]
    if text.startswith(COMMAND_PREFIXES) or not os.path.lexists(text):
        return read_roster(Path(text)) if re.fullmatch(r"[^\s:]+\.toml", text) else [Entrant(text)]
    path = Path(text)
    if path.suffix.lower() == ".toml":
        return read_roster(path)
    return read_folder(path) if path.is_dir() else [Entrant(text)]


def name_players(
    entries: Sequence[tuple[str, str]], known: Sequence[PlayerVersion], by_path: Collection[int] = ()
) -> list[PlayerVersion]:
    """Return a player for each `(name, fingerprint)`: a `known` one, or a new one with a unique name.

    An entry that has changed since it last played becomes `NAME v2`. A second entry with the same name
    becomes `NAME (2)`. `by_path` lists the entries whose name is only a path. Those are recognised by their
    fingerprint alone.
    """
    entries = [(tidy_name(name), fingerprint) for name, fingerprint in entries]
    absent = list(known)
    players: dict[int, PlayerVersion] = {}
    for any_name in (False, True):
        for index in by_path if any_name else range(len(entries)):
            name, fingerprint = entries[index]
            same = [p for p in absent if p.fingerprint == fingerprint and (any_name or p.entry == name)]
            if same and index not in players:
                absent.remove(same[0])
                players[index] = same[0]
    taken = {player.name for player in known}
    for index, (name, fingerprint) in enumerate(entries):
        if index in players:
            continue
        changed = any(player.entry == name for player in absent)
        numbered = (f"{name} v{n}" if changed else f"{name} ({n})" for n in count(2))
        unique = next(other for other in numbered if other not in taken) if name in taken else name
        if changed:
            warnings.warn(f"'{name}' has changed, so it plays as '{unique}'", SparringWarning, stacklevel=2)
        taken.add(unique)
        players[index] = PlayerVersion(unique, name, fingerprint)
    return [players[index] for index in range(len(entries))]


def tidy_name(name: str) -> str:
    """Make any name safe for a terminal, a database and a results file."""
    printable = "".join(letter if letter.isprintable() else "?" for letter in clean_text(name))
    return printable[-MAX_NAME_LENGTH:].strip() or "agent"
