"""Tables of results in the shapes that sports sites, arenas, clubs and scripts write."""

import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.errors import InputError, SparringWarning
from sparring.formats.results import read_results
from sparring.formats.table import parse_columns

GAMES = [("North", "South", 1), ("South", "East", 0.5), ("East", "North", 0)]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "games.csv").write_text(text.replace(" / ", "\n") + "\n", "utf-8")
        return tmp_path / "games.csv"

    return save


def games_in(path, columns=None, codes=None):
    records = read_results(path, columns=parse_columns(columns), codes=codes)
    return [(records.names[a], records.names[b], score) for a, b, score in records.rows()]


def table(header, *results):
    """Write `GAMES` under a header, with these cells after the two names."""
    return " / ".join(
        [header, *(f"{a},{b},{cells}" for (a, b, _), cells in zip(GAMES, results, strict=True))]
    )


@pytest.mark.parametrize(
    "text",
    [
        table("model_a,model_b,winner", "model_a", "tie (bothbad)", "model_b"),
        table("model_a,model_b,winner", "A", "both_bad", "B"),
        table("model_a,model_b,winner_model_a,winner_model_b,winner_tie", "1,0,0", "0,0,1", "0,1,0"),
        table("left,right,winner", "left", "tie", "right"),
        table("Player 1,Player 2,Winner", "North", "Draw", "north"),
        table("Player 1,Player 2,Winner", "1", "draw", "2"),
        table("player_a,player_b,outcome", "North wins", "Drawn", "North won by 3"),
        table("player0,player1,reward0,reward1", "1,-1", "0,0", "-1,1"),
        table("p1,p2,result", "Win", "draw", "LOSS"),
        table("p1,p2,result", "W", "D", "L"),
        table("p1,p2,result", "1", "0", "-1"),
        table("p1,p2,result", "6-4 3-6 7-6(5)", "1-1", "0-6 0-6"),
        table("team1,team2,result,winner", "runs,North", "tie,tie", "wickets,North"),
        table("team1,team2,score1,score2,winner", "2,1,North", "1,1,", "0,1,North"),
        table("first,second,result", "2-1", "0-0", "1-3"),
        table("Home,Away,Score", "2:1 (aet)", "0 \u2013 0", "0-1"),
        table("Home,Away,Result", "1", "X", "2"),
        table("Home,Away,Result", "Home win", "Draw", "Away win"),
        table(
            "HomeTeam,AwayTeam,FTHG,FTAG,FTR,HTHG,HTAG,HTR,HS,AS",
            "2,1,H,0,1,A,3,4",
            "0,0,D,0,0,D,1,1",
            "1,3,A,1,0,H,2,2",
        ),
        table("HomeTeam,AwayTeam,FTHG,FTAG", "2,1", "0,0", "1,3"),
        table("Home,Away,HG,AG,Res", "2,1,H", "0,0,D", "1,3,A"),
        table("home_team,away_team,home_score,away_score,neutral", "10,9,FALSE", "0.0,0.0,TRUE", "1,3,FALSE"),
        table(
            "team_home,team_away,score_home,score_away,home_team_id,away_team_id",
            "2,1,1,2",
            "0,0,2,3",
            "1,3,3,1",
        ),
        table("white_id,black_id,winner,white_rating,black_rating", "white,1,2", "draw,1,2", "black,1,2"),
        table("white,black,result", "W+R", "=", "B+3.5"),
        table("bot_a,bot_b,wins_a,draws,wins_b", "1,0,0", "0,1,0", "0,0,1"),
        table("home,away,home1,home2,away1,away2,result", "1,1,0,1,2-1", "0,0,0,0,0-0", "1,0,2,1,1-3"),
        table("home,away,home_score,away_score,result", "7,3,4", "3,3,0", "0,6,-6"),
        table("p1,p2,score1,score2", '"1,250.5",999', '"1.250,5",1250.5', '9,"1,000,000"'),
        table("team,opponent,result", "W", "T", "L"),
        table("team,opponent,gf,ga", "2,1", "1,1", "0,1"),
        "away,away_goals,home,home_goals / South,1,North,2 / East,0,South,0 / North,3,East,1",
        "| first | second | result | / |---|:---:|---| / "
        "| North | South | 1 | / | South | East | ½ | / | East | North | 0 |",
        "game,player,score / 1,North,9 / 2,South,4 / 1,South,-2 / 2,East,4 / 3,East,0 / 3,North,1",
        "match_id,agent,result / "
        "1,North,win / ,South,loss / 2,South,draw / ,East,draw / 3,East,loss / ,North,win",
    ],
)
def test_each_shape_is_read_with_no_option(saved, text):
    with warnings.catch_warnings(action="error"):
        assert games_in(saved(text)) == GAMES


