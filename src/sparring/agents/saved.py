"""A saved agent: a directory with `agent.json` and `weights.safetensors`, which needs nothing else."""

import hashlib
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer
from safetensors import SafetensorError

from sparring import __version__
from sparring.agents.interface import Agent
from sparring.agents.policy import PolicyAgent, scoring_columns, valued_columns
from sparring.errors import InputError, SparringWarning
from sparring.formats.settings import Settings, validate
from sparring.formats.versioned import read_versioned
from sparring.games.identity import GameIdentity
from sparring.games.interface import Game
from sparring.games.spec import OUTCOME_TERM
from sparring.games.stored_environments import action_converter, spaces_fit
from sparring.nets.inference import Inference, inference_on
from sparring.nets.network import MAX_WEIGHTS, Networks, build_networks, named_weights, outcomes_of
from sparring.nets.settings import Device, NetworkSettings, Precision
from sparring.search.settings import SearchSettings, changed_search
from sparring.store.files import draft_directory
from sparring.store.runs import CARD_FILE, NETWORK_DIRECTORY, WEIGHTS_FILE
from sparring.store.trust import require_trust

AGENT_FORMAT = 4
# Format 1 knows only these algorithms, and its readers tell by the name whether an agent searches.
_FORMAT_1_SEARCHES = {"alphazero": True, "ppo": False, "vtrace": False, "imitation": False}
_FORMAT_1_KINDS = ("mlp", "residual", "conv", "entity", "pixels")
# Each later format added these settings. An earlier one can hold a card in which they are off.
_ADDED_SETTINGS = {
    4: (("search", "seconds"), ("search", "cores"), ("search", "return_scale")),
    3: (("network", "cell_moves"), ("search", "margin_weight")),
    2: (("network", "squash"), ("search", "dirichlet_alpha")),
}


class PolicySettings(Settings):
    """How an agent that does not search acts."""

    temperature: float = Field(1, ge=0, le=100)
    frame_skip: int = Field(1, ge=1, le=1000)


class _Arithmetic(Settings):
    precision: Precision | None


