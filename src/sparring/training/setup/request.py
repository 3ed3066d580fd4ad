"""Turn what a user asks for into the plan of a run. Nothing here writes to the run."""

import math
import os
import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sparring.agents.loading import find_saved, game_of_saved, is_pretrained, pretrained_games, split_agent
from sparring.agents.saved import read_card, run_network_file
from sparring.algorithms.imitation.sources import holds_positions
from sparring.algorithms.interface import ALGORITHMS, Algorithm, find_algorithm
from sparring.algorithms.presets import Defaults, Layer, Situation
from sparring.algorithms.settings import DEFAULT_MINUTES, SelfPlayRun, TrainSettings
from sparring.errors import GameError, InputError, SparringWarning
from sparring.formats.paths import user_path
from sparring.formats.settings import dotted_keys, flattened, overlay, read_toml
from sparring.games.adapters.game import AdaptedGame
from sparring.games.adapters.large_images import for_learning
from sparring.games.adapters.loading import for_long_use
from sparring.games.checking import vet_for_training
from sparring.games.classes import ClassGame
from sparring.games.functions import FunctionGame
from sparring.games.hangs import HangError
from sparring.games.interface import Game
from sparring.games.loading import GameSource, make_game
from sparring.games.outside.arguments import names_outside_game
from sparring.games.stored_environments import as_stored, with_stored_screen
from sparring.games.survey import Survey, survey_game
from sparring.games.workers.hosting import hosted
from sparring.nets.settings import Device
from sparring.store.copies import game_to_resume
from sparring.store.datasets import read_manifest
from sparring.store.runs import CHECKPOINT_DIRECTORY, SETTINGS_FILE, read_run
from sparring.training.setup.algorithms import choose_algorithm, reference_of, require_suited, validated
from sparring.training.setup.league_presets import league_defaults
from sparring.training.setup.paths import pinned, rebased
from sparring.training.setup.plan import Plan, make_plan
from sparring.training.setup.rehearsal import rehearsing_game
from sparring.training.setup.resuming import (
    LEAGUE_CHOICES,
    as_suits_file,
    changes_preset,
    following_preset,
    kept_league,
    read_given,
    require_trusted_settings,
    stored_algorithm,
    stored_game,
)

Subject = GameSource
BUDGET = ("minutes", "steps")
# These cannot change when a run resumes. Nor can the algorithm, or its own `fixed_settings`.
FIXED_FOR_LIFE = ("seed", "preset", "network")
TRIAL_ATTEMPTS = 5
LONG_MINUTES, LONG_STEPS = 0.5, 1_000_000
_DECIDE_DEFAULTS = ("game", "algo", "preset", *BUDGET, "cores", "network.kind", "learn.teacher")
_LEAGUE_KEYS = ("preset", "roles", *LEAGUE_CHOICES)


def new_run(subject: Subject | None, changes: Mapping[str, Any], device: Device | None = None) -> Plan:
    """Plan a new run of a game or a settings file. `changes` are settings by dotted key."""
    named, given, where = _given(subject, changes)
    source, keys = given.get("start_from"), frozenset(flattened(given))
    if named is None and (datasets := given.get("datasets")) and not source:
        first = user_path(str(datasets[0] if isinstance(datasets, list) else datasets))
        named = None if holds_positions(first) else read_manifest(first).game.reference
    if named is None and not isinstance(source, str):
        raise InputError(f"{where}: no game is named. `sparring games` lists the built-in ones")
    game = make_game(named or game_of_saved(str(source)))
    if isinstance(source, str) and is_pretrained(source) and game.name in pretrained_games():
        source = given["start_from"] = str(find_saved(source, game.name)[0])
    game = game if isinstance(named, Game) else _with_screen(game, flattened(given))
    inherited = _inherited(source, given) if isinstance(source, str) else {}
    trained_by = inherited.pop("algo", None)
    algorithm, reason = choose_algorithm(game, given, trained_by, where)
    if "self_play.frame_skip" not in dotted_keys(algorithm.settings) or not game.spec.real_time:
        inherited.pop("self_play", None)
    if not any(key in given for key in BUDGET):
        given["minutes"] = DEFAULT_MINUTES
    wanted = overlay(inherited, given | {"game": game.reference, "algo": reference_of(algorithm)})
    asked = validated(algorithm, wanted, where)
    game = _prepared(game, algorithm, asked)
    survey = _try_out(game, asked)
    after_imitation = trained_by in ALGORITHMS and not find_algorithm(trained_by).plays_games
    settings, layers = _with_defaults(algorithm, game, survey, wanted, where, after_imitation, device)
    if inherited:
        layers.append(Layer("the starting agent has it", flattened(inherited)))
    plan = make_plan(algorithm, game, pinned(settings), survey, device=device)
    return replace(plan, reason=reason, defaults=layers, given=keys)


