import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from sparring.agents.bots.description import Bot
from sparring.agents.bots.sources import HOST_MODULES
from sparring.agents.loading import load_agent
from sparring.errors import InputError
from sparring.processes.launch import Launch
from sparring.processes.process import Process

FIRST = "def act(turn): return turn['legal'][0]"


def pack(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return str(path)


@pytest.mark.parametrize("isolate", [False, True])
def test_a_zip_runs_with_its_own_modules_and_data(play, tmp_path, isolate):
    files = {
        "entry/bot.py": "import helper\ndef act(turn):\n print(helper.WORD)\n return turn['legal'][0]",
        "entry/helper.py": "WORD = open('data/word.txt').read()",
        "entry/data/word.txt": "hello",
        "__MACOSX/entry/._bot.py": "",
    }
    ended = play(pack(tmp_path / "team.zip", files), isolate=isolate)
    assert ended.forfeit is None and ended.log.startswith("hello")


@pytest.mark.parametrize("isolate", [False, True])
def test_a_zip_may_name_its_command(play, tmp_path, examples, isolate):
    files = {"bot.toml": 'command = "node centre.js"', "centre.js": (examples / "bots/centre.js").read_text()}
    assert play(pack(tmp_path / "team.zip", files), isolate=isolate).forfeit is None


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"a.py": "", "b.py": ""}, "team.zip: it needs a bot.py"),
        ({"bot.toml": "comand = 'x'"}, "team.zip: bot.toml: unknown key 'comand'. Did you mean 'command'"),
    ],
)
def test_a_zip_with_nothing_to_run_is_refused(load, tmp_path, files, problem):
    with pytest.raises(InputError, match=problem):
        load(pack(tmp_path / "team.zip", files))


@pytest.mark.parametrize(
    ("bot", "problem"),
    [
        ("absent.py", "absent.py: no such file"),
        ("absent.zip", "absent.zip: no such file"),
        ("cmd:", "not a command"),
        ("cmd:python 'bot.py", "no closing quotation"),
        ("cmd:no-such-program-here", "no such program"),
        (f"cmd:'{Path(__file__)}'", "not executable"),
        (Bot("cmd:true", directory=Path("/no/such/place")), "not a directory"),
        (Bot("cmd:true", environment={"A=B": "c"}), "cannot be set"),
    ],
)
def test_a_bot_that_cannot_run_is_refused_before_any_game(load, bot, problem):
    with pytest.raises(InputError, match=problem):
        load(bot)


def test_a_command_never_goes_through_a_shell(play, program):
    bot = program("print(sys.argv[1:], file=sys.stderr)") + " $HOME ; `id` '* x'"
    assert play(bot).log.strip() == "['$HOME', ';', '`id`', '* x']"


@pytest.mark.parametrize("isolate", [False, True])
def test_a_bot_gets_its_name_directory_and_environment(play, load, program, write, tmp_path, isolate):
    program("print(open('notes').read(), os.environ['LEVEL'], file=sys.stderr)", "home/run.py")
    write("mine", "home/notes")
    bot = Bot(f"'{sys.executable}' run.py", "Ada", tmp_path / "home", {"LEVEL": "3"})
    assert play(bot, isolate=isolate).log == "mine 3\n"
    assert load(bot).name == "Ada"


def test_a_fingerprint_follows_the_program_and_what_it_imports(load, write):
    bot = write("import helper\n" + FIRST)
    write("import deep", "helper.py")
    write("A = 1", "deep/__init__.py")
    before = load(bot).fingerprint
    write(FIRST, "rival.py")
    assert load(bot).fingerprint == before
    write("A = 2", "deep/__init__.py")
    edited = load(bot).fingerprint
    assert len({before, edited, load(Bot(bot, environment={"A": "1"})).fingerprint}) == 3


def test_a_commands_fingerprint_follows_its_words_and_the_files_they_name(load, program, write):
    bot = f"{program()} --weights={write('1', 'weights.bin')}"
    before = load(bot).fingerprint
    write("2", "weights.bin")
    assert len({before, load(bot).fingerprint, load(bot + " --fast").fingerprint}) == 3


def test_a_directorys_fingerprint_ignores_its_place_and_by_products(load, write, tmp_path):
    write(FIRST, "home/bot.py")
    before = load(Bot("bot.py", directory=tmp_path / "home")).fingerprint
    for name in ("debug.log", "__pycache__/bot.pyc", ".git/HEAD"):
        write("x", f"home/{name}")
    moved = Bot("bot.py", directory=Path(shutil.move(tmp_path / "home", tmp_path / "moved")))
    assert load(moved).fingerprint == before
    write("x", "moved/book.txt")
    assert load(moved).fingerprint != before


