"""Load an agent from an AGENT argument."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparring.agents.amqp.address import PASSWORD_VARIABLE, BrokerAddress, is_address
from sparring.agents.bots.agent import load_bot
from sparring.agents.bots.description import PREFIXES, BotLimits, is_bot
from sparring.agents.functions import FunctionAgent, name_of
from sparring.agents.interface import Agent
from sparring.agents.mixture import MixtureAgent
from sparring.agents.screened import playing
from sparring.agents.simple import RandomAgent, ScriptedAgent
from sparring.errors import InputError, unknown
from sparring.formats.paths import user_path
from sparring.formats.settings import parse_pairs
from sparring.games.interface import Game, with_options
from sparring.games.loading import GameSource, make_game
from sparring.games.stored_environments import as_stored, with_stored_screen
from sparring.search.settings import changed_search
from sparring.store.copies import game_of_run, with_kept_files
from sparring.store.runs import CARD_FILE, NASH, is_run, read_run

if TYPE_CHECKING:
    from sparring.agents.saved import Saved

AgentArgument = str | os.PathLike[str] | Agent | Callable[..., Any]
GameArgument = GameSource | None
NAMED = ("random", "scripted", "mcts")
PRETRAINED = "pretrained"
_PRETRAINED_DIRECTORY = Path(__file__).with_name(PRETRAINED)
_FIRST_PRETRAINED = "connect4"
_IMITATE = "To get one that plays like it, record it with `sparring dataset`, and train with --dataset"
ROLLOUT_SEARCH = {"sims": 1000, "cpuct": 3.0, "first_play_urgency": 0.0}


def load_agent(
    agent: AgentArgument,
    game: GameArgument = None,
    sims: int | None = None,
    *,
    isolate: bool | None = None,
) -> Agent:
    """Load `random`, `scripted`, `mcts:sims=N`, a saved agent, a run (`RUN`, `RUN@best|nash|NAME`) or a bot.

    A Python function is an agent too, and so are an `.onnx` file and an engine, as `gtp:COMMAND`.
    `pretrained` is the saved agent
    that comes with sparring for `game`, or for Connect 4 if no game is given. A saved agent takes options as
    `mcts` does: `RUN:sims=50`, or `RUN:seconds=0.1`.

    A run knows its game, and so does a saved agent of a built-in game. All other agents need `game`. `sims`
    sets the simulations for each move. `isolate` says whether a bot runs in the sandbox, which by default
    only an archive does.
    """
    rules = None if game is None else make_game(game)
    if isinstance(agent, Agent):
        if rules and rules.label != agent.game.label:
            raise InputError(f"{agent.name} plays {agent.game.label}, not {rules.label}")
        return agent if sims is None else agent.with_sims(sims)
    if callable(agent):
        if rules is None:
            raise InputError(f"the function {name_of(agent)} can play many games, so name one with game=")
        return load_agent(FunctionAgent(agent, rules), sims=sims)
    text = os.fspath(agent)
    name, options = split_agent(text)
    changes: dict[str, Any] = options if sims is None else {**options, "sims": sims}
    if run := _mixed_run(name):
        return _nash_agent(text, run, rules, changes)
    if is_saved(name):
        from sparring.agents.saved import as_agent  # Torch is slow to import.

        changes.pop("network", None)
        saved = open_saved(text, rules, own_screen=True)
        loaded = playing(rules, as_agent(saved, text.rstrip(os.sep), changes))
        loaded.saved_at = name
        return loaded
    if is_onnx(name):
        from sparring.agents.onnx import load_onnx

        return load_onnx(user_path(name), rules, changes)
    if is_address(name):
        name, rules = BrokerAddress.parse(name).name, rules or make_game("hunt")
    if rules is None:
        raise InputError(f"'{text}' can play many games, so name one with --game")
    if name.lower() == "mcts":
        return _rollouts(text, rules, changes)
    if changes:
        raise InputError(f"'{name}' does not search, so it takes no '{next(iter(changes))}'")
    if is_bot(name):
        return load_bot(text, rules, BotLimits(isolate=isolate))
    return RandomAgent(rules) if name.lower() == "random" else ScriptedAgent(rules)


def ready_opponent(game: Game) -> str:
    """Return the strongest AGENT argument for that game that needs no training."""
    if not game.sources and game.name in pretrained_games() and game.label == make_game(game.name).label:
        return PRETRAINED if is_pretrained(PRETRAINED) else str(_pretrained(game.name))
    return "scripted" if game.has_baseline else "random"


def pretrained_games() -> list[str]:
    """List the games that come with a saved agent, which is for their default options."""
    return sorted(card.parent.name for card in _PRETRAINED_DIRECTORY.glob(f"*/{CARD_FILE}"))


def is_pretrained(text: str, directory: Path = Path()) -> bool:
    """Tell whether an AGENT argument is `pretrained`. A file of that name in `directory` comes first."""
    name = text.partition(":")[0].strip()
    return name.lower() == PRETRAINED and not (directory / name).exists()


def from_stored(text: str) -> str:
    """Read a stored AGENT. Runs and experiments of 0.1.0 name `pretrained` by the parent directory."""
    if text.partition(":")[0] == str(_PRETRAINED_DIRECTORY) and is_pretrained(PRETRAINED):
        return PRETRAINED + text.removeprefix(str(_PRETRAINED_DIRECTORY))
    return text


def _pretrained(game_name: str) -> Path:
    if game_name not in (games := pretrained_games()):
        raise InputError(f"no pretrained agent comes with {game_name}. These have one: {', '.join(games)}")
    return _PRETRAINED_DIRECTORY / game_name


def refuse_other_urls(text: str) -> None:
    """Refuse a mistyped broker URL without quoting it, because it may hold a password."""
    looks_like_one = re.match(r"\s*(\w+:?//|amqps?:).*:.*@", text, re.IGNORECASE)
    if looks_like_one and not is_address(text) and not text.startswith(PREFIXES):
        raise InputError("an agent's URL must begin with amqp:// or amqps://")


def split_agent(text: str) -> tuple[str, dict[str, str]]:
    """Split an AGENT argument into its name or path, and its options."""
    refuse_other_urls(text)
    # Unlike `Path`, `os.path` accepts a command line that is too long to be a path.
    in_run = ":" not in text.rpartition("@")[2] and os.path.isdir(text.rpartition("@")[0])  # noqa: PTH112
    if in_run or os.path.isdir(text) or is_bot(text):  # noqa: PTH112
        return text, {}
    name, _, options = text.partition(":")
    return name.strip(), parse_pairs(filter(str.strip, options.split(",")), text)


def is_onnx(name: str) -> bool:
    return name.lower().endswith(".onnx") and not is_bot(name)


def is_saved(name: str) -> bool:
    return name.lower() not in NAMED and not is_bot(name) and not is_onnx(name)


def knows_its_game(agent: str) -> bool:
    """Tell whether the agent is a run, a saved agent, or an ONNX file that was exported from one."""
    name = split_agent(agent)[0]
    if not is_onnx(name):
        return is_saved(name)

    from sparring.agents.onnx.model import CARD_KEY, OnnxModel

    return CARD_KEY in OnnxModel(user_path(name)).metadata


def _mixed_run(name: str) -> str | None:
    """Return `RUN` if the name is `RUN@nash`, and otherwise None."""
    run, _, which = name.rpartition("@")
    return run if which == NASH and is_saved(name) and is_run(user_path(run)) else None


def _nash_agent(name: str, run: str, game: Game | None, changes: dict[str, Any]) -> Agent:
    from sparring.agents.snapshots import find_nash  # SciPy is slow to import.

    game = game or make_game(game_of_saved(run))
    weights = find_nash(user_path(run))
    parts = [load_agent(with_options(f"{run}@{snapshot}", changes), game) for snapshot in weights]
    return MixtureAgent(name, parts, list(weights.values()))


def _rollouts(text: str, game: Game, changes: dict[str, Any]) -> Agent:
    from sparring.agents.searching import rollout_agent  # Search kernels are slow to import.

    settings = changed_search(ROLLOUT_SEARCH, changes, text)
    if not settings.sims:
        raise InputError(f"{text}: rollouts need at least 1 simulation")
    shown = {} if settings.seconds and "sims" not in changes else {"sims": settings.sims}
    return rollout_agent(with_options("mcts", shown | changes | shown), game, settings).warmed_up()


def open_saved(text: str, game: Game | None = None, own_screen: bool = False) -> "Saved":
    """Load the networks of a saved agent or a run. Only its `network` option is read.

    With `own_screen`, a game that has no frame options gets those that the agent learned with.
    """
    place, options = split_agent(text)
    directory, run = find_saved(place, game.name if game else None)

    from sparring.agents.saved import read_card, read_saved

    if game is None:
        game, card = make_game(game_of_saved(place)), read_card(directory)
        game = as_stored(game, card.game, card.spaces)
    elif own_screen:
        game = with_stored_screen(game, read_card(directory).game)
    return read_saved(directory, place.rstrip(os.sep), game, run, options.get("network"))


def game_of_saved(place: str) -> str:
    """Return the GAME argument of a run, or of a saved agent whose game runs no user code."""
    directory, run = find_saved(place)
    if run:
        return game_of_run(run)

    from sparring.agents.saved import read_card

    if (game := read_card(directory).game).reference is None:
        raise InputError(f"{place} plays {game.title}, which is not built in. Name it with --game")
    # The agent may be inside its run.
    return with_kept_files(game.reference, directory.resolve().parent.parent)


def absolute_agent(text: str, directory: Path) -> str:
    """Rewrite an AGENT argument to work anywhere: resolve paths from `directory`, and name the snapshot."""
    name, options = split_agent(text := from_stored(text))
    if is_address(name) and BrokerAddress.parse(name).password is not None:
        advice = f"leave its password out of the URL, and put it in {PASSWORD_VARIABLE}"
        raise InputError(f"{BrokerAddress.parse(name).name}: a run stores its settings, so {advice}")
    if name.lower() in NAMED or name.startswith(PREFIXES) or is_address(name):
        return text
    if is_pretrained(name, directory) and "network" not in options:
        return text
    place = os.path.normpath(directory.resolve() / user_path(name))
    if is_saved(name) and not _mixed_run(place):
        found, run = find_saved(place) if Path(place.partition("@")[0]).exists() else find_saved(name)
        place = f"{run}@{found.name}" if run else str(found)
    if "network" in options:
        options["network"] = str(directory.resolve() / options["network"])
    return with_options(place, options)


def find_saved(place: str, game_name: str | None = None) -> tuple[Path, Path | None]:
    """Return a saved agent's directory, and the run that it was picked from if `place` names one.

    `game_name` says which agent `pretrained` is.
    """
    if not is_saved(place):
        shown = BrokerAddress.parse(place).name if is_address(place) else place
        raise InputError(f"'{shown}' has no network of ours: name a run or a saved agent. {_IMITATE}")
    directory, which = user_path(place), "latest"
    if place.lower() == PRETRAINED and not directory.exists():
        return _pretrained(game_name or _FIRST_PRETRAINED), None
    if directory.resolve() == _PRETRAINED_DIRECTORY.resolve():  # Stored runs name that agent by this path.
        return _pretrained(_FIRST_PRETRAINED), None
    if not directory.exists() and "@" in place:
        run, _, which = place.rpartition("@")
        directory = user_path(run)
        if directory.exists() and not is_run(directory):
            raise InputError(f"{directory} is not a run, so it has no '@{which}'")
    if not directory.exists():
        if os.sep in place:
            raise InputError(f"{directory}: no such agent or run")
        raise unknown("agent", place, [*NAMED, PRETRAINED])
    if is_run(directory):
        from sparring.agents.snapshots import find_snapshot  # SciPy is slow to import.

        read_run(directory)  # A run from a newer version is refused here.
        return find_snapshot(directory, which), directory
    if not (directory / CARD_FILE).exists():
        raise InputError(f"{directory} is not an agent: it has no {CARD_FILE}, and is not a run")
    return directory, None
