"""Self-play training, ratings and tournaments for game-playing agents.

These names are the whole public API. Each loads on first use, so that importing the package is instant.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "agents.analysis": ("analyse", "review"),
    "agents.positions": ("evaluate",),
    "agents.interface": ("Agent", "Decision", "Turn"),
    "agents.loading": ("load_agent",),
    "algorithms.custom.learner": ("LearnerSettings", "TorchLearner"),
    "algorithms.custom.transitions": ("Transitions",),
    "arena.rating": ("rate",),
    "errors": ("InputError", "SparringError"),
    "experiments.repeating": ("repeat",),
    "experiments.tuning": ("tune",),
    "games.export": ("to_pettingzoo",),
    "games.checking": ("check_game",),
    "games.controls": ("Controls", "Pad", "Spot"),
    "games.drawing": (
        "Bitmap",
        "Circle",
        "Discs",
        "Hexes",
        "Label",
        "Line",
        "Picture",
        "Polygon",
        "Rectangle",
        "Secret",
    ),
    "games.interface": ("Game",),
    "games.kit": ("DRAW", "finish", "random_below", "random_float"),
    "games.loading": ("make_game",),
    "games.spec": ("Head", "Observation", "Role", "Seat", "Spec", "Symmetry", "turn_based"),
    "games.state": ("State",),
    "games.symmetries": ("square_symmetries",),
    "play.returns": ("mean_return",),
    "runners.events": ("match", "tournament"),
    "experiments.exploitability": ("exploitability",),
    "experiments.balance": ("balance",),
    "experiments.history": ("history",),
    "games.perft": ("perft",),
    "training.progress": ("Progress",),
    "experiments.plots": ("plot",),
    "experiments.league_report": ("league_report",),
    "training.league.requests": ("change_league",),
    "training.run": ("dry_run", "train"),
    "experiments.bench": ("bench",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sparring' has no attribute '{name}'")
    return getattr(import_module(f"sparring.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