def test_load_agent_takes_bots(write):
    assert load_agent(write(FIRST), "connect4").choose("111111") == "2"
    with pytest.raises(InputError, match="--game"):
        load_agent(write(FIRST))


def test_only_a_directory_of_our_own_results_is_left_out_of_a_fingerprint(load, write, tmp_path):
    write(FIRST, "home/bot.py"), write("", "home/lib/book.db"), write("A = 1", "home/lib/brain.py")
    bot = Bot("bot.py", directory=tmp_path / "home")
    before = load(bot).fingerprint
    write("", "home/out/sparring.db")
    assert load(bot).fingerprint == before
    write("A = 2", "home/lib/brain.py")
    assert load(bot).fingerprint != before


def test_a_program_on_the_path_is_in_the_fingerprint_unless_it_runs_a_script(
    load, write, tmp_path, monkeypatch
):
    Path(write("1", "bin/engine")).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    bots = ["cmd:engine", f"cmd:engine {write('', 'book.bin')}", f"cmd:engine {write('', 'bot.js')}"]
    before = [load(bot).fingerprint for bot in bots]
    write("2", "bin/engine")
    assert [load(bot).fingerprint == old for bot, old in zip(bots, before, strict=True)] == [
        False,
        False,
        True,
    ]


def test_a_commands_fingerprint_does_not_depend_on_how_its_paths_are_spelled(
    load, write, tmp_path, monkeypatch
):
    write("", "home/run.sh")
    monkeypatch.chdir(tmp_path)
    paths = ("home/run.sh", "./home/../home/run.sh", tmp_path / "home/run.sh")
    assert len({load(f"cmd:sh {path} --book={path}").fingerprint for path in paths}) == 1


def test_files_of_one_name_in_a_bots_directory_are_told_apart(load, write, tmp_path):
    write("1", "old/weights"), write("2", "new/weights")
    old, new = (load(Bot(f"cat {age}/weights", directory=tmp_path)) for age in ("old", "new"))
    assert old.fingerprint != new.fingerprint


def test_a_neighbour_named_as_a_module_that_the_host_has_loaded_is_no_part_of_a_bot(load, play, write):
    bot = write(f"import {', '.join(HOST_MODULES)}\n{FIRST}")
    before = load(bot).fingerprint
    for name in HOST_MODULES:
        write("raise SystemExit", f"{name}.py")
    assert load(bot).fingerprint == before and play(bot).forfeit is None


def test_a_bot_does_not_inherit_unbuffered_output(play, program, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    assert play(program("print(os.environ.get('PYTHONUNBUFFERED'), file=sys.stderr)")).log == "None\n"


def test_a_bot_inherits_only_the_safe_variables(play, program, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "secret"), monkeypatch.setenv("TZ", "UTC")
    bot = program("print(*map(os.environ.get, ['CLOUD_KEY', 'TZ', 'LEVEL']), file=sys.stderr)")
    assert play(Bot(bot, environment={"LEVEL": "3"})).log == "None UTC 3\n"


@pytest.mark.parametrize(
    "line",
    [
        "open('weights.txt')",
        "Path(__file__).parent / 'weights.txt'",
        "open(f'{HERE}/weights.txt')",
        "open('weights' + str(n) + '.txt')",
        "glob('*.txt')",
        "[name for name in os.listdir() if name.endswith('.txt')]",
        "json.load(open('settings.json'))",
        "import loader",
    ],
)
def test_a_fingerprint_follows_the_data_that_a_script_names(load, write, line):
    bot = write(f"{line}\n{FIRST}")
    write('{"model": "weights.txt"}', "settings.json"), write("open('./weights.txt')", "loader/__init__.py")
    write("1", "weights.txt")
    before = load(bot).fingerprint
    write(FIRST, "rival.py"), write("1", "rival.txt"), write("1", "notes.md")
    assert load(bot).fingerprint == before
    write("2", "weights.txt")
    assert load(bot).fingerprint != before


@pytest.mark.parametrize("start", ["bot", "worker"])
def test_on_windows_what_needs_wsl_says_so(start, load, write, monkeypatch):
    bot = write(FIRST)
    starts = {
        "bot": lambda: load(bot, isolate=True),
        "worker": lambda: Process(Launch(["python"]), None, print, print),
    }
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        with pytest.raises(InputError, match="On Windows, use sparring in WSL"):
            starts[start]()


@pytest.mark.parametrize("line", ["open('debug.txt', 'a')", "(HERE / 'debug.txt').write_text('')"])
def test_a_file_that_a_script_only_writes_is_no_part_of_it(load, write, line):
    bot = write(f"{line}\n{FIRST}")
    before = load(bot).fingerprint
    write("x", "debug.txt")
    assert load(bot).fingerprint == before
