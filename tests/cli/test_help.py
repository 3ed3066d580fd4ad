import os
import runpy
import shlex
from pathlib import Path

import pytest

import sparring

COMMANDS = dict(runpy.run_path(str(Path(__file__).parents[2] / "docs" / "write_reference.py"))["commands"]())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_takes_json_and_has_an_example_that_parses(name):
    command, start = COMMANDS[name], f"Example: {name} "
    assert command.epilog.startswith(start)
    assert "json" in command.make_context(name, shlex.split(command.epilog.removeprefix(start))).params


def test_the_version_is_shown(cli):
    assert cli("--version").stdout == f"sparring {sparring.__version__}\n"


def test_help_is_plain_when_piped_and_ends_with_the_example(cli):
    shown = cli("rate", "--help").stdout
    assert "\x1b" not in shown and shown.strip().endswith("sparring rate games.csv --anchor random")


def test_a_shell_can_complete_a_command(cli):
    asking = {"_SPARRING_COMPLETE": "complete_bash", "COMP_WORDS": "sparring tour", "COMP_CWORD": "1"}
    assert cli(env=os.environ | asking).stdout.split() == ["tournament"]
