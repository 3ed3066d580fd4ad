"""Which of a player's terms come first."""

import sys

import pytest

from sparring import make_game
from sparring.arena.entrants.roster import Entrant
from sparring.arena.execution.loading import load_entrant
from sparring.arena.execution.terms import with_terms
from sparring.arena.plan import EventPlan

pytest.importorskip("pyspiel")


def test_terms_by_name_come_before_those_in_the_command_and_then_those_for_all():
    plan = EventPlan(depth=["new=1", "9"], nodes=["50"], tc=["3"])
    (entrant,) = with_terms([Entrant(f"uci:{sys.executable} depth=5 nodes=7", "new")], plan)
    terms = load_entrant(entrant, make_game("openspiel:chess"), plan.bot_limits()).terms
    assert (terms.depth, terms.nodes, terms.tc.seconds) == (1, 7, 3)
