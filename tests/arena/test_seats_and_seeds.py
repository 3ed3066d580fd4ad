"""The first seat is the one that moves first, and a bot cannot foresee its deals."""

import csv
import sqlite3
from contextlib import closing

import pytest

import sparring
from sparring.errors import SparringWarning


@pytest.mark.parametrize("noted", [True, False], ids=["noted", "from the replays"])
@pytest.mark.parametrize("game", ["openspiel:chess:max_steps=4", "hunt", "connect4"])
def test_an_export_names_first_the_player_who_moved_first(game, noted, stored, tmp_path):
    sparring.match(game, "a=random", "b=random", games=1, out=tmp_path / "out")
    if not noted:
        with closing(sqlite3.connect(tmp_path / "out" / "sparring.db")) as database, database:
            database.execute("UPDATE facts SET value = json_remove(value, '$.first')")
    ((_, replay),) = stored(tmp_path / "out")
    with pytest.warns(SparringWarning, match="seats were not varied"):
        standings = sparring.rate(tmp_path / "out")
    standings.export(tmp_path / "games.pgn")
    standings.export(tmp_path / "games.csv")
    mover = replay.players[int(replay.actions[0][0][0])]
    assert f'[White "{mover}"]' in (tmp_path / "games.pgn").read_text()
    assert next(csv.DictReader((tmp_path / "games.csv").read_text().splitlines()))["first"] == mover


def test_the_role_called_first_moves_first(stored, tmp_path):
    roles = {"first": ["white=random"], "second": ["black=random"]}
    result = sparring.tournament("openspiel:chess:max_steps=4", [], tmp_path / "out", games=2, roles=roles)
    assert {player.name for player in result.players} == {"white as first", "black as second"}
    assert {replay.players[replay.actions[0][0][0]] for _, replay in stored(tmp_path / "out")} == {"white"}


def test_three_seats_have_their_advantages_fitted_and_their_wins_counted(own_game, stored, tmp_path):
    result = sparring.tournament(own_game("race"), ["random"] * 3, tmp_path / "out", games=30).to_json()
    outcomes = [game.outcomes for game, _ in stored(tmp_path / "out")]
    outright = [game.index(max(game)) for game in outcomes if game.count(max(game)) == 1]
    assert len(result["seat_advantages"]) == 3 and outright
    assert result["seat_wins"] == [outright.count(seat) for seat in range(3)]


def test_a_bot_gets_deals_that_nobody_could_have_recorded(own_game, bot, stored, tmp_path):
    def deals(name, **options):
        result = sparring.match(
            own_game("guess"), bot("guesser"), "random", 12, out=tmp_path / name, **options
        )
        return result.seed, [replay.texts[0] for _, replay in stored(tmp_path / name)]

    (seed, first), (other_seed, second) = deals("first"), deals("second")
    assert seed != other_seed and first != second
    assert deals("first", resume=True) == deals("again", seed=seed) == (seed, first)


def test_the_seed_stays_0_with_no_secrets_or_no_bot(own_game, connect4, bot):
    assert sparring.match(connect4, bot("leftmost"), "random", 2).seed == 0
    assert sparring.match(own_game("guess"), "random", "random", 2).seed == 0