def resumed_run(
    run: Path, subject: Subject | None, changes: Mapping[str, Any], device: Device | None = None
) -> Plan:
    """Plan with the run's own settings, and what is given now laid over them. Its old budget is left out."""
    info, path = read_run(run), run / SETTINGS_FILE
    stored = read_toml(path)
    named, given, where = _given(subject, changes)
    if named is None:
        named = stored_game(run, info, str(stored.get("game")))
    elif isinstance(named, str | os.PathLike):
        named = game_to_resume(os.fspath(named), run)
    game = as_stored(make_game(named), info.game, info.spaces)
    if not info.game.matches(game):
        raise InputError(f"{run} is a run of {info.game.differences(game)}")
    if info.spaces != game.spec.spaces():
        raise InputError(f"{game.name} now has other observations or moves than {run} was trained on")
    algorithm = stored_algorithm(run, str(stored.get("algo")), given.pop("algo", None))
    stored = as_suits_file(run, algorithm, stored) if algorithm.files else stored
    before = validated(algorithm, stored, str(path))
    source = given.pop("start_from", None)
    if source and _place(str(source)) != _place(before.start_from or ""):
        raise InputError(f"{run} has begun, so it cannot start from {source}. Choose another --out")

    kept = {key: value for key, value in stored.items() if key not in (*BUDGET, "start_from")}
    asked = given["league"] if isinstance(given.get("league"), Mapping) else {}
    if "league" in kept:
        kept["league"] = kept_league(run, kept["league"], asked)
    file = before.network.file
    if file and not Path(file).exists() and "network.file" not in flattened(given):
        kept = overlay(kept, {"network.file": run_network_file(run, before.network)})
    identity = {"game": game.reference, "algo": reference_of(algorithm)}
    settings = pinned(validated(algorithm, overlay(kept, given) | identity, where))
    require_trusted_settings(run, settings, flattened(given))
    fixed = (*FIXED_FOR_LIFE, *algorithm.fixed_settings)
    for key in fixed:
        if _value(settings, key) != (old := _value(before, key)):
            raise InputError(f"'{key}' cannot change when a run resumes. {run} has {old}. Use --from")
    algorithm.check_resume(before, settings)
    require_suited(algorithm, game)

    game = _prepared(game, algorithm, settings)
    survey, keys = _try_out(game, settings, True), frozenset(read_given(run) | flattened(given).keys())
    if "league" in stored and (changes_preset(stored["league"], asked) or "opponents" in asked):
        settings = following_league(algorithm, game, survey, stored, settings, keys, where)
    settings = settings.model_copy(update={"start_from": before.start_from})  # It may be gone by now.
    has_weights = any((run / CHECKPOINT_DIRECTORY).glob("step-*"))
    return replace(make_plan(algorithm, game, settings, survey, not has_weights, device), given=keys)


def following_league(
    algorithm: Algorithm[Any],
    game: Game,
    survey: Survey,
    stored: Mapping[str, Any],
    settings: TrainSettings,
    given: Collection[str],
    where: str,
) -> TrainSettings:
    """Bring along the defaults that depend on the league, in which `settings` differ from the `stored` ones.

    A bot as an opponent, for one, needs far fewer games at once.
    """
    defaults_of = partial(_league_defaults, algorithm, game, survey, stored, where)
    following = following_preset(validated(algorithm, stored, where), settings, given, defaults_of)
    spared = (*FIXED_FOR_LIFE, *algorithm.fixed_settings, "algo", *(f"league.{key}" for key in _LEAGUE_KEYS))
    changed = {key: value for key, value in following.items() if not key.startswith(spared)}
    return validated(algorithm, overlay(settings.model_dump(exclude_unset=True), changed), where)


def _with_defaults(
    algorithm: Algorithm[Any],
    game: Game,
    survey: Survey,
    wanted: Mapping[str, Any],
    where: str,
    after_imitation: bool = False,
    device: Device | None = None,
) -> tuple[TrainSettings, list[Layer]]:
    asked = validated(algorithm, wanted, where)
    given = {key: value for key, value in flattened(wanted).items() if value not in (None, "")}
    situation = Situation(game, survey, asked, given, after_imitation, device)
    defaults = Defaults(asked.preset)
    algorithm.defaults(situation, defaults)
    league_defaults(situation.league, defaults)
    return validated(algorithm, overlay(defaults.merged(where), wanted), where), defaults.layers


