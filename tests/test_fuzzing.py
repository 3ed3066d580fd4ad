"""Damaged input is read or refused, and never ends in a traceback. `FUZZ_TRIES=20000` goes on for longer."""

import copy
import json
import os
import random
import re
import warnings
from contextlib import suppress

import pytest

from sparring import InputError, load_agent, make_game, plot, rate
from sparring.agents.amqp.address import BrokerAddress
from sparring.agents.bots.protocol import read_reply
from sparring.agents.positions import SolvedPositions
from sparring.algorithms.policy_gradient.settings import PolicyRun
from sparring.arena.entrants.naming import find_entrants
from sparring.contest.settings import read_settings
from sparring.contest.spreadsheets import read_teams
from sparring.formats.results import read_results
from sparring.formats.settings import read_toml, validate
from sparring.games.built_in.tanks.level_files import read_level
from sparring.games.outside.lines.declaration import Declaration
from sparring.games.outside.lines.states import read_state
from sparring.games.outside.lines.views import read_view
from sparring.games.outside.tasks import ProtocolMismatch

TRIES = int(os.environ.get("FUZZ_TRIES", 300))
ODD_TEXT = [
    *(bytes([byte]) for byte in b"\0\r\n\t ,;\"'[]{}=#\\.:/@~-\xff"),
    *b"nan inf -1 0 1e999 true null [] {} \\u0000 \\ud800 \xef\xbb\xbf \xc2\xb2 \xe2\x80\xa8".split(),
    b"~nobody-at-all",
    b"9" * 30,
    b"9" * 5000,
    b"[" * 2000,
]
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    0.5,
    2**31,
    10**30,
    10**400,
    1e308,
    float("nan"),
    "",
    "\0",
    "x",
    [],
    [[]],
    {},
]

CONNECT4 = make_game("connect4")
DIMS = {"minX": -2, "maxX": 1, "minY": 0, "maxY": 1}
LEVEL = {
    "Floor": {"dims": DIMS, "tileID": 0} | {str(x): [0, 1] for x in range(-2, 2)},
    "Walls": {"dims": DIMS, "tileID": 1, "0": [0]},
}
HEADS = {
    "order": {"size": 2, "names": ["wait", "fire"]},
    "aim": {"size": 2, "kind": "pointer", "target": "units", "when": ["order", [1]]},
    "move": {"size": 2, "kind": "continuous", "direction": True},
}
DECLARED = {
    "protocol": 1,
    "name": "chase",
    "seats": [{"team": 0}, {"team": 1, "role": "player"}],
    "roles": {"player": {"observations": {"units": {"shape": [2, 1], "kind": "entities"}}, "heads": HEADS}},
    "rewards": ["outcome", "fuel"],
    "max_steps": 10,
}
SPEC = Declaration.read(DECLARED)[1]
SEAT = {"active": True, "observation": {"units": [[1], [2]]}, "mask": {"aim": [1, 0]}, "rewards": {"fuel": 1}}
SHAPES = [
    {"shape": "polygon", "corners": [[0, 0], [1, 1], [0, 1]], "colour": "#102030"},
    {"shape": "discs", "rows": ["x."], "colours": {"x": "#102030"}},
]
FILES = {
    "results.csv": (read_results, 'first,second,result\na,"b, c",1\nd,a,1/2-1/2\n'),
    "results.pgn": (read_results, '[White "a"]\n[Black "b"]\n[Result "1-0"]\n\n1. e4 {good} e5 1-0\n\n' * 2),
    "goals.csv": (read_results, "Home,Away,FTHG,FTAG,FTR,count\na,b,2,1,H,3\nb,c,0,0,D,1\nc,a,,,,2\n"),
    "arena.csv": (rate, "model_a;model_b;winner\na;b;model_a\nb;c;tie\nc;a;a\n"),
    "totals.csv": (rate, "white,black,wins,draws,losses\na,b,3,1,2\nb,a,0,0,7\n"),
    "doubles.csv": (rate, "winner1,winner2,loser1,loser2,games\na,b,c,d,2\na,c,b,,1\n"),
    "races.csv": (
        rate,
        "game,seat,player,team,rank\n1,1,a,x,1\n1,2,b,y,2\n1,3,c,z,DNF\n2,1,c,x,1\n2,2,a,y,1\n",
    ),
    "tables.csv": (rate, "p1,p2,p3,score1,score2,score3\na,b,c,3,2,1\nc,a,b,1,1,0\nb,c,,0,5,\n"),
    "positions.csv": (lambda path: SolvedPositions(CONNECT4, path), "moves;best;result\n4 453;25;2\n-;4;2\n"),
    "teams.csv": (read_teams, "team,name,email\nRed,One,one@example.org\nBlue,Two,\n"),
    "positions.txt": (lambda path: SolvedPositions(CONNECT4, path), "4453 25 2\n- 4 2\n"),
    "level.json": (lambda path: read_level(str(path)), json.dumps(LEVEL)),
    "roster.toml": (
        find_entrants,
        '[[agent]]\nname = "a"\ncommand = "./a --depth 6"\ndirectory = "."\nenvironment = { N = 1 }\n'
        '[[agent]]\nload = "mcts:sims=5"\nrole = "second"\n[[agent]]\ncommand = "b.py"\n',
    ),
    "contest.toml": (
        read_settings,
        'id = "ab12cd34"\nname = "Cup"\ngame = "connect4"\ntimezone = "Europe/Paris"\n[site]\n'
        'url = "http://localhost:8000"\n[[round]]\nname = "final"\nat = 2030-01-01T18:00:00\ngames = 2\n',
    ),
    "settings.toml": (
        lambda path: validate(PolicyRun, read_toml(path), str(path)),
        'game = "lane"\nalgo = "ppo"\nminutes = 1\n[league]\npreset = "pbt"\nroles = { main = 4 }\n'
        "shares = { self = 0.5, pfsp = 0.5 }\n[league.mutate]\nlearn.learning_rate = [0.001, 0.02]\n",
    ),
    "reply": (lambda path: read_reply(path.read_bytes(), 1, "move"), '{"id": 1, "move": ["4", 0.5]}'),
    "address": (
        lambda path: BrokerAddress.parse(path.read_text("latin-1")).public,
        "amqp://me:pw@[::1]:5672/red",
    ),
}
MESSAGES = {
    "hello": (Declaration.read, DECLARED),
    "state": (
        lambda message: read_state(message, SPEC),
        {"seats": [SEAT, {"active": False}], "terminated": False, "outcome": [1, -1]},
    ),
    "show": (read_view, {"text": "x", "picture": {"width": 2, "height": 1, "shapes": SHAPES}}),
}


