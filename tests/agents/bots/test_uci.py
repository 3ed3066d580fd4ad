"""Chess engines as agents, agents as chess engines, and what their testers rely on."""

import io
import random
import shlex
import shutil
import sys

import chess
import chess.engine
import chess.pgn
import pytest
from engines import stored_games
from hypothesis import given, settings
from hypothesis import strategies as st

import sparring
from sparring.agents.uci_engine import UciEngine
from sparring.errors import SparringWarning
from sparring.games.adapters.spiel_chess import checked_fen, from_notation, from_uci, uci_name

pytest.importorskip("pyspiel")
CHESS = "openspiel:chess"
CASTLES = "r3k2r/1P4P1/8/3pP3/8/8/1p4p1/R3K2R w KQkq d6 0 30"
# It plays the first legal move, and logs what it is told. Its arguments change its answers.
FAKE = """
import sys, time, chess
changes, board = dict(word.split(":", 1) for word in sys.argv[1:]), chess.Board()
for line in sys.stdin:
    print(line.strip(), file=sys.stderr, flush=True)
    words = line.split()
    if words[0] == "uci":
        print("option name Skill Level type spin default 1 min 0 max 20")
        print("option name Style type combo default A var A var B c\\nuciok", flush=True)
    elif words[0] == "isready":
        time.sleep(float(changes.get("clearing", 0)))
        print("readyok", flush=True)
    elif words[0] == "position":
        board = chess.Board(" ".join(words[2:8])) if words[1] == "fen" else chess.Board()
        for move in line.partition(" moves ")[2].split():
            board.push_uci(move)
    elif words[0] == "go":
        time.sleep(float(changes.get("thinking", 0)))
        print(f"info depth 7 score {changes.get('score', 'cp 0')} pv\\ninfo multipv 2 score cp 1", flush=True)
        print("info string no book info here")
        print("bestmove", changes.get("move", next(iter(board.legal_moves))), flush=True)
"""


@pytest.fixture(scope="module")
def game():
    return sparring.make_game(CHESS)


@pytest.fixture
def stockfish():
    if not (found := shutil.which("stockfish") or shutil.which("stockfish", path="/usr/games")):
        pytest.skip("stockfish is not installed")
    return f"uci:{found}"


@pytest.fixture
def fake(tmp_path):
    (file := tmp_path / "fake.py").write_text(FAKE)
    return lambda *words: "uci:" + shlex.join([sys.executable, str(file), *words])


def games_in(file):
    text = io.StringIO(file.read_text())
    return list(iter(lambda: chess.pgn.read_game(text), None))


def told(replay, name):
    return next(log for heading, log in replay.logs.items() if heading.startswith(name)).splitlines()


def test_stockfish_plays_a_book_in_pairs_and_python_chess_agrees(cli, stockfish, tmp_path):
    (book := tmp_path / "book.epd").write_text(
        f'{CASTLES}\n4k3/8/8/8/8/8/PPP5/R3K3 b Q - id "won"; fmvn 9;\n'
    )
    players, file = (f"deep={stockfish} option.Hash=2", f"shallow={stockfish}"), tmp_path / "games.pgn"
    flags = "--tc", "20+0.1", "--depth", 5, "--depth", "shallow=1", "--openings", book, "--pgn", file
    done = cli("match", CHESS, *players, "--games", 4, *flags, "--out", tmp_path / "m", "--json").json
    assert not done["forfeits"] and done["stats"]["shallow"]["depth"] == 1 < done["stats"]["deep"]["depth"]
    played = games_in(file)
    assert len({(one.headers["FEN"], one.headers["White"]) for one in played}) == 4
    assert {one.board().fullmove_number for one in played} == {9, 30}
    for one in played:
        assert not one.errors and one.end().board().result(claim_draw=True) == one.headers["Result"]
        assert all(0 < node.clock() < 60 and node.eval() is not None for node in one.mainline())
    won = next(one for one in played if one.board().turn == chess.BLACK and one.headers["White"] == "deep")
    assert all(node.eval().white() > chess.engine.Cp(100) for node in won.mainline())
    assert cli("replay", tmp_path / "m", "--pgn", tmp_path / "again.pgn").returncode == 0
    assert sorted(str(one.mainline()) for one in games_in(tmp_path / "again.pgn")) == sorted(
        str(one.mainline()) for one in played
    )


