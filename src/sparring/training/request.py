"""From what a user asks for to the plan of a run. Nothing here writes to the run."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sparring.agents.bots.description import is_bot
from sparring.agents.loading import find_saved, game_of_saved
from sparring.agents.saved import read_card, run_network_file
from sparring.errors import GameError, InputError, SparringWarning, unknown
from sparring.formats.paths import user_path
from sparring.formats.settings import dotted_keys, overlay, read_toml, validate
from sparring.games.checking import check_game
from sparring.games.classes import ClassGame
from sparring.games.functions import FunctionGame
from sparring.games.interface import Game
from sparring.games.loading import game_file, make_game
from sparring.games.outside.arguments import names_outside_game
from sparring.games.survey import Survey, survey_game
from sparring.league.settings import LeagueSettings
from sparring.learn.alphazero import why_unsuited
from sparring.learn.sources import holds_positions
from sparring.nets.settings import Device
from sparring.store.datasets import read_manifest
from sparring.store.runs import CHECKPOINT_DIRECTORY, RULE_DIRECTORY, SETTINGS_FILE, read_run
from sparring.training.crew import MOST_FAILURES_IN_A_ROW, hosted
from sparring.training.defaults import policy_defaults, search_defaults
from sparring.training.imitation_defaults import after_imitation, imitation_defaults
from sparring.training.league_defaults import with_league
from sparring.training.paths import pinned, rebased
from sparring.training.plan import Plan, make_plan
from sparring.training.settings import (
    DEFAULT_MINUTES,
    RUNS,
    SEARCH_LEAGUE,
    SELF_PLAY_SEARCH,
    LeagueRun,
    RunSettings,
    TrainSettings,
)

Subject = str | os.PathLike[str] | Game
BUDGET = ("minutes", "steps")
_PRESET_CHOICES = ("preset", "opponents", "roles", "shares", "mutate")
FIXED_FOR_LIFE = (
    *("algo", "seed", "network"),
    *("learn.critic", "learn.optimiser", "learn.reply_head", "learn.moves_left_head"),
)


def new_run(subject: Subject | None, changes: Mapping[str, Any], device: Device | None = None) -> Plan:
    named, given, where = _given(subject, changes)
    source = given.get("start_from")
    if named is None and (datasets := given.get("datasets")) and not source:
        first = user_path(str(datasets[0] if isinstance(datasets, list) else datasets))
        named = None if holds_positions(first) else read_manifest(first).game.reference
    if named is None and not isinstance(source, str):
        raise InputError(f"{where}: no game is named. `sparring games` lists the built-in ones")
    game = make_game(named or game_of_saved(str(source)))
    inherited = _inherited(source, given) if isinstance(source, str) else {}
    trained_by = inherited.pop("algo", None)
    algo, reason = _choose_algorithm(game, given, trained_by, where)
    if algo in ("alphazero", "imitation") or not game.spec.real_time:
        inherited.pop("self_play", None)
    if not any(key in given for key in BUDGET):
        given["minutes"] = DEFAULT_MINUTES
    given |= {"game": game.reference, "algo": algo}
    survey = _try_out(game, _validated(overlay(inherited, given), where))
    wanted = overlay(inherited, given)
    if algo == "alphazero":
        defaults = with_league(search_defaults(game, survey.length, wanted), _league(wanted, where), algo)
    elif algo == "imitation":
        dataset = _validated(wanted, where).model_dump()["datasets"][0]
        defaults = imitation_defaults(game, survey, wanted, dataset)
    else:
        league = _league(wanted, where)
        defaults = policy_defaults(game, survey, wanted, any(map(is_bot, league.opponents)))
        defaults = with_league(defaults, league, algo)
        defaults = after_imitation(defaults) if trained_by == "imitation" else defaults
    settings = pinned(_validated(overlay(defaults, wanted), where))
    return make_plan(game, settings, survey, reason, device=device)


def resumed_run(
    run: Path, subject: Subject | None, changes: Mapping[str, Any], device: Device | None = None
) -> Plan:
    """The run's own settings, with what is given now laid over them. Its old budget is not among them."""
    info, path = read_run(run), run / SETTINGS_FILE
    stored = read_toml(path)
    named, given, where = _given(subject, changes)
    if named is None:
        named = str(stored.get("game"))
        if (file := game_file(named)) and not file.exists():
            named = info.own_game(run)
    game = make_game(named)
    if not info.game.matches(game):
        raise InputError(f"{run} is a run of {info.game.differences(game)}")
    if info.spaces != game.spec.spaces():
        raise InputError(f"{game.name} now has other observations or moves than {run} was trained on")
    before = _validated(stored, str(path))
    if str(given.pop("algo", before.algo)).lower() != before.algo:
        raise InputError(f"'algo' cannot change when a run resumes. {run} has {before.algo}. Use --from")
    source = given.pop("start_from", None)
    if source and _place(str(source)) != _place(before.start_from or ""):
        raise InputError(f"{run} has begun, so it cannot start from {source}. Choose another --out")
    kept = {key: value for key, value in stored.items() if key not in (*BUDGET, "start_from")}
    if "league" in kept:
        asked = given.get("league")
        kept["league"] = _kept_league(run, kept["league"], asked if isinstance(asked, Mapping) else {})
    if before.network.file and not Path(before.network.file).exists():
        kept = overlay(kept, {"network.file": run_network_file(run, before.network)})
    settings = pinned(_validated(overlay(kept, given) | {"game": game.reference}, where))
    settings = settings.model_copy(update={"start_from": before.start_from})  # It may be gone by now.
    for key in FIXED_FOR_LIFE:
        if _fixed(settings, key) != _fixed(before, key):
            raise InputError(
                f"'{key}' cannot change when a run resumes. {run} has {_fixed(before, key)}. Use --from"
            )
    if bool(_fixed(settings, "gail.datasets")) != bool(_fixed(before, "gail.datasets")):
        raise InputError(f"GAIL cannot be added or taken away when {run} resumes. Use --from")
    _choose_algorithm(game, {"algo": settings.algo}, None, where)
    has_weights = any((run / CHECKPOINT_DIRECTORY).glob("step-*"))
    return make_plan(game, settings, _try_out(game, settings), fresh=not has_weights, device=device)


