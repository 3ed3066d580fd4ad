"""Pages of games in which returns decide, and of games whose seats are not a plain first and second."""

import re
from dataclasses import replace

import pytest
from reading import text_of
from stores import at, game, new_run, new_tournament

import sparring
from sparring.store.records import SCORED_FACT, Counts, Series, Snapshot

pytestmark = pytest.mark.filterwarnings("ignore::sparring.errors.SparringWarning")


def hands(patient, eager):
    """The patient player loses three hands in four, and gains a chip a hand."""
    gains = [-1, -1, -1, 7] * 50
    return [
        game(
            *((([patient, eager], [gain, -gain])) if n % 3 else ([eager, patient], [-gain, gain])),
            scored=True,
        )
        for n, gain in enumerate(gains)
    ]


def test_returns_decide_the_standings_the_cross_table_and_a_match(tmp_path, visit):
    with new_tournament(tmp_path / "cup", ["eager", "patient"]) as store:
        store.add_games(hands("patient", "eager"))
    client, keys = visit(tmp_path), ("return", "return_low", "return_high", "elo")
    shown, rated = client.json("/tournaments/cup/standings")["items"], sparring.rate(tmp_path / "cup")
    assert [row["agent"]["name"] for row in shown] == ["patient", "eager"]
    for listed, expected in zip(shown, rated.to_json()["players"], strict=True):
        assert [listed[key] for key in keys] == pytest.approx([expected[key] for key in keys])
    assert client.json("/tournaments/cup/cross-table")["returns"] == [[None, 1], [-1, None]]
    page = client.get("/tournaments/cup")
    assert re.search(r"Highest return patient .* Mean return .* patient \+[\d.]+ ±0\.", text_of(page))
    assert re.findall(r"--score:(\d+)", page.text) == ["100", "0"]
    assert "patient is the better" in text_of(client.get("/tournaments/cup/matches/1/2"))
    assert "patient eager +7 · −7" in text_of(client.get("/tournaments/cup/games"))
    for end in ("", "/teams", "/teams/2", "/agents/2", "/matches/2/1"):
        assert not re.search(r"\b25(\.0)?%", text := text_of(client.get(f"/tournaments/cup{end}"))), text


def test_one_pair_does_not_stand_for_many_unpaired_games(tmp_path, visit):
    played = [game("ab", [gain, -gain], scored=True) for gain in (-2, -2, *[4] * 10)]
    with new_tournament(tmp_path / "cup", "ab") as store:
        numbered = zip((0, 1, *range(2, 22, 2)), played, strict=True)
        store.add_games([(replace(result, number=number), replay) for number, (result, replay) in numbered])
    assert visit(tmp_path).json("/tournaments/cup/matches/1/2")["return"] == 3


def test_a_matchs_page_gives_the_returns_that_the_match_did(tmp_path, visit):
    pytest.importorskip("pyspiel")
    played = sparring.match(
        "openspiel:leduc_poker", "a=random", "b=random", 40, out=tmp_path / "cup"
    ).to_json()
    shown = visit(tmp_path).json("/tournaments/cup/matches/1/2")
    for key in ("return", "return_low", "return_high", "opponent_return"):
        assert shown[key] == pytest.approx(played[key])
    assert (shown["better"] or {}).get("name") == played["better"]


def test_a_leagues_map_shows_returns(tmp_path, visit):
    with new_run(tmp_path / "run") as store:
        for n, name in enumerate(["main-1", "main-2"]):
            store.add_snapshot(Snapshot(name, name, None, "due", at(n), status="pooled"))
        store.add_games(hands("main-1", "random"))
        store.add_series(1, [Series("evaluation", "main-2", "main-1", Counts(10, 0, 30, 80))])
        store.add_metrics(at(1), {"eval/score_vs_random": 0.6, "eval/return_vs_random": 1.25})
    client = visit(tmp_path)
    assert client.json("/runs/run/payoffs")["returns"] == [[None, -1, None], [1, None, -2], [None, 2, None]]
    assert client.json("/runs/run/league")["best"]["name"] == sparring.league_report(tmp_path / "run").best
    assert client.json("/runs/run/matches/2/1")["return"] == 2
    assert "Return vs random 1.25" in text_of(client.get("/runs/run"))
    assert "Row's mean return" in text_of(client.get("/runs/run/league"))


@pytest.mark.parametrize("stored_games", [0, 40])
def test_a_scored_leagues_ratings_and_nash_are_those_of_its_report(tmp_path, visit, stored_games):
    names = ["main-1", "main-2", "main-3"]
    with new_run(tmp_path / "run") as store:
        for n, name in enumerate(names):
            store.add_snapshot(Snapshot(name, name, None, "due", at(n), status="pooled"))
        store.set_fact(SCORED_FACT, True)
        store.add_games(hands("main-1", "random")[:stored_games])
        cycle = zip(names, [*names[1:], names[0]], (8, 20, 30), strict=True)
        store.add_series(1, [Series("evaluation", a, b, Counts(2, 0, 3, margin)) for a, b, margin in cycle])
    client, report = visit(tmp_path), sparring.league_report(tmp_path / "run")
    assert client.json("/runs/run/league")["nash"] == pytest.approx(report.nash)
    shown = {item["agent"]["name"]: item["return"] for item in client.json("/runs/run/standings")["items"]}
    assert shown == pytest.approx({name: rating.mean_return for name, rating in report.ratings.items()})


def test_a_lone_agents_return_has_its_interval(tmp_path, visit):
    with new_run(tmp_path / "run") as store:
        for second in (1, 2):
            figures = {"": second, "_low": second - 0.5, "_high": second + 0.5}
            store.add_metrics(
                at(second), {f"eval/mean_return{end}": figure for end, figure in figures.items()}
            )
    client = visit(tmp_path)
    [line] = client.json("/runs/run/strength")["lines"]
    assert (line["low"], line["y"], line["high"]) == ([0.5, 1.5], [1, 2], [1.5, 2.5])
    assert "with 95% interval" in text_of(client.get("/runs/run"))


def test_three_seats_have_an_advantage_and_their_wins(tmp_path, visit):
    with new_tournament(tmp_path / "cup", "abc", ["player"] * 3) as store:
        store.add_games([game(seated, [1, 0, -1]) for seated in ("abc", "bca")] + [game("cab", [-1, 0, 1])])
    client = visit(tmp_path)
    standings = client.json("/tournaments/cup/standings")
    assert standings["seat_advantage"] > 0 and standings["seat_wins"] == [2, 0, 1]
    assert "Won by seat 1 2 67% Won by seat 2 0 0% Won by seat 3 1 33%" in text_of(
        client.get("/tournaments/cup")
    )


def test_the_first_seat_is_the_one_that_moves_first(tmp_path, visit):
    with new_tournament(tmp_path / "cup", "ab") as store:
        store.set_fact("event", store.fact("event") | {"first": 1})
        store.add_games([game(seated, [-1, 1]) for seated in ("ab", "ba") * 5])
    client = visit(tmp_path)
    advantage = client.json("/tournaments/cup/standings")["seat_advantage"]
    assert 0 < advantage == pytest.approx(sparring.rate(tmp_path / "cup").seat_advantage)
    assert "First seat Second seat Result Steps Ending 10 a b 1 – 0" in text_of(
        client.get("/tournaments/cup/games")
    )
