import os

from sparring.games.outside.arguments import PROTOCOLS


def test_the_list_of_games_fits_a_narrow_terminal_and_names_every_prefix(cli):
    shown = cli("games", env=os.environ | {"COLUMNS": "80"}).stdout
    listed = cli("games", "--json").json
    (lane,) = (game for game in listed["games"] if game["name"] == "lane")
    assert "…" not in shown and "heroes=1" in shown and f" {len(lane['options']) - 3} " in shown
    assert sorted(listed["outside"]) == sorted(PROTOCOLS)
    assert all(f"{prefix}:" in shown for prefix in (*listed["adapters"], *PROTOCOLS))