class AgentCard(Settings):
    """The contents of `agent.json`. A search network has `search`, and any other has `policy`."""

    format: int = AGENT_FORMAT
    """A card is written in the oldest format that can hold it, whatever this says."""
    sparring: str = __version__
    algo: str = Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,100}$")
    """The name of the algorithm that trained the agent. It does not affect how the agent plays."""
    game: GameIdentity
    spaces: dict[str, Any]
    rewards: list[str]
    network: NetworkSettings
    """Its `file` is only a name. A card may come from a stranger, so that file is never opened."""
    discount: float = Field(gt=0, le=1)
    search: SearchSettings | None = None
    policy: PolicySettings | None = None
    lineage: dict[str, Any] = Field(default_factory=dict)
    weights_sha256: str = ""

    @property
    def searches(self) -> bool:
        """Whether the network is a search network: all roles share it, and its values are outcomes."""
        return self.search is not None

    @property
    def value_columns(self) -> int:
        if not self.searches:
            return len(self.rewards)
        return outcomes_of(len({seat["team"] for seat in self.spaces.get("seats", ())}))

    @model_serializer(mode="wrap")
    def _in_oldest_format(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Write the oldest format that loses nothing, so that older versions can open the agent."""
        values = serialize(self)
        is_known = _FORMAT_1_SEARCHES.get(self.algo) == self.searches and self.network.kind in _FORMAT_1_KINDS
        version = AGENT_FORMAT
        while version > (4 if self.searches and self.value_columns > 1 else 1 if is_known else 2):
            added = [(values[group], name) for group, name in _ADDED_SETTINGS[version] if values[group]]
            if any(settings[name] for settings, name in added):
                break
            for settings, name in added:
                del settings[name]
            version -= 1
        return values | {"format": version}


class Saved(NamedTuple):
    card: AgentCard
    game: Game
    networks: Networks


def save_agent(directory: Path, card: AgentCard, networks: Networks) -> None:
    """Write a saved agent. It leaves out the auxiliary heads, which serve only training."""
    columns = card.value_columns
    tensors = {
        name: (weight[:columns] if _head_of(name) == "value_head" else weight).cpu().contiguous().clone()
        for name, weight in named_weights(networks).items()
        if _head_of(name) != "cell_target_head"
    }
    weights = safetensors.torch.save(tensors)
    card = card.model_copy(update={"weights_sha256": hashlib.sha256(weights).hexdigest()})
    with draft_directory(directory) as draft:
        (draft / WEIGHTS_FILE).write_bytes(weights)
        (draft / CARD_FILE).write_text(card.model_dump_json(indent=2), encoding="utf-8")


def _head_of(name: str) -> str | None:
    return None if ".body." in name else name.split(".")[-2]


def read_card(directory: Path) -> AgentCard:
    return read_versioned(directory / CARD_FILE, AgentCard, AGENT_FORMAT)


def read_weights(directory: Path, card: AgentCard) -> dict[str, torch.Tensor]:
    path = directory / WEIGHTS_FILE
    try:
        if path.stat().st_size > 5 * MAX_WEIGHTS:
            raise InputError(f"{path}: larger than the limit of {MAX_WEIGHTS:,} weights")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if hashlib.sha256(data).hexdigest() != card.weights_sha256:
        raise InputError(f"{path}: truncated or damaged: its checksum is not the one in {CARD_FILE}")
    try:
        return safetensors.torch.load(data)
    except SafetensorError:
        raise InputError(f"{path}: not a safetensors file") from None


def run_network_file(run: Path, network: NetworkSettings) -> str | None:
    """Return the path of a run's copy of a user's network, if it has one. Refuse an untrusted run."""
    if network.file:
        require_trust(run, NETWORK_DIRECTORY, "name the network yourself, as in RUN:network=FILE.py")
    return network.file and str(run / NETWORK_DIRECTORY / Path(network.file).name)


def require_fit(card: AgentCard, name: str, game: Game) -> None:
    fits = spaces_fit(card.spaces, game)
    if not card.game.matches(game):
        difference = f"{name} was made for {card.game.differences(game)}"
        if not (fits and card.game.is_named_as(game)):
            raise InputError(difference)
        warnings.warn(f"{difference}. It can play, but perhaps less well", SparringWarning, stacklevel=1)
    if not fits:
        raise InputError(f"{name} was made for other observations or moves than {game.label} now has")
    if card.game.version != game.spec.version:
        message = (
            f"{name} learned version {card.game.version} of {game.name}, which is now at {game.spec.version}"
        )
        warnings.warn(message, SparringWarning, stacklevel=1)


def read_saved(
    directory: Path, name: str, game: Game, run: Path | None = None, network_file: str | None = None
) -> Saved:
    """Load a saved agent. A user's network comes from `network_file`, or else from the user's `run`."""
    card = read_card(directory)
    require_fit(card, name, game)
    if network_file and not card.network.file:
        raise InputError(f"{name} has a built-in network, so it takes no 'network'")
    file = network_file or (run and run_network_file(run, card.network))
    if card.network.file and not file:
        raise InputError(
            f"{name} needs the code of its network. Give it as {name}:network={card.network.file}"
        )
    spec = replace(game.spec, rewards=card.rewards, shaping=())
    networks = build_networks(spec, card.network.model_copy(update={"file": file}), card.searches)
    stored, built = read_weights(directory, card), named_weights(networks)
    if {key: value.shape for key, value in stored.items()} != {
        key: value.shape for key, value in built.items()
    }:
        source = file or CARD_FILE
        raise InputError(f"{directory / WEIGHTS_FILE}: these are not the weights of the network in {source}")
    for key, weight in built.items():
        weight.copy_(stored[key])
    return Saved(card, game, networks)


def as_agent(saved: Saved, name: str, changes: Mapping[str, Any], device: Device = "auto") -> Agent:
    """Make a playing agent. `changes` override its search or policy settings. `sims` lets a policy search."""
    rest = dict(changes)
    precision = validate(_Arithmetic, {"precision": rest.pop("precision", None)}, name, "option").precision
    return assemble(saved.card, saved.game, engines_of(saved, precision, device), name, rest)


def engines_of(
    saved: Saved, precision: Precision | None = None, device: Device = "auto"
) -> dict[str, Inference]:
    precision = precision or ("auto" if saved.card.searches else "fp32")
    return {role: inference_on(device, precision, network) for role, network in saved.networks.items()}


def assemble(
    card: AgentCard, game: Game, engines: Mapping[str, Any], name: str, changes: Mapping[str, Any]
) -> Agent:
    """Make an agent from a card. For each role, `engines` holds an `Inference` or a callable like one."""
    spec, engine = game.spec, engines[game.spec.seats[0].role]

    def alone(policy: PolicySettings) -> PolicyAgent:
        return PolicyAgent(
            name,
            game,
            engines,
            **policy.model_dump(),
            terms=[OUTCOME_TERM] if card.searches else card.rewards,
            weights_hash=card.weights_sha256,
            searcher=lambda sims: searcher({"sims": sims}),
            convert=action_converter(game, card.game),
        )

    # With secrets, search takes a scored game's values as they are. Otherwise they must be within ±1.
    gives_returns = spec.scored and not spec.perfect_information
    columns = (scoring_columns if gives_returns else valued_columns)(card.rewards, spec.shaping)

    def values_of_policy(features: np.ndarray) -> np.ndarray:
        outputs = engine(features)
        value = outputs[:, engine.policy_width :][:, columns].sum(axis=1)
        value = value if gives_returns else value.clip(-1, 1)
        return np.column_stack([outputs[:, : engine.policy_width], value, -value])

    def searcher(options: Mapping[str, Any]) -> Agent:
        from sparring.agents.searching import network_agent  # Search kernels are slow to import.

        if not card.search and (engine.memory_size or len(engines) > 1 or spec.teams < 2):
            raise InputError(f"{name} cannot search: that takes rivals, and one network with no memory")
        agent = network_agent(
            name,
            game,
            changed_search((card.search or SearchSettings()).model_dump(), options, name),
            engine if card.search else values_of_policy,
            card.discount,
            card.weights_sha256,
            values_every_team=card.searches or (spec.teams == 2 and spec.perfect_information),
            uses_one_core=getattr(engine, "uses_one_core", False),
        )
        agent.network_alone = alone(card.policy or PolicySettings(temperature=0))
        return agent.warmed_up()

    if card.search or "seconds" in changes or str(changes.get("sims", 0)) != "0":
        return searcher(changes)
    stored = (card.policy or PolicySettings()).model_dump()
    asked = {key: value for key, value in changes.items() if key != "sims"}
    return alone(validate(PolicySettings, stored | asked, name, "option"))
