"""Sort an environment's agents into roles, each with its spaces flattened once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sparring.errors import InputError
from sparring.games.adapters.actions import Actions
from sparring.games.adapters.allowances import Allowances
from sparring.games.adapters.observations import SpacePart, observation_parts
from sparring.games.adapters.teams import kind_of
from sparring.games.spec import Role


@dataclass(frozen=True, eq=False)
class RoleTranslation:
    """Converts between the spaces of some agents and one of our roles."""

    name: str
    parts: Sequence[SpacePart]
    actions: Actions

    @property
    def role(self) -> Role:
        return Role({part.name: part.observation for part in self.parts}, self.actions.heads)


def translate(
    agents: Sequence[Any], spaces: Sequence[tuple[Any, Any]], limit: float, allowances: Allowances
) -> list[RoleTranslation]:
    """Return each seat's translation.

    Agents share one if their spaces are equal and their names differ only by a number. Names count because a
    `guard` and a `prisoner` may see the very same thing, and want opposite things.
    """
    keys = [(kind_of(agent), *pair) for agent, pair in zip(agents, spaces, strict=True)]
    leaders = [keys.index(key) for key in keys]
    kinds = {seat: keys[seat][0] for seat in leaders}
    shared = {}
    for seat, kind in kinds.items():
        name = "player" if len(kinds) == 1 else kind if [*kinds.values()].count(kind) == 1 else agents[seat]
        try:
            shared[seat] = RoleTranslation(
                str(name), observation_parts(spaces[seat][0], allowances), Actions(spaces[seat][1], limit)
            )
        except InputError as error:
            raise InputError(f"agent '{agents[seat]}': {error}") from None
    _rename_clashes(list(shared.values()))
    return [shared[seat] for seat in leaders]


def _rename_clashes(translations: Sequence[RoleTranslation]) -> None:
    """Prefix parts with their role where needed, so that a name has one shape in all roles."""
    parts = [(translation.name, part) for translation in translations for part in translation.parts]
    shapes = {(part.name, part.observation) for _, part in parts}
    names = [name for name, _ in shapes]
    for role, part in parts:
        if names.count(part.name) > 1:
            part.name = f"{role}.{part.name}"
