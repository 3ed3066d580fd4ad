"""Load a contest's game, and work out its roles."""

from collections.abc import Sequence
from functools import lru_cache
from os.path import isfile
from pathlib import Path

from sparring.agents.amqp.roles import role_named
from sparring.arena.sides import first_side, role_labels
from sparring.contest.settings import Conditions
from sparring.errors import InputError, unknown
from sparring.games.interface import Game
from sparring.games.layouts import place_of
from sparring.games.loading import make_game, relative_to

GAME_DIRECTORY = "game"


def game_for(conditions: Conditions, home: Path) -> Game:
    """Load the game that the conditions name. Relative paths start at `home`."""
    options = {
        key: str(home / value) if isinstance(value, str) and isfile(home / value) else value  # noqa: PTH113
        for key, value in conditions.options.items()
    }
    return _load(relative_to(conditions.game, home), tuple(options.items()))


@lru_cache(maxsize=8)
def _load(reference: str, options: tuple[tuple[str, object], ...]) -> Game:
    return make_game(reference, **dict(options))


def side_roles(game: Game) -> list[str]:
    """Return each side's role, under the name that a tournament gives it."""
    seats = game.spec.seats
    sides = range(game.spec.teams)
    roles = ["+".join(dict.fromkeys(s.role for s in seats if s.team == side)) for side in sides]
    return role_labels(roles, first_side(game))


def seats_of(game: Game, role: str) -> list[int]:
    """Return the seats that play a role, or every seat if the role is ""."""
    roles = side_roles(game)
    return [number for number, seat in enumerate(game.spec.seats) if role in ("", roles[seat.team])]


def choose_role(roles: Sequence[str], *claims: str | None) -> str:
    """Decide an entry's role from the roles that its sender and its files claim, which must agree."""
    spelling = {role.lower(): role for role in roles}
    texts = [claim.strip().lower() for claim in claims if claim and claim.strip()]
    named = list(dict.fromkeys(text if text in spelling else role_named(text) for text in texts))
    if not roles:
        if named:
            raise InputError(f"wrong role '{named[0]:.40}': here one entry plays every seat, so name no role")
        return ""
    if not named:
        raise InputError(f"name the entry's role: {' or '.join(roles)}")
    for name in (name for name in named if name not in spelling):
        raise unknown("role", name[:40], roles)
    if len(named) > 1:
        raise InputError(f"wrong role: it was sent as {named[0]}, but says that it plays {named[1]}")
    return spelling[named[0]]


def portable(game: Game, reference: str) -> tuple[str, dict[str, Path]]:
    """Prepare a user's game for copying into a `game/` directory.

    Return `reference` with its paths rewritten, and the files to copy, keyed by their new paths.
    """
    options = (Path(value) for value in game.options.values() if isinstance(value, str))
    files = {f"{GAME_DIRECTORY}/{place_of(path, game.sources[0].parent)}": path for path in game.sources}
    files |= {
        f"{GAME_DIRECTORY}/{path.name}": path for path in options if path.is_absolute() and path.is_file()
    }
    for place, path in files.items():
        reference = reference.replace(str(path), place)
    return reference, files
