"""Serve an agent as an engine that speaks GTP, for programs such as Sabaki and GoGui."""

import inspect
import math
import sys
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

import numpy as np

from sparring import __version__
from sparring.agents.bots.gtp import black_lead, require_board
from sparring.agents.bots.host import take_streams
from sparring.agents.gtp_position import GtpPosition, Refusal, handicap_points
from sparring.agents.interface import NO_MOVE, Agent, Turn
from sparring.agents.loading import GameArgument, is_pretrained, knows_its_game, load_agent
from sparring.agents.seated import Seated
from sparring.errors import InputError, SparringError
from sparring.formats.gtp import COLOURS, PASS, RESIGN, Command, Response, read_command, score_text, vertex
from sparring.games.interface import Game
from sparring.games.loading import make_game
from sparring.games.state import State

DEFAULT_GAME = "go"
Number = TypeVar("Number", int, float)
LEAST_SECONDS, FEWEST_MOVES_LEFT = 0.01, 20
_ONLY = np.zeros(1, np.int64)


def serve_gtp(agent: str, game: str | None, seed: int = 0, isolate: bool | None = None) -> None:
    """Answer on standard output until `quit`, or until standard input ends."""
    requests, replies = take_streams()
    with closing(GtpEngine(agent, game, seed, isolate)) as engine:
        for line in requests:
            if command := read_command(line.decode(errors="replace")):
                replies.write(engine.respond(command).written(command.id).encode())
                replies.flush()
                if command.name == "quit":
                    return


