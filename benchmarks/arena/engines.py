"""Stockfish against itself on a fast clock: forfeits, the referee's own cost, and the games' PGN."""

import shutil
import tempfile
import time
from pathlib import Path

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


def stockfish(*, games=200):
    """The cost is all of the referee's processor time, with storing the games, less that of a tiny match."""

    def play(count, **options):
        began = time.process_time()
        players = f"a={ENGINE}", f"b={ENGINE}"
        result = sparring.match("openspiel:chess", *players, count, tc="1+0.01", parallel=2, **options)
        return result, time.process_time() - began

    with tempfile.TemporaryDirectory() as home:
        play(2, max_moves=2, out=Path(home, "loading"))
        _, fixed = play(2, max_moves=2, out=Path(home, "starting"))
        result, seconds = play(games, out=Path(home, "match"), pgn=(file := Path(home, "games.pgn")))
        read, moves, differing = disagreements(file)
    cost = 1000 * (seconds - fixed) / moves
    return {
        "forfeits": result.forfeits,
        "games_read": read,
        "results_that_differ": differing,
        "moves": moves,
        "processor_ms_a_move": cost,
        "passed": not (result.forfeits or differing) and read == games and cost < 0.2,
    }


CASES = {"stockfish": stockfish}
