"""The replies that the host of a Python file makes of what `act` returns."""

import json
import subprocess
import sys

import pytest

from sparring.agents.bots import host


@pytest.mark.parametrize(
    ("returned", "reply"),
    [
        ("{'move': '4', 'stats': {'nodes': np.int64(9)}}", {"move": "4", "stats": {"nodes": 9}}),
        ("{'move': {'move': 1, 'aim': 2}, 'stats': {}}", {"move": {"move": 1, "aim": 2}, "stats": {}}),
        ("{'move': 'up', 'stats': 'show'}", {"move": {"move": "up", "stats": "show"}}),
        ("{'move': '4'}", {"move": {"move": "4"}}),
    ],
)
def test_statistics_are_told_apart_from_an_action_with_several_heads(write, returned, reply):
    bot = write(f"import numpy as np\ndef act(turn): return {returned}")
    requests = '{"type": "hello", "id": 1}\n{"type": "act", "id": 2}\n'
    command = [sys.executable, "-P", host.__file__, bot]
    done = subprocess.run(command, input=requests, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout.splitlines()[1]) == {"id": 2, **reply}
