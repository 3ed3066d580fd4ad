"""Choose moves, from a position or from a message of sparring's protocol."""

import json
import random
import re
import sys
from typing import Any

import numpy as np

from sparring.agents.export.portable.modules import Modules
from sparring.agents.export.portable.network import Network, unpack
from sparring.agents.export.portable.rules import ClassRules, FunctionRules
from sparring.agents.export.portable.search import Search

# A move takes at most this share of a clock.
CLOCK_SHARE = 0.7
MOVES_AHEAD = 25


class Player:
    def __init__(self, packed: str) -> None:
        facts, weights = unpack(packed)
        self.facts = facts
        self.module = Modules(facts["sources"], facts["homes"]).load(facts["module"])
        self.rules: Any = (ClassRules if facts["class"] else FunctionRules)(self.module, facts)
        self.network = Network(facts, weights)
        self.search = Search(self.rules, self.network)

    def replay(self, moves: Any) -> Any:
        names, state = self.facts["moves"], self.rules.start()
        if moves and self.facts["chance"]:
            raise ValueError("this game has chance, so its moves do not fix a position")
        if isinstance(moves, str):
            moves = re.findall(r"[^,\s]" if max(map(len, names)) == 1 else r"[^,\s]+", moves)
        for move in map(str, moves):
            if (
                self.rules.outcome(state)
                or move not in names
                or names.index(move) not in self.rules.legal(state)
            ):
                raise ValueError(f"{move!r} is not a legal move there")
            state = self.rules.after(state, names.index(move))
        return state

    def move_in(self, state: Any, seconds: float) -> int:
        if self.rules.outcome(state):
            raise ValueError("the game is over, so there is no move to choose")
        if seconds and self.facts["searches"]:
            return self.search.best_move(state, seconds)
        return self.move_at_sight(self.rules.observe(state), self.rules.legal(state))

    def move_at_sight(self, features: np.ndarray, legal: list[int]) -> int:
        logits = self.network(features.astype(np.float32)[None])[0][0, legal].astype(float)
        if not self.facts["temperature"]:
            return legal[logits.argmax()]
        return random.choices(legal, np.exp((logits - logits.max()) / self.facts["temperature"]).tolist())[0]

    @np.errstate(over="ignore")  # Hashes and random generators wrap around on purpose.
    def choose(self, position: Any, seconds: float) -> Any:
        if hasattr(position, "legal_moves"):
            return self.rules.moves[self.move_in(position, seconds)]
        return self.facts["moves"][self.move_in(self.replay(position), seconds)]

    @np.errstate(over="ignore")
    def act(self, turn: dict[str, Any], seconds: float) -> str:
        names, clock = self.facts["moves"], turn.get("game", {}).get("move_seconds")
        if game_clock := turn.get("clock"):
            left = game_clock["left"][turn["seat"]]
            share = max(min(left / MOVES_AHEAD + game_clock["increment"], left / 2), 0.001)
            clock = min(share, clock or share)
        if not (self.facts["searches"] and ("record" if self.facts["chance"] else "history") in turn):
            features = np.concatenate([np.ravel(part) for part in turn["observation"].values()])
            return names[self.move_at_sight(features, [names.index(name) for name in turn["legal"]])]
        state = (
            self.rules.from_record(bytes.fromhex(turn["record"]))
            if self.facts["chance"]
            else self.replay(turn["history"])
        )
        if [names[move] for move in self.rules.legal(state)] != turn["legal"]:
            raise ValueError(f"this bot was made for {self.facts['game']}, which has other legal moves here")
        return names[self.move_in(state, min(seconds, CLOCK_SHARE * clock) if clock else seconds)]

    def serve(self, seconds: float) -> None:
        """Speak the line protocol on standard input and output."""
        replies, sys.stdout, hello = sys.stdout, sys.stderr, {}
        for line in filter(str.strip, sys.stdin):
            message = json.loads(line)
            if message["type"] == "hello":
                reply, hello = {"ready": True, "history": True, "record": self.facts["chance"]}, message
            elif message["type"] == "act":
                reply = {"move": self.act({**message, "game": hello}, seconds)}
            else:
                continue
            print(json.dumps({"id": message["id"], **reply}), file=replies, flush=True)

    def column_for(self, observation: Any, configuration: Any, seconds: float) -> int:
        """Answer Kaggle's ConnectX."""
        options, cells = self.facts["options"], "".join(".XO"[cell] for cell in observation["board"])
        asked = [configuration[key] for key in ("columns", "rows", "inarow")]
        if asked != [options["width"], options["height"], options["k"]]:
            raise ValueError(f"this bot was made for {self.facts['game']}")
        state, rows = self.rules.start(), re.findall("." * options["width"], cells)
        self.module.parse(state, "/".join(rows), self.rules.options)
        return self.move_in(state, min(seconds, CLOCK_SHARE * configuration.get("actTimeout", seconds)))
