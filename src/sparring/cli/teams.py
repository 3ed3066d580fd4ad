"""`sparring contest team`, `disqualify` and `reinstate`: manage a contest's teams."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sparring.cli.output import EncodingOption, JsonFlag, print_json, print_table, stderr, stdout
from sparring.errors import InputError

if TYPE_CHECKING:
    from sparring.contest.records import Team
    from sparring.contest.state import Contest

team = typer.Typer(no_args_is_help=True, help="Create teams, and give out or revoke their tokens.")
Directory = Annotated[Path, typer.Argument(metavar="DIR", help="The contest's directory.")]
Reason = Annotated[str, typer.Option(help="The reason, for the audit log.")]
_Name = Annotated[str, typer.Argument(metavar="TEAM", help="The team's name.")]
_NameOrNone = Annotated[str | None, typer.Argument(metavar="[TEAM]", help="The team's name.")]
_Organiser = Annotated[bool, typer.Option("--organiser", help="Act on the organiser's tokens instead.")]


def open_contest(directory: Path) -> "Contest":
    from sparring.contest.state import Contest

    return Contest(directory)


@team.command()
def add(
    directory: Directory,
    names: Annotated[list[str], typer.Argument(metavar="NAME…", help="A name for each team.")],
    json: JsonFlag = False,
) -> None:
    """Create teams, and print their tokens as CSV."""
    from sparring.contest.teams import add_teams, new_team

    with open_contest(directory) as contest:
        _print_tokens(add_teams(contest, map(new_team, names)), json)


@team.command("import")
def import_(
    directory: Directory,
    file: Annotated[Path, typer.Argument(metavar="FILE.csv", help="A CSV file with a `team` column.")],
    columns: Annotated[
        str | None,
        typer.Option(metavar="team=A,members=B+C", help="The headings, if they are not recognised."),
    ] = None,
    encoding: EncodingOption = None,
    json: JsonFlag = False,
) -> None:
    """Create the teams of a spreadsheet that do not exist yet, and print their tokens as CSV."""
    from sparring.contest.spreadsheets import read_teams
    from sparring.contest.teams import add_teams
    from sparring.formats.table import parse_columns

    listed = read_teams(file, parse_columns(columns), encoding)
    with open_contest(directory) as contest:
        added = add_teams(contest, listed, skip_known=True)
    if len(added) < len(listed):
        stderr.print(f"{len(listed) - len(added)} of these teams existed already, and are unchanged.")
    _print_tokens(added, json)


@team.command("list")
def list_(directory: Directory, json: JsonFlag = False) -> None:
    """List the teams, with their active entries."""
    from sparring.contest.entries.queries import active, list_entries
    from sparring.contest.teams import list_teams

    with open_contest(directory) as contest:
        teams, entries = list_teams(contest), active(list_entries(contest))
    versions = {
        t.name: [f"v{e.version} {e.role}".strip() for e in entries if e.team == t.name] for t in teams
    }
    if json:
        return print_json({"teams": [asdict(t) | {"active": versions[t.name]} for t in teams]})
    rows = (
        [t.name, t.title, t.members, "disqualified" if t.disqualified else ", ".join(versions[t.name])]
        for t in teams
    )
    return print_table(["Team", "Title", "Members", "Active entries"], rows)


@team.command()
def token(
    directory: Directory, name: _NameOrNone = None, organiser: _Organiser = False, json: JsonFlag = False
) -> None:
    """Issue another token. Earlier tokens stay valid."""
    from sparring.contest.teams import issue_token

    with open_contest(directory) as contest:
        issued = issue_token(contest, _holder(name, organiser))
    return print_json({"token": issued}) if json else stdout.print(issued)


@team.command()
def revoke(
    directory: Directory,
    name: _NameOrNone = None,
    organiser: _Organiser = False,
    reason: Reason = "",
    json: JsonFlag = False,
) -> None:
    """Revoke all of a team's tokens. Its entries stay."""
    from sparring.contest.teams import revoke_tokens

    with open_contest(directory) as contest:
        count = revoke_tokens(contest, _holder(name, organiser), reason)
    return print_json({"revoked": count}) if json else stdout.print(f"Tokens revoked: {count}.")


def disqualify(directory: Directory, name: _Name, reason: Reason = "", json: JsonFlag = False) -> None:
    """Remove a team from all rounds and standings. Its games then count for nobody."""
    _set_disqualified(directory, name, True, reason, json)


def reinstate(directory: Directory, name: _Name, reason: Reason = "", json: JsonFlag = False) -> None:
    """Undo a disqualification."""
    _set_disqualified(directory, name, False, reason, json)


def _set_disqualified(directory: Path, name: str, disqualified: bool, reason: str, json: bool) -> None:
    from sparring.contest.rounds.lifecycle import set_disqualified

    with open_contest(directory) as contest:
        changed = set_disqualified(contest, name, disqualified, reason)
    words = f"{changed.title} is {'disqualified' if disqualified else 'reinstated'}."
    return print_json(asdict(changed)) if json else stdout.print(words)


def _holder(name: str | None, organiser: bool) -> str | None:
    if (name is None) != organiser:
        raise InputError("name a team, or else give --organiser")
    return name


def _print_tokens(tokens: "dict[Team, str]", json: bool) -> None:
    from sparring.contest.spreadsheets import csv_text

    rows = [
        {"team": t.name, "title": t.title, "members": t.members, "token": token}
        for t, token in tokens.items()
    ]
    if json:
        return print_json({"teams": rows})
    print(csv_text([["team", "title", "members", "token"], *(list(row.values()) for row in rows)]), end="")
    return stderr.print("Keep these tokens: only their hashes are stored.")
