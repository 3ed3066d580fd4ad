import shutil

import pytest

import sparring
from sparring.arena.entrants import find_entrants
from sparring.errors import InputError, SparringWarning

FIRST = "def act(turn): return turn['legal'][0]"


@pytest.fixture
def folder(tmp_path):
    def fill(files):
        for name, text in files.items():
            (tmp_path / "bots" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "bots" / name).write_text(text)
        return tmp_path / "bots"

    return fill


def test_every_kind_of_bot_in_a_folder_plays_and_the_rest_is_named(folder, connect4, examples):
    script, program = ((examples / "bots" / name).read_text() for name in ("centre.js", "standalone.py"))
    files = {
        "alice.py": "from helpers import first as act",
        "helpers.py": "def first(turn): return turn['legal'][0]",
        "bob.py": program,
        "carol/bot.py": "import brain\n" + FIRST,
        "carol/brain.py": "",
        "dave.js": script,
        "erin/bot.toml": "command = 'node play.js'",
        "erin/play.js": script,
        "roster.toml": "[[agent]]\nname = 'Fay'\ncommand = 'f.py'",
        "f.py": FIRST,
        "_draft.py": FIRST,
        "data/book.txt": "",
        "engine": "",
        "pyproject.toml": "[project]",
    }
    with pytest.warns(SparringWarning, match=r"skipped data, engine, helpers\.py, pyproject\.toml\. "):
        result = sparring.tournament(connect4, ["random", folder(files)], format="gauntlet", games=2)
    assert sorted(result.ratings.names) == ["Fay", "alice", "bob", "carol", "dave", "erin", "random"]
    assert not result.forfeits


@pytest.mark.filterwarnings("error::sparring.errors.SparringWarning")
def test_what_a_roster_in_the_folder_names_is_entered_once(folder):
    roster = "[[agent]]\ncommand = 'bot.py'\ndirectory = 'ada'\n[[agent]]\nload = 'saved:sims=5'"
    home = folder({"all.toml": roster, "ada/bot.py": FIRST, "saved/agent.json": "", "other/agent.json": ""})
    commands = [entrant.command for entrant in find_entrants(home)]
    assert commands == ["bot.py", f"{home}/saved:sims=5", f"{home}/other"]


def test_a_bot_with_a_syntax_error_is_entered_so_that_its_fault_shows(folder):
    home = folder({"typo.py": "def act(turn)"})
    assert [entrant.command for entrant in find_entrants(home)] == [f"{home}/typo.py"]


def test_javascript_is_not_entered_where_there_is_no_node(folder, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(InputError, match="holds no bot"):
        find_entrants(folder({"dave.js": "process.stdin"}))