def test_an_engine_is_told_its_options_and_both_clocks(game, fake, tmp_path):
    (roster := tmp_path / "old.toml").write_text(
        f"[[agent]]\nname = 'old'\ncommand = '''{fake()}'''\ntc = '2/30'\noptions = {{ 'skill level' = 3 }}"
    )
    options = {"tc": "10+0.5", "nodes": {"new": 99}, "option": {"Skill Level": 9}, "opening_moves": 0}
    sparring.match(game, f"new={fake()}", roster, 2, out=tmp_path / "m", max_moves=3, **options)
    result, replay = next(pair for pair in stored_games(tmp_path / "m") if pair[1].players[1] == "new")
    assert result.reason == "adjudicated: 3 moves" and result.steps == 6
    assert "go nodes 99 wtime 10000 winc 500 btime 30000" in told(replay, "new")
    assert [line[-11:] for line in told(replay, "old") if line.startswith("go")] == [
        f"movestogo {n}" for n in (2, 1, 2)
    ]
    assert [round(note["clock"]) for _, seat, note in replay.notes if seat == 0] == [30, 60, 60]
    everything = [line for _, one in stored_games(tmp_path / "m") for line in told(one, "old")]
    assert {line for line in everything if line.startswith("set")} == {"setoption name Skill Level value 3"}
    with pytest.raises(sparring.InputError, match="was started with tc"):
        sparring.match(game, f"new={fake()}", roster, 4, out=tmp_path / "m", resume=True, tc="5")
    roster.write_text(roster.read_text().replace("= 3", "= 4"))
    with pytest.raises(sparring.InputError, match=r"'old' played in .* level=3"):
        sparring.match(game, f"new={fake()}", roster, 4, out=tmp_path / "m", resume=True)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["thinking:0.15"], "timeout: its clock of 0.3 ran out"),
        (["move:e2e5"], "illegal move: 'e2e5' in"),
        (["move:(none)"], "resignation"),
        (["score:x", "thinking:x"], "crash"),
    ],
)
def test_a_failing_engine_forfeits_with_the_reason(game, fake, words, reason):
    with pytest.warns(SparringWarning, match=reason.replace("(", r"\(")):
        assert sparring.match(game, fake(*words), "random", 1, tc="0.3").losses == 1


def test_an_engine_may_take_the_time_that_it_is_given(game, fake):
    assert not sparring.match(
        game, fake("thinking:0.2", "seconds=2"), "random", 1, move_time=0.1, max_moves=2
    ).forfeits


def test_repeats_of_a_short_book_are_no_evidence(game, fake, tmp_path):
    (book := tmp_path / "book.pgn").write_text("1. e4 *")
    with pytest.warns(SparringWarning):
        result = sparring.match(game, f"a={fake()}", f"b={fake()}", 6, nodes=5, openings=book, max_moves=3)
    assert (result.games, sum(result.pairs)) == (6, 1)


def test_clearing_tables_for_a_new_game_is_off_the_clock(game, fake):
    assert not sparring.match(game, fake("clearing:0.6"), "random", 1, tc="0.3", max_moves=3).forfeits


@pytest.mark.parametrize(
    ("scores", "options", "score", "steps"),
    [
        (("cp 700", "mate -3"), {"resign_score": 600, "resign_moves": 2}, 1, 4),
        (("cp 0", "cp -700"), {"resign_score": 600}, 0.5, 12),
        (("cp 5", "cp -9"), {"draw_score": 10, "draw_moves": 2, "draw_after": 4}, 0.5, 8),
        (("cp 5", "cp 11"), {"draw_score": 10, "draw_moves": 2, "draw_after": 0}, 0.5, 12),
    ],
)
def test_games_are_adjudicated_only_if_both_engines_agree(
    game, fake, tmp_path, scores, options, score, steps
):
    (book := tmp_path / "book.fen").write_text("k7/8/pppppppp/8/8/PPPPPPPP/8/K7 w - -")
    players = [f"{name}={fake(f'score:{said}')}" for name, said in zip("ab", scores, strict=True)]
    options |= {"max_moves": 6, "openings": book, "out": tmp_path / "m"}
    assert sparring.match(game, *players, 1, **options).score == score
    ((result, _),) = stored_games(tmp_path / "m")
    assert result.steps == steps and result.reason.startswith("adjudicated")


