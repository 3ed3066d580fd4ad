"""Serve one of our own agents as a bot that speaks the line protocol."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sparring.agents.bots.described import DescribedGame
from sparring.agents.bots.host import take_streams
from sparring.agents.bots.protocol import VERSION, has_records
from sparring.agents.interface import NO_MOVE, Agent, Turn
from sparring.agents.loading import find_saved, is_onnx, is_saved, load_agent, split_agent
from sparring.agents.scoresheet import centipawns, share_of_clock
from sparring.agents.seated import Seated
from sparring.errors import InputError, SparringError
from sparring.formats.paths import user_path
from sparring.games.interface import Game
from sparring.games.loading import BUILT_IN, make_game
from sparring.games.shown import ShownBatch
from sparring.games.spec import Role

_ONLY = np.zeros(1, np.int64)


def serve_lines(agent: str, game: str | None, isolate: bool | None = None) -> None:
    """Answer on standard output until standard input ends. The agent loads on the start-up clock."""
    requests, replies = take_streams()
    player = None
    reply: dict[str, Any]
    for line in filter(bytes.strip, requests):
        try:
            message = json.loads(line)
            kind = message["type"]
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{line[:60]!r} is not a message of the line protocol") from None
        try:
            if kind == "hello":
                # The host may play a game on each core.
                move_seconds = message.get("move_seconds")
                player = _Player(_load(agent, game, message, isolate).within(move_seconds, 1), move_seconds)
                reply = {"ready": True, "protocol": VERSION, "record": player.searches}
                reply["arrays"] = not player.searches
            elif player and kind == "act":
                reply = player.act(message)
            else:
                if player and kind == "start":
                    player.begin_game(message["seed"])
                continue
        except SparringError as error:
            reply = {"error": str(error)}
        replies.write(json.dumps({"id": message["id"], **reply}).encode() + b"\n")
        replies.flush()
    if player:
        player.close()


class _Player:
    def __init__(self, agent: Agent, move_seconds: float | None) -> None:
        self._agent, self._move_seconds, self._nodes = agent, move_seconds, None
        self._spec, self._batch = agent.game.spec, agent.game.batch(1)
        self.searches = not isinstance(self._batch, ShownBatch)
        self._seated, self._seed = Seated(agent), 0
        self._warm_up()

    def _warm_up(self) -> None:
        """Play one move, so that loading or compiling code does not run on a move's clock."""
        if not isinstance(self._batch, ShownBatch):
            self._batch.reset(_ONLY, _ONLY.astype(np.uint64))
            self._seated.decide(
                Turn(self._batch, _ONLY, self._batch.active[0].argmax(keepdims=True), _ONLY - 1)
            )
        elif not self._seated.is_program:
            blank = {"observation": {}, "mask": [True] * self._spec.mask_width, "step": 0, "last_move": None}
            for seat in {seat.role: number for number, seat in enumerate(self._spec.seats)}.values():
                self.act({**blank, "seat": seat})

    def begin_game(self, seed: int) -> None:
        self._seed = seed
        self._seated.begin_game()

    def act(self, message: Mapping[str, Any]) -> dict[str, Any]:
        batch, seat, last = self._batch, message["seat"], message["last_move"]
        if isinstance(batch, ShownBatch):
            spaces = self._spec.observations
            seen = {
                name: np.array([values], spaces[name].dtype)
                for name, values in message["observation"].items()
            }
            batch.show(seen, np.array([message["mask"]], np.bool_), message.get("state"))
        elif len(record := bytes.fromhex(message.get("record", ""))) == batch.states.itemsize:
            batch.states[:] = np.frombuffer(record, batch.states.dtype)
        else:
            raise InputError(f"the host's {batch.game.name} is not the one that this bot has")
        batch.seeds[0], batch.steps[0] = self._seed, message["step"]
        last_move = NO_MOVE if last is None else self._spec.move_names().index(last)
        self._keep_to(message)
        action, forfeit = self._seated.decide(Turn(batch, _ONLY, np.array([seat]), np.array([last_move])))
        score = {} if (value := self._seated.value) is None else {"score": centipawns(value)}
        return {"error": forfeit} if forfeit else {"move": _named(action, self._spec.role_of(seat))} | score

    def _keep_to(self, message: Mapping[str, Any]) -> None:
        if self._agent.searches and (nodes := message.get("nodes")) and nodes != self._nodes:
            self._seated, self._nodes = Seated(self._agent.with_sims(nodes)), nodes
        if clock := message.get("clock"):
            share = share_of_clock(
                clock["left"][message["seat"]], clock["increment"], clock["moves_to_go"] or 0
            )
            self._seated.set_clock(min(share, self._move_seconds or share))

    def close(self) -> None:
        self._seated.close()


def _named(action: list[float], role: Role) -> dict[str, Any]:
    parts = {name: action[columns] for name, columns in role.action_columns.items()}
    return {
        name: role.heads[name].names[int(values[0])] if name in role.mask_columns else values
        for name, values in parts.items()
    }


def needs_state(argument: str) -> bool:
    """Tell whether the agent needs the whole state, and cannot play from observations at all."""
    return split_agent(argument)[0].lower() in ("scripted", "mcts")


def _load(argument: str, game: str | None, hello: Mapping[str, Any], isolate: bool | None) -> Agent:
    """Load the agent. Only one that searches or is scripted gets the rules, which can be slow to compile."""
    place, options = split_agent(argument)
    card = _card(place, hello["game"])
    searches = card and (card.searches or options.get("sims", "0") != "0")
    needs_rules = searches or needs_state(argument)
    if needs_rules and (rules := _rules(game, hello)):
        return load_agent(argument, rules)
    described = DescribedGame(hello, card.game.version if card else 1)
    if needs_rules and not card:
        raise InputError(f"'{place}' needs the whole state, which a bot is not given in {described.name}")
    if card and card.searches:
        print(f"A bot cannot search in {described.name}, so the network plays alone", file=sys.stderr)
        return _network_alone(argument, described)
    return load_agent(argument, described, isolate=isolate)


def _card(place: str, game_name: str) -> Any:
    if is_saved(place):
        from sparring.agents.saved import read_card  # Torch is slow to import.

        return read_card(find_saved(place.removesuffix("@nash"), game_name)[0])
    if is_onnx(place):
        from sparring.agents.onnx.exported import card_of
        from sparring.agents.onnx.model import CARD_KEY, OnnxModel

        model = OnnxModel(user_path(place))
        return card_of(Path(place), model) if CARD_KEY in model.metadata else None
    return None


def _rules(game: str | None, hello: Mapping[str, Any]) -> Game | None:
    """Return the game, if it can be loaded here and the host will send its states."""
    if game is None and hello["game"] not in BUILT_IN:
        return None
    rules = make_game(game) if game else make_game(hello["game"], **hello["options"])
    if rules.spec.spaces() != {key: hello[key] for key in ("seats", "roles")}:
        raise InputError(f"the host's {hello['game']} is not {rules.label}")
    return rules if has_records(rules) else None


def _network_alone(argument: str, game: Game) -> Agent:
    from sparring.agents.loading import open_saved
    from sparring.agents.onnx.exported import card_of, onnx_engines
    from sparring.agents.onnx.model import OnnxModel
    from sparring.agents.policy import PolicyAgent
    from sparring.agents.saved import engines_of

    place = split_agent(argument)[0]
    if is_onnx(place):
        model = OnnxModel(path := user_path(place))
        engines: Any = onnx_engines(path, model, card_of(path, model), game)
    else:
        engines = engines_of(open_saved(argument, game))
    return PolicyAgent(argument, game, engines, temperature=0)