@pytest.mark.parametrize(
    ("text", "columns", "codes"),
    [
        (table("Heim,Gast,Ergebnis", "2:1", "0:0", "1:3"), "first=Heim,second=gast,result=Ergebnis", None),
        (table("H,A,R", "H", "D", "A"), "first=H,second=A,result=R", None),
        (table("H,A,x,y", "2,1", "0,0", "1,3"), "first=H,second=A,first_score=x,second_score=y", None),
        (table('first,second,result,"late, +1"', "0,1", "0,0.5", "1,0"), "result=late, +1", None),
        (table("first,second,result,games", "1,7", "0.5,7", "0,7"), "count=", None),
        (table("first,second,result", "2", "1", "0"), None, ["2", "1", "0"]),
        (table("first,second,winner", "0", "", "1"), None, ["0", "", "1"]),
        (table("first,second,result", "Sieg", "Patt", "aus"), None, ["sieg", "patt", "aus"]),
    ],
)
def test_options_name_any_other_columns_and_codes(saved, text, columns, codes):
    assert games_in(saved(text), columns, codes) == GAMES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            table("Heim,Gast,Ergebnis", "1", "0", "1"),
            "headings found are 'Heim', 'Gast', 'Ergebnis'.*--columns",
        ),
        (table("first,second,result", "2", "1", "0"), "points.*--codes 2,1,0.*number.*--codes 1,0,2"),
        (table("first,second,winner", "0", "1", "1"), "points.*number"),
        (
            table("first,second,result", "1-0", "0-0", "0-1"),
            "line 3: 0-0 may be a draw, or a game that nobody",
        ),
        (table("first,second,result,games", "3-2,5", "1-1,2", "0-1,1"), "count=games, or --columns count="),
        (table("first,second,result,count", "1,2.5", "1,1", "0,1"), "line 2: '2.5' is not a count"),
        (table("home,away,team1,team2,result", *["a,b,1"] * 3), "first=home,second=away or .*first=team1"),
        (table("home,away,hg,ag,result", "2,1,1", "0,0,0", "0,3,0"), "disagree.*result=result.*result= "),
        ("p1,p2,p3,p4,result / a,b,c,d,1", r"two teams, or all rivals.*first=p1\+p2,second=p3\+p4.*order="),
        ("p1,p2,p3,p4,score1,score2 / a,b,c,d,1,0", "two teams, or all rivals"),
        ("race,driver,position,rank / 1,a,1,2 / 1,b,2,1", "rank=rank or --columns rank=position"),
        ("round,player,rank / 1,a,1 / 1,b,2 / 1,a,2", "line 4: 'a' is in this game twice.*game=.*seat="),
        ("game,player,team,score / 1,a,x,1 / 1,b,x,2 / 1,c,y,0", "rivals, give --columns team=.*partners"),
    ],
)
def test_a_table_that_could_mean_two_things_names_both_and_the_option(saved, text, message):
    with pytest.raises(InputError, match=message):
        games_in(saved(text))


def test_winner_and_loser_columns_show_no_seats(saved):
    rows = (
        "winner_id,winner_name,winner_rank,loser_id,loser_name,score"
        + " / 1,a,9,2,b,6-0" * 30
        + " / 2,b,1,1,a,7-5" * 10
    )
    standings = sparring.rate(saved(rows), prior=0)
    assert (standings.seat_advantage, standings.seat_wins) == (None, [])
    assert standings.compare("a", "b").expected_score == pytest.approx(0.75)


