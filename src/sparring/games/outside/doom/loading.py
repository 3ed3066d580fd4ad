"""`vizdoom:SCENARIO`, where the scenario is one of ViZDoom's own or a `.cfg` file."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from sparring.errors import InputError, missing_extra
from sparring.formats.settings import Settings, validate
from sparring.games.options import Option
from sparring.games.outside.arguments import OutsideArgument
from sparring.games.outside.doom.buttons import group_buttons
from sparring.games.outside.doom.game import DoomGame
from sparring.games.outside.doom.server import isolation
from sparring.games.outside.doom.setup import TICS_PER_SECOND, EngineSetup
from sparring.games.outside.launching import Launching
from sparring.games.screens import SCREEN_OPTIONS, Screen

SCREEN_DEFAULTS = {"frame_stack": 1, "grey": True, "resize": "60x80"}
COPIES = 16
DEATHMATCH_SECONDS, ENDLESS_SECONDS = 60, 600
MOST_PLAYERS = 8
DEATHMATCHES = {"cig": MOST_PLAYERS, "multi": MOST_PLAYERS, "multi_duel": 2}
"""Each map's most players. With more than it has starting places, they kill each other by arriving."""


class DoomOptions(Settings):
    frame_skip: int = Field(4, ge=1, le=TICS_PER_SECOND)
    """The tics for which an action is held."""
    seconds: float | None = Field(None, ge=1, le=3600)
    """The length of a game, by the game's own clock."""
    players: int | None = Field(None, ge=1, le=MOST_PLAYERS)
    """The seats of a deathmatch."""
    bots: int = Field(0, ge=0, lt=MOST_PLAYERS)
    """How many of the engine's own bots join a deathmatch."""
    variables: bool = True
    """Whether a seat sees the scenario's game variables, besides its screen."""
    open_ports: bool = False
    """Whether a deathmatch may run where its engines cannot be given a private network."""


def load(argument: OutsideArgument, launching: Launching, options: Mapping[str, Option]) -> DoomGame:
    title, is_file = argument.title, argument.words[-1].lower().endswith(".cfg")
    ours = {key: value for key, value in options.items() if key not in SCREEN_OPTIONS}
    settings = validate(DoomOptions, ours, title, "option")
    shown = {key: options.get(key, default) for key, default in SCREEN_DEFAULTS.items()}
    config = _find_config(argument, launching.directory, is_file)
    scenario = _read_config(config, title)
    is_deathmatch = bool(settings.players or settings.bots) or (not is_file and config.stem in DEATHMATCHES)
    players = settings.players or 1 + is_deathmatch
    if is_deathmatch:
        _check_deathmatch(
            title, settings, players, MOST_PLAYERS if is_file else DEATHMATCHES.get(config.stem, 0)
        )
    usual_tics = scenario.get_episode_timeout() or ENDLESS_SECONDS * TICS_PER_SECOND
    seconds = settings.seconds or (DEATHMATCH_SECONDS if is_deathmatch else 0)
    buttons = [button.name for button in scenario.get_available_buttons()]
    variables = [variable.name for variable in scenario.get_available_game_variables() if settings.variables]
    setup = EngineSetup(
        config=str(config),
        buttons=len(buttons),
        variables=len(variables),
        is_deathmatch=is_deathmatch,
        players=players,
        bots=settings.bots,
        frame_skip=settings.frame_skip,
        tics=round(seconds * TICS_PER_SECOND) or usual_tics,
        copies=launching.copies if "copies" in argument.options else max(1, COPIES // players),
        start_seconds=launching.start_seconds,
        step_seconds=launching.step_seconds,
    )
    named: dict[str, Any] = {"frame_skip": settings.frame_skip, **shown}
    named |= {key: options[key] for key in ("players", "bots", "seconds", "variables") if key in options}
    if not is_file:  # The argument then works on any machine.
        kept = {key: value for key, value in argument.options.items() if key != "directory"}
        argument = replace(argument, options=kept)
    name = f"{argument.protocol}:{config.name if is_file else config.stem}"
    return DoomGame(argument, name, named, setup, Screen.of(shown), group_buttons(buttons), variables)


def _find_config(argument: OutsideArgument, directory: Path, is_file: bool) -> Path:
    try:
        import vizdoom
    except ImportError:
        raise missing_extra(argument.protocol, "doom") from None
    name = " ".join(argument.words)
    if is_file:
        if not os.path.isfile(directory / name):  # noqa: PTH113 (it never raises)
            raise InputError(f"{directory / name}: no such file")
        return directory / name
    known = {path.stem: path for path in sorted(Path(vizdoom.scenarios_path).glob("*.cfg"))}
    if name.lower() not in known:
        raise InputError(
            f"unknown Doom scenario '{name:.60}'. Give a .cfg file, or choose from: {', '.join(known)}."
        )
    return known[name.lower()]


def _read_config(config: Path, title: str) -> Any:
    """Read a scenario with ViZDoom's own parser, which starts no engine."""
    import vizdoom

    scenario = vizdoom.DoomGame()
    if not scenario.load_config(str(config)):
        raise InputError(f"{title}: ViZDoom could not read all of {config}")
    if not scenario.get_available_buttons_size():
        raise InputError(f"{title}: {config} has no available_buttons")
    return scenario


def _check_deathmatch(title: str, settings: DoomOptions, players: int, most: int) -> None:
    if not most:
        raise InputError(f"{title}: only a deathmatch has players and bots: {', '.join(DEATHMATCHES)}")
    if not 2 <= players + settings.bots <= most:
        allowed = "2" if most == 2 else f"2 to {most}"
        raise InputError(f"{title} takes {allowed} players and bots together, not {players + settings.bots}")
    if players > 1 and not (settings.open_ports or isolation()):
        raise InputError(
            f"{title}: Doom's engines listen on every network interface, so they need a private network, "
            "which takes Linux and a working bubblewrap (apt install bubblewrap). "
            "Behind a firewall, you may set open_ports=true instead"
        )
