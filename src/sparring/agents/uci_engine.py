"""Serve an agent as a chess engine that speaks UCI, for GUIs and for other testers."""

import time
import warnings
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from sparring import __version__
from sparring.agents.bots.host import take_streams
from sparring.agents.interface import NO_MOVE, Turn
from sparring.agents.loading import knows_its_game, load_agent
from sparring.agents.scoresheet import centipawns, share_of_clock
from sparring.agents.seated import Seated
from sparring.errors import SparringError
from sparring.formats.uci import read_go, read_position
from sparring.games.adapters.spiel_chess import WHITE, native, require_chess, uci_name
from sparring.games.state import State

MOST_NODES = 5000
"""A tree has room for all of chess's 4,674 moves at each node."""
_ONLY = np.zeros(1, np.int64)


def serve_uci(agent: str, game: str | None, seed: int = 0, isolate: bool | None = None) -> None:
    """Answer on standard output until `quit`, or until standard input ends."""
    requests, replies = take_streams()
    warnings.filterwarnings("ignore", ".* ran into the clock")  # That is what a GUI asks for.
    with closing(UciEngine(agent, game, seed, isolate)) as engine:
        for line in requests:
            if line.split()[:1] == [b"quit"]:
                return
            replies.write(
                "".join(f"{reply}\n" for reply in engine.respond(line.decode(errors="replace"))).encode()
            )
            replies.flush()


class UciEngine:
    def __init__(self, agent: str, game: str | None, seed: int = 0, isolate: bool | None = None) -> None:
        self._agent = load_agent(
            agent, game or (None if knows_its_game(agent) else "openspiel:chess"), isolate=isolate
        )
        require_chess(self._agent.game, "--uci")
        self._seated, self._seed, self._nodes = Seated(self._agent), seed, 0
        self._position: State | None = State(self._agent.game, seed=seed)
        self._withheld: list[str] = []
        """The answer to `go infinite` or `go ponder`, which must wait for `stop`."""
        if not self._seated.is_program:
            list(self._go("movetime 1000 nodes 2"))  # Code is compiled now, and not on a move's clock.

    def respond(self, line: str) -> list[str]:
        """Give the lines that answer a command. As UCI asks, an unknown one is ignored."""
        try:
            return list(self._answers(line))
        except (SparringError, ValueError) as error:
            return [f"info string {' '.join(str(error).split())}"]

    def close(self) -> None:
        self._seated.close()

    def _answers(self, line: str) -> Iterator[str]:
        match line.split():
            case ["uci", *_]:
                name = " ".join(self._agent.name.split())
                yield from (f"id name sparring {__version__} {name}", "id author sparring", "uciok")
            case ["isready", *_]:
                yield "readyok"
            case ["ucinewgame", *_]:
                self._seed += 1
            case ["position", *_]:
                self._set_position(line)
            case ["go", *words]:
                *info, move = self._go(line)
                self._withheld = [move] if {"infinite", "ponder"} & {*words} else []
                yield from info if self._withheld else [*info, move]
            case ["stop" | "ponderhit", *_]:
                withheld, self._withheld = self._withheld, []
                yield from withheld

    def _set_position(self, line: str) -> None:
        """A bad position leaves none, so that no move is given for an earlier one."""
        game, self._position = self._agent.game, None
        fen, moves = read_position(line)
        state = State.from_board(game, fen, self._seed) if fen else State(game, seed=self._seed)
        for move in moves:
            state = _going_on(state)
            state.play(move)
        self._position = state

    def _go(self, line: str) -> Iterator[str]:
        state, limits, began = self._position, read_go(line), time.perf_counter()
        if not state or (state := _going_on(state)).over:
            yield "bestmove 0000"
            return
        nodes = min(max(limits.get("nodes", 0), 0), MOST_NODES) * self._agent.searches
        if nodes != self._nodes:
            self._seated, self._nodes = Seated(self._agent.with_sims(nodes) if nodes else self._agent), nodes
        self._seated.begin_game()
        self._seated.set_clock(_seconds(limits, "w" if state.seat == WHITE else "b"))
        action, forfeit = self._seated.decide(
            Turn(state.batch, _ONLY, _ONLY + state.seat, _ONLY + NO_MOVE, state.history)
        )
        if forfeit:
            yield from (f"info string {forfeit}", "bestmove 0000")
            return
        move, value = uci_name(native(state.batch, 0), int(action[0])), self._seated.value
        score = "" if value is None else f" score cp {centipawns(value)}"
        yield f"info depth 1{score} time {round(1000 * (time.perf_counter() - began))} pv {move}"
        yield f"bestmove {move}"


def _going_on(state: State) -> State:
    """OpenSpiel ends a game at a repetition or after fifty quiet moves, where a GUI may wait for a claim."""
    if not state.over:
        return state
    return State.from_board(state.game, " ".join(str(state).split()[:4]), int(state.batch.seeds[0]))


def _seconds(limits: dict[str, int], colour: str) -> float | None:
    allowed = [max(limits["movetime"], 1) / 1000] if "movetime" in limits else []
    if (left := limits.get(f"{colour}time")) is not None:
        increment, moves = max(limits.get(f"{colour}inc", 0), 0), max(limits.get("movestogo", 0), 0)
        allowed.append(share_of_clock(left / 1000, increment / 1000, moves))
    return min(allowed, default=None)
