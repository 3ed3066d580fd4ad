"""Open the saved agent that an AGENT argument names, with the argument's options written into its card."""

from typing import TYPE_CHECKING

from sparring.agents.loading import open_saved, split_agent
from sparring.errors import InputError
from sparring.formats.settings import Settings, validate
from sparring.games.interface import Game
from sparring.search.settings import changed_search
from sparring.store.runs import NASH

if TYPE_CHECKING:
    from sparring.agents.saved import Saved


def open_for_export(agent: str, game: Game | None) -> "Saved":
    """Open the agent. `RUN:sims=50` gives a card that says 50, so the export plays alike with no options."""
    from sparring.agents.saved import PolicySettings  # Torch is slow to import.

    place, options = split_agent(agent)
    if place.endswith(f"@{NASH}"):
        raise InputError(f"{place} is a mixture of several agents. Export one of them, such as its @best")
    saved = open_saved(agent, game, own_screen=True)
    options = {key: value for key, value in options.items() if key not in ("network", "precision")}
    card = saved.card
    changed: Settings
    if card.search:
        key, changed = "search", changed_search(card.search.model_dump(), options, place)
    else:
        stored = (card.policy or PolicySettings()).model_dump()
        key, changed = "policy", validate(PolicySettings, stored | options, place, "option")
    return saved._replace(card=card.model_copy(update={key: changed}))
