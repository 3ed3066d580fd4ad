"""Stockfish against itself on a fast clock: forfeits, the referee's own cost, and the games' PGN."""

import os
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median
from unittest.mock import patch

import chess.pgn

import sparring

ENGINE = f"uci:{shutil.which('stockfish') or '/usr/games/stockfish'}"


def disagreements(file):
    """Count the games, their engines' moves, and those on whose result python-chess differs."""
    games = moves = differing = 0
    with file.open() as lines:
        while game := chess.pgn.read_game(lines):
            result = game.end().board().result(claim_draw=True)
            games, moves = games + 1, moves + sum(node.emt() is not None for node in game.mainline())
            differing += bool(game.errors) or result != game.headers["Result"]
    return games, moves, differing


@contextmanager
def gaps_between_moves():
    """Yield a list that gets the seconds from reading each `bestmove` to writing the next `go`."""
    gaps, answered, read, write = [], [], os.read, os.write

    def reading(pipe, size):
        if b"bestmove" in (data := read(pipe, size)):
            answered[:] = [time.perf_counter()]
        return data

    def writing(pipe, data):
        began = answered and answered.pop()
        if began and b"\ngo " in data:
            gaps.append(time.perf_counter() - began)
        return write(pipe, data)

    with patch("os.read", reading), patch("os.write", writing):
        yield gaps


def stockfish(*, games=200):
    """The processor time is all of the referee's, with storing the games, less that of a tiny match."""

    def play(count, **options):
        began = time.process_time()
        players = f"a={ENGINE}", f"b={ENGINE}"
        result = sparring.match("openspiel:chess", *players, count, tc="1+0.01", parallel=2, **options)
        return result, time.process_time() - began

    with tempfile.TemporaryDirectory() as home:
        play(2, max_moves=2, out=Path(home, "loading"))
        _, fixed = play(2, max_moves=2, out=Path(home, "starting"))
        with gaps_between_moves() as gaps:
            result, seconds = play(games, out=Path(home, "match"), pgn=(file := Path(home, "games.pgn")))
        read, moves, differing = disagreements(file)
    cost = 1000 * (seconds - fixed) / moves
    return {
        "forfeits": result.forfeits,
        "games_read": read,
        "results_that_differ": differing,
        "moves": moves,
        "median_ms_between_moves": 1000 * median(gaps),
        "mean_ms_between_moves": 1000 * fmean(gaps),
        "processor_ms_a_move": cost,
        "passed": not (result.forfeits or differing) and read == games and cost < 0.2,
    }


CASES = {"stockfish": stockfish}
