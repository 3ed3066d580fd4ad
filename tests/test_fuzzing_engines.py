"""Whatever an engine, a GUI or a book says is read or refused."""

import os
import random
from contextlib import suppress

import pytest

from sparring import InputError, make_game
from sparring.agents.bots.verdicts import read_verdict
from sparring.agents.gtp_engine import GtpEngine
from sparring.agents.terms import split_terms
from sparring.agents.uci_engine import UciEngine
from sparring.arena.execution.book import Book
from sparring.formats.gtp import read_command, read_response
from sparring.formats.uci import read_info, read_option

pytest.importorskip("pyspiel")
pytestmark = pytest.mark.filterwarnings("ignore::sparring.errors.SparringWarning")
TRIES = int(os.environ.get("FUZZ_TRIES", 300))
FEN = "r3k2r/1P4P1/8/3pP3/8/8/1p4p1/R3K2R w KQkq d6 0 30"
ODD = [
    *'\0\n\t /-.;{}()[]"$%*=²é089kKpPqQ',
    "nan",
    "-1",
    "9" * 30,
    "9" * 5000,
    "(" * 3000,
    "[a " * 3000,
    "\n" * 3000,
]


def damaged(samples):
    generator = random.Random(0)
    for _ in range(TRIES):
        text = generator.choice(samples)
        for _ in range(generator.randint(1, 3)):
            start = generator.randrange(len(text) + 1)
            text = text[:start] + generator.choice([*ODD, "", ""]) + text[start + generator.randrange(3) :]
        yield text


@pytest.mark.parametrize(
    ("name", "sample"),
    [
        ("a.epd", f'{FEN[:-5]} id "a"; fmvn 3;\n'),
        ("a.pgn", f'[FEN "{FEN}"]\n\n30. exd6 {{a}} (30. O-O) bxa1=Q+ *\n'),
    ],
)
def test_a_damaged_book_is_read_or_refused(tmp_path, name, sample):
    game, read = make_game("openspiel:chess"), 0
    for text in damaged([sample]):
        (tmp_path / name).write_text(text)
        with suppress(InputError):
            read += bool(Book(game, tmp_path / name, 0, None).opening(0, 0))
    assert 0 < read < TRIES


def test_our_uci_engine_stays_ready():
    engine = UciEngine("random", None)
    for line in damaged(
        [f"position fen {FEN} moves e1g1 b2b1q", "position startpos moves e2e4", "go wtime 5 btime 5 nodes 3"]
    ):
        assert all("\n" not in reply for reply in engine.respond(line))
        assert engine.respond("go")[-1].startswith("bestmove ")


def test_our_gtp_engine_answers_every_command():
    engine, answered = GtpEngine("random", "hex:size=3"), 0
    for line in damaged(
        ["1 play b a1", "genmove w", "time_left b 10 0", "time_settings 9 1 1", "undo", "sparring-nodes 5"]
    ):
        if command := read_command(line):
            answered += engine.respond(command).written(command.id).endswith("\n\n")
    assert answered > TRIES / 2


def test_what_engines_and_referees_print_is_read_or_passed_over():
    info, option = "info depth 3 score mate -2 time 7 pv e2e4", "option name A b type spin min 1 max 9"
    for line in damaged(
        [
            info,
            option,
            "=1 D4",
            "12\n-7\nseed=1",
            '{"ranks": [0, 1], "errors": [0, 1], "player_data": [{"a": 1}, 2]}',
        ]
    ):
        assert all(isinstance(number, int) for number in read_info(line).values())
        read_response(line)
        with suppress(ValueError):
            assert not (found := read_option(line)) or found.command("5").startswith("setoption")
        assert len(read_verdict(line, 2, "").scores or "ab") == 2
    for line in damaged(["tc=40/1:30+0.5", "nodes=100", "option.Hash=1"]):
        with suppress(InputError):
            split_terms([line])
