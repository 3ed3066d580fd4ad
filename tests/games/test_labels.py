import pytest

from sparring import make_game
from sparring.games.identity import GameIdentity


@pytest.mark.parametrize(
    ("given", "label"),
    [
        ("mnk", "mnk:m=3,n=3,k=3"),
        ("lane", "lane"),
        ("lane:sight=6,heroes=2", "lane:heroes=2"),
        ("hunt:turns=20,preset=large,width=30", "hunt:preset=large,turns=20"),
        ("hunt:preset=large,width=10", "hunt:preset=large,width=10"),
        ("tanks:level=Open", "tanks:level=open"),
    ],
)
def test_a_label_with_many_options_lists_only_the_changed_ones(given, label):
    game = make_game(given)
    identity = GameIdentity.of(game)
    assert game.label == identity.title == label
    assert make_game(label).options == game.options == identity.options
    assert game.reference.count("=") == identity.reference.count("=") == len(game.options)


def test_a_users_game_has_a_short_label_and_its_stored_title_is_its_name(tmp_path):
    (tmp_path / "many.py").write_text(
        "class Many:\n"
        "    moves, seat = [0], 0\n"
        "    def __init__(self, a=1, b=1, c=1, d=1, e=1, f=1, g=1): pass\n"
        "    legal_moves = apply = outcome = observe = lambda *_: [0]\n"
    )
    game = make_game(tmp_path / "many.py", c=2)
    assert (game.label, GameIdentity.of(game).title) == ("many:c=2", "many")


@pytest.mark.parametrize(
    ("made_for", "given", "differences"),
    [
        ("lane:sight=7", "lane:sight=7,heroes=2", "lane:heroes=1, not lane:heroes=2"),
        ("lane:sight=7", "hunt", "lane:sight=7.0, not hunt"),
        ("mnk", "mnk:m=4", "mnk:m=3,n=3,k=3, not mnk:m=4,n=3,k=3"),
    ],
)
def test_a_mismatch_names_what_differs(made_for, given, differences):
    assert GameIdentity.of(make_game(made_for)).differences(make_game(given)) == differences
