import pytest
from contests import small_contest, tokens_for
from hypothesis import given
from hypothesis import strategies as st

from sparring.agents.amqp.images import parse_image
from sparring.contest import teams
from sparring.contest.records import Team
from sparring.contest.spreadsheets import csv_text, read_teams
from sparring.errors import InputError, SparringWarning


@pytest.fixture
def contest(tmp_path):
    with small_contest(tmp_path) as opened:
        yield opened


def test_a_token_is_stored_only_as_a_hash_and_can_be_revoked(contest):
    tokens, organisers = tokens_for(contest, "Red", "Blue"), teams.issue_token(contest, None)
    assert teams.holder_of(contest, tokens["red"]) == teams.TokenHolder("red")
    assert teams.holder_of(contest, organisers) == teams.TokenHolder(None)
    assert not any(
        tokens["red"][5:].encode() in path.read_bytes() for path in contest.directory.glob("contest.db*")
    )
    assert teams.revoke_tokens(contest, "Red") == 1
    assert teams.holder_of(contest, tokens["red"]) is None
    assert teams.holder_of(contest, teams.issue_token(contest, "red")) == teams.TokenHolder("red")
    assert teams.revoke_tokens(contest, None) == 1
    assert teams.holder_of(contest, organisers) is None
    assert teams.holder_of(contest, tokens["blue"])


def test_teams_are_added_all_or_none(contest):
    with pytest.raises(InputError, match="'red team!' would be called 'red-team', as 'Red Team' already is"):
        tokens_for(contest, "Blue", "Red Team", "red team!")
    assert teams.list_teams(contest) == []


@given(st.text(min_size=1))
def test_any_title_gives_a_name_that_suits_an_image(title):
    name = teams.name_for(title)
    assert parse_image(f"example.org/{name}:1").team == name == teams.name_for(name)


def test_titles_in_other_scripts_stay_apart():
    assert teams.name_for("Les Échecs!") == "les-echecs"
    assert len({teams.name_for(title) for title in ("红队", "蓝队", "红队 1", "蓝队 1")}) == 4


@pytest.mark.parametrize(
    "content",
    [
        b"team,members\nR\xc3\xa9d,Ada; Bob\nBlue,Cy\n",
        b'\xef\xbb\xbfTeams\r\n\r\n"Team Name";Student;Mark\r\n'
        b"R\xc3\xa9d;Ada;1,5\r\n;;\r\nBlue;Cy;2\r\nr\xc3\xa9d ;Bob;1\r\n",
        "name\tgroup\nAda\tRéd\nBob\tRéd\nCy\tBlue".encode("utf-16"),
        "Team ID,Name,Members\n1,Réd,Ada; Bob\n2,Blue,Cy".encode(),
        "Team No.,Name\nRéd,Ada\nRéd,Bob\nBlue,Cy".encode(),
        "Members, TEAM\nAda; Bob, Réd\nCy, Blue".encode("cp1252"),
    ],
)
def test_a_list_of_teams_reads_however_it_was_saved(tmp_path, content):
    (tmp_path / "teams.csv").write_bytes(content)
    assert read_teams(tmp_path / "teams.csv") == [Team("red", "Réd", "Ada; Bob"), Team("blue", "Blue", "Cy")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Red\nBlue\n", "no header with a column 'team'"),
        ("Name,Preferred team\nAda,Red\n", "--columns 'team=Preferred team' or --columns 'team=Name'"),
        ("Squadra,Nome\nRed,Ada\n", "The headings found are 'Squadra', 'Nome'"),
        ("team,members\nRed,Ada,Bob\n", "line 2: more cells"),
        ('team,members\n"Red,Ada\nBlue,Cy\n', "line 2: unexpected end"),
        ("team\n", "lists no teams"),
    ],
)
def test_a_broken_list_names_its_line(tmp_path, text, message):
    (tmp_path / "teams.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_teams(tmp_path / "teams.csv")


@pytest.mark.parametrize(
    "question",
    [
        "What is your team name?",
        "Your team's name (keep it\nshort)",
        "Which group are you in?",
        "Name of your team",
    ],
)
def test_a_forms_question_is_the_heading_of_the_teams(tmp_path, question):
    rows = "".join(
        f"1/2/2027,{team},{name}\n" for team, name in [("Red", "Ada"), ("Red", "Bob"), ("#1", "Cy")]
    )
    (tmp_path / "teams.csv").write_text(f'Timestamp,"{question}",Name\n{rows}')
    assert read_teams(tmp_path / "teams.csv") == [Team("red", "Red", "Ada; Bob"), Team("1", "#1", "Cy")]


def test_a_student_with_no_team_is_named_and_left_out(tmp_path):
    (tmp_path / "teams.csv").write_text("identifier,github_id,name,group_name\ns1,1,Ada,Red\ns2,,,\n")
    with pytest.warns(SparringWarning, match=r"no team: 's2' \(line 3\)"):
        assert [team.name for team in read_teams(tmp_path / "teams.csv")] == ["red"]


def test_the_command_takes_headings_and_an_encoding(cli, contest, tmp_path):
    (tmp_path / "teams.csv").write_text("Команда;Имя\nRed;Ада\n", "cp1251")
    options = "--columns", "team=Команда,members=Имя", "--encoding", "cp1251", "--json"
    (team,) = cli("contest", "team", "import", contest.directory, tmp_path / "teams.csv", *options).json[
        "teams"
    ]
    assert (team["title"], team["members"]) == ("Red", "Ада")


def test_a_title_is_never_a_formula_and_a_rating_stays_a_number():
    assert csv_text([["=1+1", "a,b", -3.5, None]]) == '\'=1+1,"a,b",-3.5,\n'
