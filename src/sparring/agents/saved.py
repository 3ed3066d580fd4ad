"""A saved agent: a directory with `agent.json` and `weights.safetensors`, which needs nothing else."""

import hashlib
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from pydantic import Field
from safetensors import SafetensorError

from sparring import __version__
from sparring.agents.searching import SearchAgent, network_agent
from sparring.errors import InputError, SparringWarning
from sparring.formats.settings import Settings, validate
from sparring.formats.versioned import read_versioned
from sparring.games.identity import GameIdentity
from sparring.games.interface import Game
from sparring.games.loading import BUILT_IN, make_game
from sparring.nets.hardware import place
from sparring.nets.inference import Inference
from sparring.nets.networks import MAX_WEIGHTS, build_network
from sparring.nets.settings import NetworkSettings
from sparring.search.settings import SearchSettings
from sparring.store.files import draft_directory
from sparring.store.runs import CARD_FILE

AGENT_FORMAT = 1
WEIGHTS_FILE = "weights.safetensors"


class AgentCard(Settings):
    format: int = AGENT_FORMAT
    sparring: str = __version__
    game: GameIdentity
    spaces: dict[str, Any]
    network: NetworkSettings
    discount: float = Field(gt=0, le=1)
    search: SearchSettings
    lineage: dict[str, Any]
    weights_sha256: str = ""


def save_agent(directory: Path, card: AgentCard, network: torch.nn.Module) -> None:
    weights = safetensors.torch.save(
        {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    )
    card = card.model_copy(update={"weights_sha256": hashlib.sha256(weights).hexdigest()})
    with draft_directory(directory) as draft:
        (draft / WEIGHTS_FILE).write_bytes(weights)
        (draft / CARD_FILE).write_text(card.model_dump_json(indent=2), encoding="utf-8")


def load_saved(directory: Path, name: str, game: Game | None, search: Mapping[str, Any]) -> SearchAgent:
    """`search` holds changes to the agent's own search settings."""
    card, game, network = read_saved(directory, name, game)
    settings = validate(SearchSettings, card.search.model_dump() | dict(search), name)
    return network_agent(
        name, game, settings, Inference(network, place()), card.discount, card.weights_sha256
    )


def read_saved(directory: Path, name: str, game: Game | None) -> tuple[AgentCard, Game, torch.nn.Module]:
    card = read_versioned(directory / CARD_FILE, AgentCard, AGENT_FORMAT)
    game = game or _built_in_game(card.game, name)
    if not card.game.matches(game):
        raise InputError(f"{name} was made for {card.game.label}, not {game.label}")
    if card.spaces != game.spec.spaces():
        raise InputError(f"{name} was made for other observations or moves than {game.label} now has")
    if card.game.version != game.spec.version:
        message = (
            f"{name} learned version {card.game.version} of {game.name}, which is now at {game.spec.version}"
        )
        warnings.warn(message, SparringWarning, stacklevel=1)
    network = build_network(game.spec, card.network)
    _load_weights(network, directory / WEIGHTS_FILE, card.weights_sha256)
    return card, game, network


def _built_in_game(identity: GameIdentity, agent: str) -> Game:
    if not identity.built_in or identity.name not in BUILT_IN:
        raise InputError(f"{agent} plays {identity.label}, which is not built in. Give its file with --game")
    return make_game(identity.name, **identity.options)


def _load_weights(network: torch.nn.Module, path: Path, sha256: str) -> None:
    try:
        if path.stat().st_size > 5 * MAX_WEIGHTS:
            raise InputError(f"{path}: larger than the limit of {MAX_WEIGHTS:,} weights")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise InputError(f"{path}: truncated or damaged: its checksum is not the one in {CARD_FILE}")
    try:
        network.load_state_dict(safetensors.torch.load(data))
    except (SafetensorError, RuntimeError):
        raise InputError(f"{path}: these are not the weights of the network in {CARD_FILE}") from None