class GtpEngine:
    """Each command is a method that takes the command's words, and returns the text of its response."""

    def __init__(self, agent: str, game: GameArgument, seed: int = 0, isolate: bool | None = None) -> None:
        self._argument, self._seed, self._isolate = agent, seed, isolate
        self._is_trained = knows_its_game(agent)
        if game is None and (is_pretrained(agent) or not self._is_trained):
            game = DEFAULT_GAME
        self._seat(load_agent(agent, game, isolate=isolate))
        self._komi = float(self.game.options.get("komi", 0))
        self._position = GtpPosition(self.game, seed)
        self._clocks: dict[int, tuple[float, int]] = {}
        """By seat: the seconds that are left, and the stones to play in them, which are 0 in main time."""
        self._overtime, self._has_clock = 0.0, True
        self._commands: dict[str, Callable[..., str | None]] = {
            "protocol_version": lambda: "2",
            "name": lambda: "sparring",
            "version": lambda: __version__,
            "known_command": lambda name: str(name in self._commands).lower(),
            "list_commands": lambda: "\n".join(self._commands),
            "quit": lambda: None,
            "boardsize": self._boardsize,
            "clear_board": self._clear_board,
            "komi": self._set_komi,
            "play": self._play,
            "genmove": self._genmove,
            "undo": lambda: self._position.undo(),
            "showboard": lambda: f"\n{self._position.state}",
            "final_score": self._final_score,
            "time_settings": self._time_settings,
            "time_left": self._time_left,
            "sparring-nodes": self._set_nodes,
        }
        if "komi" in self.game.options:
            self._commands |= {
                "fixed_handicap": self._fixed_handicap,
                "place_free_handicap": self._fixed_handicap,
                "set_free_handicap": self._set_free_handicap,
            }

    def respond(self, command: Command) -> Response:
        if not (method := self._commands.get(command.name)):
            return Response(False, "unknown command")
        try:
            inspect.signature(method).bind(*command.arguments)
        except TypeError:
            return Response(False, "syntax error")
        try:
            return Response(True, method(*command.arguments) or "")
        except SparringError as error:
            return Response(False, str(error))

    def close(self) -> None:
        self._seated.close()

    def _seat(self, agent: Agent) -> None:
        self._size = require_board(agent.game)
        self.game, self._agent, self._seated = agent.game, agent, Seated(agent)
        self._seen: list[tuple[int, int]] = []
        if not self._seated.is_program:  # Code is compiled now, and not on the first move's clock.
            self._seated.decide(Turn.of(State(self.game).batch, _ONLY))
            self._seated.begin_game()

    def _change_game(self, game: Game) -> None:
        # A network keeps what it learned at its own komi, but its search scores games by the new one.
        agent = (
            self._agent.on(game)
            if self._is_trained
            else load_agent(self._argument, game, isolate=self._isolate)
        )
        self.close()
        self._seat(agent)
        self._position.game = self.game

    def _boardsize(self, text: str, height: str | None = None) -> None:
        """HexGui gives both sides of the board."""
        size = _number(text, int)
        if height is not None and _number(height, int) != size:
            raise Refusal("unacceptable size")
        if size != self._size:
            try:
                if self._is_trained:
                    raise InputError(f"{self._agent.name} plays only on {self._size}×{self._size}")
                self._change_game(make_game(self.game, size=size))
            except InputError as error:
                print(error, file=sys.stderr)
                raise Refusal("unacceptable size") from None
        self._clear_board()

    def _clear_board(self) -> None:
        self._seed += 1
        self._position = GtpPosition(self.game, self._seed)

    def _set_komi(self, text: str) -> None:
        self._komi = _number(text, float)
        if self.game.options.get("komi", self._komi) != self._komi:
            try:
                self._change_game(make_game(self.game, komi=self._komi))
            except InputError as error:  # GTP lets no komi be refused.
                print(f"{error}, so the agent plays as in {self.game.label}", file=sys.stderr)

    def _time_settings(self, main_time: str, byo_yomi_time: str, stones: str) -> None:
        main, period, count = _number(main_time, float), _number(byo_yomi_time, float), _number(stones, int)
        self._overtime, self._has_clock = period / count if count > 0 else 0.0, count > 0 or not period
        self._clocks = dict.fromkeys((0, 1), (main, 0)) if self._has_clock and (main or period) else {}

    def _time_left(self, colour: str, seconds: str, stones: str) -> None:
        if self._has_clock:
            self._clocks[self._seat_of(colour)] = _number(seconds, float), _number(stones, int)

    def _set_nodes(self, nodes: str) -> None:
        self._seat(self._agent.with_sims(_number(nodes, int)))

    def _seconds_for(self, state: State) -> float | None:
        """Share the time that is left among the stones of a period, or among the moves that may remain."""
        if state.seat not in self._clocks:
            return None
        seconds, stones = self._clocks[state.seat]
        if stones > 0:
            return max(seconds / stones, LEAST_SECONDS)
        moves_left = max((self._size**2 - len(state.history)) / 2, FEWEST_MOVES_LEFT)
        return max(seconds / moves_left + self._overtime, LEAST_SECONDS)

    def _play(self, colour: str, point: str) -> None:
        self._position.play(self._seat_of(colour), point)

    def _genmove(self, colour: str) -> str:
        seat = self._seat_of(colour)
        state = self._position.turn_of(seat)
        move = PASS if state.over else self._choose(state, seat != self._position.state.seat)
        if move != RESIGN:
            self._position.play(seat, move)
        return vertex(move)

    def _choose(self, state: State, out_of_turn: bool) -> str:
        history, names = state.history, self.game.spec.move_names()
        if history[: len(self._seen)] != self._seen or len(history) < 2:
            self._seated.begin_game()
        last_moves = np.array([history[-1][1] if history else NO_MOVE])
        turn = Turn(state.batch, _ONLY, _ONLY + state.seat, last_moves, history)
        self._seated.set_clock(self._seconds_for(state))
        action, forfeit = self._seated.decide(turn)
        if forfeit:
            print(f"{self._agent.name} forfeits: {forfeit}", file=sys.stderr)
            return RESIGN
        move = int(action[0])
        self._seen = [*history, (state.seat, move)]
        if out_of_turn and history and names[move].lower() == PASS == names[history[-1][1]].lower():
            return names[self._best_point(turn, move)]
        return names[move]

    def _best_point(self, turn: Turn, pass_: int) -> int:
        """Choose among the other moves, since the pass that the agent would answer was never played."""
        # A search that finds a win by passing rates no other move, but the network alone does.
        agent = self._agent.with_sims(0) if self._is_trained else self._agent
        policies = None if self._seated.is_program else agent.act(turn, agent.remember(1))[0].policies
        ratings = turn.masks[0] * (1.0 if policies is None else 1 + policies[0].astype(float))
        ratings[pass_] = 0.5
        return int(ratings.argmax())

    def _final_score(self) -> str:
        state = self._position.state
        if (lead := black_lead(state, self._komi * ("komi" in self.game.options))) is not None:
            return score_text(lead)
        if not (outcome := state.outcome):
            raise Refusal("cannot score")
        black = self.game.spec.seats[self.game.first_seat].team
        lead = outcome[black] - outcome[1 - black]
        return "B+" if lead > 0 else "W+" if lead < 0 else "0"

    def _fixed_handicap(self, stones: str) -> str:
        points = handicap_points(self._size, _number(stones, int))
        self._set_free_handicap(*points)
        return " ".join(points)

    def _set_free_handicap(self, *points: str) -> None:
        self._position.set_handicap(points)

    def _seat_of(self, colour: str) -> int:
        for order, name in enumerate(COLOURS):
            if colour.lower() in (name, name[0]):
                return self.game.first_seat ^ order
        raise Refusal("syntax error")


def _number(text: str, kind: Callable[[str], Number]) -> Number:
    try:
        if math.isfinite(number := kind(text)):
            return number
    except (ValueError, OverflowError):
        pass
    raise Refusal("syntax error")