@pytest.mark.parametrize(
    ("game_name", "words", "options", "cause"),
    [
        ("connect4", [], {}, "is for openspiel:chess"),
        (CHESS, ["option.Skil Level=1"], {}, "Did you mean 'Skill Level'"),
        (CHESS, ["option.Skill Level=21"], {}, "a whole number from 0 to 20"),
        (CHESS, ["option.Style=b"], {}, "one of A, B c"),
        (CHESS, ["depth=deep"], {}, "depth should be a whole number"),
        (CHESS, [], {"tc": "fast"}, "not a time control"),
        (CHESS, [], {"tc": ["nobody=1"]}, "no player has that name"),
        (CHESS, [], {"option": {"Skill Level": "1\nquit"}}, "control character"),
        (CHESS, [], {"draw_after": 3}, "does nothing without --draw-score"),
    ],
)
def test_bad_terms_are_refused(game, fake, game_name, words, options, cause):
    with pytest.raises(sparring.InputError, match=cause):
        sparring.match(game if game_name == CHESS else game_name, fake(*words), "random", 2, **options)


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 10_000), st.sampled_from([chess.STARTING_FEN, CASTLES]))
def test_notations_agree_with_python_chess(game, seed, fen):
    board, state, generator = chess.Board(fen), game.rules.new_initial_state(fen), random.Random(seed)
    while not state.is_terminal() and len(board.move_stack) < 40:
        for move in board.legal_moves:
            action = from_uci(state, move.uci())
            assert (uci_name(state, action), state.action_to_string(action)) == (move.uci(), board.san(move))
        move = generator.choice(list(board.legal_moves))
        spellings = board.san(move), board.lan(move), move.uci(), board.san(move).replace("O", "0") + "!?"
        action = from_uci(state, move.uci())
        assert {from_notation(state, text) for text in spellings} == {action}
        state.apply_action(action)
        board.push(move)
        assert checked_fen(board.fen()) == board.fen()


@given(st.lists(st.sampled_from("qrbnpQRBNP"), max_size=6), st.randoms(use_true_random=False))
def test_a_fen_is_refused_where_python_chess_finds_it_unplayable(pieces, generator):
    board = chess.Board(None)
    for square, piece in zip(generator.sample(range(64), 8), ["k", "K", *pieces], strict=False):
        board.set_piece_at(square, chess.Piece.from_symbol(piece))
    if board.status() & (chess.STATUS_OPPOSITE_CHECK | chess.STATUS_PAWNS_ON_BACKRANK):
        with pytest.raises(ValueError, match=r"in check|last rank"):
            checked_fen(board.fen())
    else:
        assert checked_fen(board.fen()) == board.fen()


def test_python_chess_drives_our_engine():
    command = [sys.executable, "-m", "sparring", "bot", "mcts:sims=60", "--uci"]
    with chess.engine.SimpleEngine.popen_uci(command, timeout=120) as engine:
        mate = chess.Board("k7/8/1K6/8/8/8/8/7R w - - 0 1")
        found = engine.play(mate, chess.engine.Limit(nodes=200), info=chess.engine.INFO_SCORE)
        assert found.move.uci() == "h1h8" and found.info["score"].white().score() > 1000
        repeated = chess.Board()
        for move in ["g1f3", "g8f6", "f3g1", "f6g8"] * 3:
            repeated.push_uci(move)
        clocks = chess.engine.Limit(white_clock=1, black_clock=1)
        assert engine.play(repeated, clocks).move in repeated.legal_moves


def test_our_engine_holds_its_move_until_stop_and_has_none_for_a_bad_position():
    engine = UciEngine("random", None)
    assert not any("bestmove" in line for line in engine.respond("go infinite"))
    assert engine.respond("stop")[0].startswith("bestmove ") and not engine.respond("stop")
    assert "'e2e5' is not a legal move" in engine.respond("position startpos moves e2e5")[0]
    assert engine.respond("go") == ["bestmove 0000"]