def _place(agent: str) -> Path:
    """A saved agent's directory, or its run's."""
    return user_path(agent.rpartition("@")[0] or agent).resolve()


def _fixed(settings: RunSettings, dotted: str) -> Any:
    value: Any = settings.model_dump()
    for key in dotted.split("."):
        value = (value or {}).get(key)
    # A network's file may move.
    return value | {"file": value["file"] and Path(value["file"]).name} if dotted == "network" else value


def _given(subject: Subject | None, changes: Mapping[str, Any]) -> tuple[Subject | None, dict[str, Any], str]:
    """The game named, the settings given, and what to call their source in a message."""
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


def _inherited(source: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The algorithm, the network and the frame skip of the agent that a run starts from."""
    directory, run = find_saved(source)
    card = read_card(directory)
    network = card.network.model_dump() | {"file": run and run_network_file(run, card.network)}
    if card.network.file and not overlay({"network": network}, given)["network"].get("file"):
        raise InputError(f"{source} needs the code of its network: --set network.file={card.network.file}")
    pace = {"self_play": {"frame_skip": card.policy.frame_skip}} if card.policy else {}
    return {"algo": card.algo, "network": network} | pace


def _choose_algorithm(
    game: Game, given: Mapping[str, Any], inherited: str | None, where: str
) -> tuple[str, str]:
    """The algorithm, and why if the user did not name it."""
    unsuited = why_unsuited(game)
    if "algo" in given:
        if (algo := str(given["algo"]).lower()) not in RUNS:
            raise unknown("algorithm", algo, RUNS, where)
        if algo == "alphazero" and unsuited:
            raise InputError(
                f"alphazero does not suit {game.label}: {unsuited}. It suits games such as connect4. "
                "ppo and vtrace suit this one"
            )
        if algo != "imitation" and "datasets" in given:
            raise InputError(f"--dataset is for imitation, not {algo}. ppo and vtrace take one as --gail")
        return algo, ""
    if "datasets" in given:
        return "imitation", "a dataset is given"
    if inherited == "imitation":
        return "ppo", "the agent that it starts from has only imitated"
    if inherited and inherited != "alphazero":
        return inherited, "the agent that it starts from was trained so"
    if unsuited:
        return "ppo", f"alphazero does not suit this game: {unsuited}"
    if "gail" in given:
        return "ppo", "alphazero takes no GAIL"
    league = _league({"game": game.reference, "algo": "ppo", "league": given.get("league", {})}, where)
    if league.preset == "fixed":
        return "ppo", "search expects the best replies, and so would not learn the opponents' habits"
    if "survivor" in league.learners:
        return "ppo", "alphazero has no survivor"
    return "alphazero", "two teams take turns, and hide nothing"


def _league(values: Mapping[str, Any], where: str) -> LeagueSettings:
    settings = _validated(values, where)
    assert isinstance(settings, LeagueRun)
    return settings.league


def _kept_league(run: Path, stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Another preset starts from none of the old one's choices, and opponents make `self` into `fixed`."""
    kept, preset = dict(stored), str(stored.get("preset"))
    if Path(str(given.get("preset", preset))).name.lower() != Path(preset).name.lower():
        return {key: value for key, value in kept.items() if key not in _PRESET_CHOICES}
    if preset == "self" and "opponents" in given:
        del kept["preset"]
    elif preset.lower().endswith(".py") and not Path(preset).exists():
        kept["preset"] = str(run / RULE_DIRECTORY / Path(preset).name)
    return {key: value for key, value in kept.items() if key != "shares" or key not in given}


def _validated(values: Mapping[str, Any], where: str) -> RunSettings:
    algo = str(values.get("algo"))
    model = RUNS.get(algo, RUNS["alphazero"])
    own = set(dotted_keys(model))
    for group, keys in values.items():
        for dotted in (f"{group}.{key}" for key in (keys if isinstance(keys, Mapping) else ())):
            if dotted not in own and (takers := [name for name in RUNS if dotted in dotted_keys(RUNS[name])]):
                raise InputError(f"{where}: '{dotted}' is a setting of {' and '.join(takers)}, not of {algo}")
    own_defaults = {"search": SELF_PLAY_SEARCH, "league": SEARCH_LEAGUE} if algo == "alphazero" else {}
    return validate(model, overlay(own_defaults, values), where)


def _try_out(game: Game, settings: TrainSettings) -> Survey:
    """A game that fails only now and then can still be learned, so it gets a few tries."""
    with hosted(game, settings.workers, settings.hang_seconds) as played:
        is_ours_to_check = game.sources and isinstance(game, FunctionGame | ClassGame)
        if is_ours_to_check and (problems := check_game(played)):
            raise InputError(f"{game.sources[0].name} fails `sparring check`: {problems[0]}")
        for attempt in range(1, MOST_FAILURES_IN_A_ROW):
            try:
                return survey_game(played, attempt - 1)
            except GameError as error:
                warnings.warn(f"a trial of the game failed. {error}", SparringWarning, stacklevel=1)
        try:
            return survey_game(played, MOST_FAILURES_IN_A_ROW)
        except GameError as error:
            raise InputError(f"the game fails in random play, so training does not start. {error}") from None