@given(
    st.lists(st.tuples(st.permutations("abc"), st.sampled_from([0, 0.5, 1]), st.integers(1, 9)), min_size=1)
)
def test_counted_rows_rate_as_repeated_rows_do(tmp_path_factory, rows):
    counted, repeated = (tmp_path_factory.getbasetemp() / name for name in ("counted.csv", "repeated.csv"))
    counted.write_text(
        "white,black,result,games\n" + "".join(f"{a},{b},{s},{n}\n" for (a, b, _), s, n in rows)
    )
    repeated.write_text("white,black,result\n" + "".join(f"{a},{b},{s}\n" * n for (a, b, _), s, n in rows))
    with warnings.catch_warnings(action="ignore"):
        one, other = sparring.rate(counted), sparring.rate(repeated)
    assert one.games == other.games and one.to_json()["cross_table"] == other.to_json()["cross_table"]
    assert one.ratings.elo == pytest.approx(other.ratings.elo, abs=0.01)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("team1_player1,team1_player2,team2_player1,team2_player2,result / a,b,c,d,1", None),
        ("Home Player 1,Home Player 2,Away Player 1,Away Player 2,Winner / a,b,c,d,home", None),
        ("player1_team1,player2_team1,player1_team2,player2_team2,result / a,b,c,d,1", None),
        ("a1,a2,b1,b2,score_a,score_b / a,b,c,d,10,3", None),
        ("winner1,winner2,loser1,loser2 / a,b,c,d", None),
        ("game,team,player,rank / 1,x,a,1 / 1,y,c,2 / 1,x,b,1 / 1,y,d,2", None),
        ("p1,p2,p3,p4,result / a,b,c,d,1", "first=p1+p2,second=p3+p4"),
        ("p1,p2,p3,p4,score1,score2 / a,b,c,d,10,3", "first=p1+p2,second=p3+p4"),
    ],
)
def test_partners_are_never_rated_as_opponents(saved, text, columns):
    standings = sparring.rate(saved(text), columns=columns, seat_advantage=False)
    elo = {player.name: player.elo for player in standings.players}
    assert elo["a"] == pytest.approx(elo["b"]) == pytest.approx(-elo["c"]) and elo["a"] > 50
    assert standings.to_json()["cross_table"]["wins"] == [[0, 0, 1, 1]] * 2 + [[0] * 4] * 2


@pytest.mark.parametrize(
    "text",
    [
        "game,player,rank / 1,a,1 / 1,b,2 / 1,c,3 / 2,c,2 / 2,b,1",
        "season,round,driver,position / 1,1,c,DNF / 1,1,a,1st / 1,1,b,2nd / 2,1,b,1 / 2,1,c,2 / 2,1,a,DNS",
        "1st,2nd,3rd / a,b,c / b,c,",
        "player1,player2,player3,score1,score2,score3 / c,a,b,0,9,5 / b,c,,2,1,",
        "player1,rank1,player2,rank2,player3,rank3 / c,3,a,1,b,2 / b,1,c,2,,",
    ],
)
def test_finishing_orders_may_differ_in_size(saved, text):
    result = sparring.rate(saved(text), seat_advantage=False).to_json()
    assert [(player["name"], player["games"]) for player in result["players"]] == [
        ("a", 1),
        ("b", 2),
        ("c", 2),
    ]
    assert (result["games"], result["cross_table"]["wins"]) == (2, [[0, 1, 1], [0, 0, 2], [0, 0, 0]])


def test_the_order_of_a_games_rows_is_not_taken_for_its_seats(saved):
    rows = [
        f"{game},{name},{place}"
        for game, order in enumerate(["abc", "bca", "acb"])
        for place, name in enumerate(order)
    ]
    assert sparring.rate(saved(" / ".join(["game,player,rank", *rows]))).seat_advantage is None


def test_games_listed_once_for_each_player_get_a_warning(saved):
    with pytest.warns(SparringWarning, match="once for each player"):
        games_in(saved("team,opponent,result / a,b,W / b,a,L"))


def test_doubles_in_one_cell_get_a_warning(saved):
    with pytest.warns(SparringWarning, match="'a & b' is rated as one player"):
        games_in(saved("first,second,result / a & b,c & d,1 / a & c,b & d,0"))


def test_a_walkover_is_no_win(saved):
    with pytest.warns(SparringWarning, match="1 unplayed"):
        assert games_in(saved("winner,loser,score / a,b,6-4 6-4 / b,a,W/O")) == [("a", "b", 1)]
