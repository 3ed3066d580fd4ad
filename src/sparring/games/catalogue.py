"""Describe the built-in games, and give examples of the other kinds."""

from typing import Any

from sparring.games.loading import BUILT_IN, built_in_module, make_game

TRAITS = ("simultaneous", "perfect_information", "deterministic", "copyable")
ADAPTERS = {
    "gymnasium": "gymnasium:CartPole-v1",
    "openspiel": "openspiel:leduc_poker:players=3",
    "pettingzoo": "pettingzoo:pettingzoo.classic.tictactoe_v3",
}
"""An example GAME argument for each library."""
OUTSIDE = {
    "outside": "outside:node game.js",
    "unity-tanks": "unity-tanks:./Tanks.x86_64",
    "dotaservice": "dotaservice:localhost:13337",
    "vizdoom": "vizdoom:basic",
}


def list_games() -> list[dict[str, Any]]:
    """Describe each built-in game with its default options."""
    entries = []
    for name in BUILT_IN:
        game = make_game(name)
        spec = game.spec
        entries.append(
            {
                "name": name,
                "description": built_in_module(name).__doc__,
                "options": dict(game.options),
                "version": spec.version,
                "seats": len(spec.seats),
                "symmetries": len(spec.symmetries),
                "traits": [trait for trait in TRAITS if getattr(spec, trait)],
            }
        )
    return entries
