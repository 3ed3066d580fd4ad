"""Is the game fair?"""

import numpy as np
import pytest

import sparring
from sparring.errors import SparringWarning
from sparring.experiments.balance import balance
from sparring.web.balance_page import balance_page


class Wager:
    """A loaded die picks the winner, unless somebody has played `<b>`, which loses by 5."""

    moves = ("wait", "<b>")

    def __init__(self, edge=0.7, trap=False, seats=2):
        self.edge, self.trap, self.seats, self.seat, self.scores = edge, trap, seats, 0, None

    def legal_moves(self):
        return self.moves[: 1 + self.trap]

    def apply(self, move, rng):
        if move == "<b>":
            self.scores = [5 * (seat != self.seat) for seat in range(self.seats)]
        elif self.seat == self.seats - 1:
            winner = 0 if rng.random() < self.edge else rng.randrange(1, self.seats)
            self.scores = [3 * (seat == winner) for seat in range(self.seats)]
        self.seat = (self.seat + 1) % self.seats

    def outcome(self):
        return self.scores

    def observe(self, seat):
        return [self.seat]


def test_random_tic_tac_toe_has_its_known_shares(cli):
    found = cli("balance", "mnk", "random", "--games", 20_000, "--json").json
    for seat, share in zip(found["seats"], (737 / 1260, 121 / 420), strict=True):
        assert seat["low"] < share < seat["high"] < seat["low"] + 0.015
    assert found["draws"] == pytest.approx(8 / 63, abs=0.01) and found["length"] == pytest.approx(
        7.626, abs=0.03
    )
    assert found["margins"] is None and found["opening_moves"] == 0
    assert max(found["moves"], key=lambda use: use["winners"] - use["losers"])["move"] == "b2"
    assert sum(share for *_, share in found["lengths"]["bars"]) == pytest.approx(1)


def test_intervals_cover_a_planted_advantage():
    game = sparring.make_game(Wager, edge=0.5, seats=3)
    reports = [balance(game, games=100, seed=seed) for seed in range(100)]
    covered = [
        seat.low <= share <= seat.high
        for one in reports
        for seat, share in zip(one.seats, (0.5, 0.25, 0.25), strict=True)
    ]
    assert 0.91 < np.mean(covered) < 0.985
    assert sum(report.verdict.startswith("Seat 0 wins most") for report in reports) > 80


def test_margins_and_moves_tell_winners_from_losers():
    report = balance(sparring.make_game(Wager, trap=True), games=400)
    assert (report.margins.least, report.margins.most) == (3, 5)
    assert (report.telling_moves[0].move, report.telling_moves[0].winners) == ("<b>", 0)
    assert report.telling_moves[0].losers == pytest.approx(0.75, abs=0.07)
    for page in (balance_page([report]), report._repr_html_()):
        assert "&lt;b&gt;" in page and "<td><b>" not in page and '"row"><b>' not in page


def test_an_agent_with_one_game_gets_openings_and_repeats_do_not_count():
    def first(observation, mask):
        return mask.argmax()

    assert balance("connect4", first, 100).opening_moves == 4
    with pytest.warns(SparringWarning, match="only 1 games count"):
        assert balance("connect4", first, 100, opening_moves=0).seats[0].low < 0.25


@pytest.mark.parametrize("game", ["tanks", "lane", "hunt", "othello:size=6"])
def test_any_game_of_several_sides_has_a_report(game):
    report = balance(game, "scripted", 6)
    teams = {sparring.make_game(game).spec.seats[seat.seat].team: seat.wins for seat in report.seats}
    assert sum(teams.values()) + report.draws == pytest.approx(1)
    assert report.verdict in balance_page([report]).replace("&#39;", "'")


def test_a_sweep_lets_an_agent_play_under_other_options_with_a_notice(cli, tmp_path):
    flags = "--games", 20, "--sweep", "k=3..4", "--out", tmp_path / "page.html"
    done = cli("balance", "connect4", "pretrained:sims=0", *flags)
    assert (
        done.returncode == 0 and "k=3" in done.stdout and "It can play, but perhaps less well" in done.stderr
    )
    assert (tmp_path / "page.html").read_text().count('<section id="report-') == 2
    refused = cli("balance", "connect4", "pretrained", "--sweep", "width=7,8")
    assert refused.returncode == 2 and "was made for" in refused.stderr and not refused.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sweep", "k"], "expected KEY="),
        (["--sweep", "q=1"], "option 'q'"),
        (["--games", 0], "games must be"),
        (["--out", "a.txt"], ".html"),
    ],
)
def test_bad_input_is_named(cli, arguments, cause):
    done = cli("balance", "mnk", *arguments)
    assert done.returncode == 2 and cause in done.stderr
