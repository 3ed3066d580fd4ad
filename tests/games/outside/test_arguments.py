"""The spellings of outside games, and what is stored of them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.errors import InputError
from sparring.games.identity import GameIdentity
from sparring.games.loading import game_file, make_game, relative_to
from sparring.games.outside.arguments import OutsideArgument, parse_outside

AWKWARD = st.text("ab1 :=,'\"\\/.#{}", min_size=1, max_size=8)


@given(st.lists(AWKWARD, min_size=1, max_size=3), AWKWARD | st.integers() | st.booleans() | st.floats())
def test_any_command_and_option_survive_being_written_out(words, value):
    argument = OutsideArgument("outside", words).given({"key": value, "other": 1})
    assert parse_outside(str(argument)) == argument


@pytest.mark.parametrize(
    ("text", "words", "options"),
    [
        ("outside:node game.js:copies=2,hard=true", ["node", "game.js"], {"copies": 2, "hard": True}),
        ("outside:./game --size=3 'a:b=c'", ["./game", "--size=3", "a:b=c"], {}),
        ("dotaservice:127.0.0.1:13337:ticks=10", ["127.0.0.1:13337"], {"ticks": 10}),
    ],
)
def test_options_follow_the_first_colon_before_a_key(text, words, options):
    argument = parse_outside(text)
    assert (argument.words, argument.options) == (words, options)


def test_a_command_that_ends_in_py_is_not_a_game_file():
    assert game_file("outside:python3 game.py") is None


def test_a_reference_needs_neither_the_toml_file_nor_the_directory(load, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    game = load(relative_to("outside:outside/game.toml:rounds=5", examples))
    assert (game.label, game.most_slots) == ("outside:quickdraw:rounds=5", 8)
    assert "toml" not in game.reference
    again = load(game.reference)
    assert (again.reference, again.spec) == (game.reference, game.spec)
    assert "node" not in GameIdentity.of(game).model_dump_json()


@pytest.mark.parametrize("name", ["outside:touch ran", "unity-tanks:touch ran", "dotaservice:127.0.0.1:9"])
@pytest.mark.parametrize("built_in", [False, True])
def test_a_stored_identity_never_leads_to_a_command(name, built_in):
    assert GameIdentity(name=name, options={"copies": 1}, version=1, built_in=built_in).reference is None


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("outside:", "names no command"),
        ("outside:node 'game.js", "no closing quotation"),
        ("outside:no-such-program", "outside:no-such-program: cannot run no-such-program: no such program"),
        ("outside:plain.js", "write ./plain.js, or name what runs it"),
        ("unity-tanks:./plain.js", "it is not executable"),
        ("outside:node plain.js:copies=0", "option 'copies' = 0"),
        ("outside:node plain.js:copies=2,fast", "expected KEY=VALUE, got 'fast'"),
        ("outside:node plain.js:directory=nowhere", "nowhere: no such directory"),
        ("outside:missing.toml", "missing.toml"),
        ("outside:typo.toml", "typo.toml: unknown key 'comand'. Did you mean 'command'"),
        ("outside:nested.toml", "nested.toml: option 'sizes'"),
        ("unity-tanks:node:observation=image", "needs level="),
        ("unity-tanks:node:bullets=3", "the build's to decide"),
        ("dotaservice:127.0.0.1:99999", "a port is from 1 to 65535"),
        ("dotaservice:127.0.0.1:9:copies=2", "needs as many addresses"),
        ("dotaservice:127.0.0.1:9:tick=2", "Did you mean 'ticks'"),
    ],
)
def test_a_bad_argument_is_refused_before_anything_runs(reference, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain.js").touch()
    (tmp_path / "typo.toml").write_text('comand = "node"')
    (tmp_path / "nested.toml").write_text('command = "node"\noptions.sizes = [1, 2]')
    with pytest.raises(InputError, match=message):
        make_game(reference)


def test_a_toml_file_may_have_a_capital_suffix_and_no_break_spaces(tmp_path):
    (tmp_path / "GAME.TOML").write_text('command = "node\xa0game.js"', "utf-8")
    assert parse_outside(f"outside:{tmp_path / 'GAME.TOML'}").resolved().words == ["node", "game.js"]