def _league_defaults(
    algorithm: Algorithm[Any],
    game: Game,
    survey: Survey,
    stored: Mapping[str, Any],
    where: str,
    settings: TrainSettings,
) -> TrainSettings:
    """Give what the stored run would have got by default, had it begun with the league of these settings."""
    assert isinstance(settings, SelfPlayRun)
    wanted = {key: value for key, value in flattened(stored).items() if key in _DECIDE_DEFAULTS}
    league = settings.league.model_dump(include=set(_LEAGUE_KEYS))
    # A default share of 0 for past weights would leave some opponents with no games.
    needs_past = settings.league.opponents and settings.league.preset == "self"
    if needs_past or not algorithm.settings.model_fields["league"].default.past_share:
        league["past_share"] = settings.league.past_share
    return _with_defaults(algorithm, game, survey, overlay({"league": league}, wanted), where)[0]


def _place(agent: str) -> Path:
    """Give a saved agent's directory, or its run's."""
    return user_path(agent.rpartition("@")[0] or agent).resolve()


def _value(settings: TrainSettings, dotted: str) -> Any:
    value: Any = settings.model_dump()
    for key in dotted.split("."):
        value = (value or {}).get(key)
    # A network's file may move.
    return value | {"file": value["file"] and Path(value["file"]).name} if dotted == "network" else value


def _given(subject: Subject | None, changes: Mapping[str, Any]) -> tuple[Subject | None, dict[str, Any], str]:
    """Give the named game, the given settings, and what to call their source in a message."""
    is_file = isinstance(subject, str | os.PathLike) and str(subject).lower().endswith(".toml")
    if not is_file or names_outside_game(str(subject)):
        given = overlay({}, changes)
        if subject and "game" in given:
            raise InputError("the game is named twice: as an argument, and as a setting")
        return subject or given.get("game"), given, "settings"
    path = user_path(str(subject))
    in_file = overlay({}, read_toml(path))
    if not isinstance(in_file.get("game", ""), str):
        raise InputError(f"{path}: 'game' is text, such as \"mnk:m=5,n=5,k=4\"")
    if any(key in changes for key in BUDGET):
        in_file = {key: value for key, value in in_file.items() if key not in BUDGET}
    given = overlay(rebased(in_file, path.parent), changes)
    return given.get("game"), given, str(path)


def _with_screen(game: Game, given: Mapping[str, Any]) -> Game:
    """Choose the frame options where none are given. Whoever else takes part must see what it is used to."""
    if not isinstance(game, AdaptedGame):
        return game
    if isinstance(model := given.get("start_from") or given.get("learn.teacher"), str):
        return with_stored_screen(game, read_card(find_saved(split_agent(model)[0])[0]).game)
    has_others = given.get("league.opponents") not in (None, [], "random", ["random"])
    return game if has_others or given.get("datasets") or given.get("gail.datasets") else for_learning(game)


def _inherited(source: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Give the algorithm, the network and the frame skip of the agent that a run starts from."""
    directory, run = find_saved(source)
    card = read_card(directory)
    is_named = "network.file" in flattened(given)
    # Whether means are squashed is the new algorithm's choice, unless the agent's weights depend on it.
    network = card.network.model_dump(exclude=set() if card.network.squash else {"squash"}) | {
        "file": run_network_file(run, card.network) if run and not is_named else None
    }
    if card.network.file and not overlay({"network": network}, given)["network"].get("file"):
        raise InputError(f"{source} needs the code of its network: --set network.file={card.network.file}")
    pace = {"self_play": {"frame_skip": card.policy.frame_skip}} if card.policy else {}
    return {"algo": card.algo, "network": network} | pace


def _prepared(game: Game, algorithm: Algorithm[Any], settings: TrainSettings) -> Game:
    """Preparing pays in a long run that spends its time on steps, and not on search or on a dataset."""
    is_long = (settings.minutes or math.inf) >= LONG_MINUTES and (settings.steps or math.inf) >= LONG_STEPS
    return for_long_use(game) if is_long and algorithm.plays_games and not algorithm.searches else game


def _try_out(game: Game, settings: TrainSettings, resuming: bool = False) -> Survey:
    """A game that fails only now and then can still be learned, so it gets a few tries."""
    with rehearsing_game(game, settings), hosted(game, settings.workers, settings.hang_seconds) as played:
        if game.sources and isinstance(game, FunctionGame | ClassGame):
            vet_for_training(played, resuming)
        for attempt in range(1, TRIAL_ATTEMPTS):
            try:
                return survey_game(played, attempt - 1)
            except GameError as error:
                if isinstance(error, HangError):
                    raise
                warnings.warn(f"a trial of the game failed. {error}", SparringWarning, stacklevel=1)
        try:
            return survey_game(played, TRIAL_ATTEMPTS)
        except GameError as error:
            raise InputError(f"the game fails in random play, so training does not start. {error}") from None
