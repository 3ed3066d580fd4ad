"""Python objects among a run's settings. A run stores its settings as text, so each is written as a file."""

import os
from collections.abc import Mapping
from typing import Any

from torch import nn

from sparring.agents.functions import name_of, takes_turns
from sparring.agents.interface import Agent
from sparring.errors import InputError
from sparring.games.capture import SourceFile, captured_class


def as_files(settings: Mapping[str, Any], above: str = "") -> dict[str, Any]:
    """Replace a network's or an algorithm's class, and an opponent's function, with a file that holds it."""
    changed = {}
    for key, value in settings.items():
        if above + key == "network" and not isinstance(value, Mapping):
            key += ".file"
        dotted = above + key
        if isinstance(value, Mapping):
            value = as_files(value, f"{dotted}.")
        elif dotted == "league.opponents" and isinstance(value, list | tuple):
            value = list(map(_opponent, value))
        elif dotted == "network.file" and isinstance(value, nn.Module):
            raise InputError(f"a run builds its networks itself, so give the class {type(value).__name__}")
        elif dotted in ("network.file", "algo") and isinstance(value, type):
            if dotted == "network.file" and not issubclass(value, nn.Module):
                raise InputError(f"{value.__name__} is not a network: it is no subclass of torch.nn.Module")
            value = captured_class(value)
        changed[key] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return changed


def _opponent(opponent: Any) -> Any:
    if isinstance(opponent, Agent):
        raise InputError(
            f"name the opponent {opponent.name} by its AGENT, as text, so that the run can store it"
        )
    if not callable(opponent):
        return os.fspath(opponent) if isinstance(opponent, os.PathLike) else opponent
    if not takes_turns(opponent):
        raise InputError(
            f"in training, {name_of(opponent)} runs as a bot, so it must take one parameter, `turn`"
        )
    file = SourceFile(name_of(opponent))
    file.add(f"act = {file.expression(opponent)}")
    return str(file.save(name_of(opponent)))