def damaged_text(text, generator):
    words = re.findall(rb"\w+|\W", text.encode())
    for _ in range(generator.randint(1, 3)):
        place = generator.randrange(len(words))
        other = generator.choice(generator.choice([ODD_TEXT, ODD_TEXT, words, [b""]]))
        words[place] = other + words[place] * generator.randint(0, 1)
    return b"".join(words)


def damaged_message(message, generator):
    def places(value):
        keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
        for key in keys:
            yield value, key
            yield from places(value[key])

    message = copy.deepcopy(message)
    for _ in range(generator.randint(1, 2)):
        holder, key = generator.choice(list(places(message)))
        holder[key] = copy.deepcopy(generator.choice(ODD_VALUES))
    return message


def assert_read_or_refused(read, sound, damage, refusal):
    generator, crashes, refused = random.Random(0), {}, 0
    read(sound)
    for _ in range(TRIES):
        given = damage(generator)
        try:
            with warnings.catch_warnings(action="ignore"):
                read(given)
        except refusal:
            refused += 1
        except Exception as error:
            crashes.setdefault(f"{error!r:.60}", re.sub(r"(.)\1{20,}", r"\1…", repr(given)))
    assert not crashes, "\n".join(f"{error} from {given}" for error, given in crashes.items())
    return refused


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused(tmp_path, name):
    (reader, text), path = FILES[name], tmp_path / name

    def read(data):
        path.write_bytes(data)
        reader(path)

    assert_read_or_refused(read, text.encode(), lambda own: damaged_text(text, own), InputError)
    if name.endswith(".json"):
        whole = json.loads(text)
        assert_read_or_refused(
            read, text.encode(), lambda own: json.dumps(damaged_message(whole, own)).encode(), InputError
        )


@pytest.mark.parametrize("name", ["results.csv", "results.pgn", "teams.csv", "positions.txt"])
@pytest.mark.parametrize(
    "unit", [",", '"', " ", "{", "[", '[a "', '"\n', "\n{", "1", "team", "\\", "a,", "1 "]
)
def test_a_long_run_of_anything_takes_no_runaway_time_or_memory(tmp_path, name, unit):
    """At this length, work that grew with the square of the length would seem to hang."""
    (reader, text), path = FILES[name], tmp_path / name
    run = unit * (100_000 // len(unit))
    for data in (run + text, text + run):
        path.write_text(data)
        with warnings.catch_warnings(action="ignore"), suppress(InputError):
            assert reader(path)


@pytest.mark.parametrize("name", MESSAGES)
def test_an_outside_games_damaged_message_is_read_or_refused(name):
    read, message = MESSAGES[name]
    assert (
        assert_read_or_refused(read, message, lambda own: damaged_message(message, own), ProtocolMismatch)
        > TRIES / 2
    )


@pytest.mark.parametrize("read", [make_game, load_agent, plot])
def test_a_path_in_an_unknown_users_home_is_refused_as_any_missing_one(read):
    with pytest.raises(InputError, match="~nobody-at-all"):
        read("~nobody-at-all/game.py" if read is make_game else "~nobody-at-all/run")
