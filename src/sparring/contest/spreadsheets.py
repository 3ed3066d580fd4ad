"""Read lists of teams from CSV files, and write tables as CSV."""

import io
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from sparring.contest.records import Team
from sparring.contest.teams import new_team
from sparring.contest.wording import tidy
from sparring.errors import InputError, SparringWarning
from sparring.formats.table import Table, find_table, named_keys, safe_cell
from sparring.formats.text import MEGABYTE, load_text

_NUMBERED = [word + end for word in ("team", "group") for end in ("number", "num", "no", "nr", "id")]
_TEAM = ("team", "teamname", "teams", "group", "groupname", "groups", *_NUMBERED)
_ABOUT_TEAM = re.compile(r"team|group|squad")
# A form's heading is a question, such as "What is your team's name?" or "Which group are you in?".
_ASKS_FOR_TEAM = re.compile(
    r"(team|group|squad)s?(name|called)|name(of|for)?(your|the)?(team|group|squad)(?!m|lead|capt)"
    r"|(which|what)(project)?(team|group|squad)(?!m|size)|(your|project|lab)(team|group|squad)$"
)
_MEMBER = re.compile(
    r"(team|group)?(member|student|name|firstname|lastname|surname|fullname|e?mail|teammate|captain|leader).*"
    r"|.*(your(full|first|last)?name|youre?mail|(team|group)members?|teammates?).*|identifier|rosteridentifier"
)
_NO_TEAM = ("", "-", "n/a", "#n/a", "no team", "no group", "not in a group", "unassigned")
_MAX_LISTED = 5


def read_teams(
    path: Path, columns: Mapping[str, str] | None = None, encoding: str | None = None
) -> list[Team]:
    """Read a `team` column, and any columns of members, names or emails. Rows of one team are merged."""
    wanted = named_keys(columns or {})

    def known(keys: Sequence[str]) -> int:
        exact = sum(key in _TEAM or key == "name" for key in keys)
        asks = sum(bool(_ASKS_FOR_TEAM.search(key)) for key in keys)
        members = sum(bool(_MEMBER.fullmatch(key)) for key in keys) if exact or asks else 0
        return 1000 * len(wanted.intersection(keys)) + 2 * exact + asks + 2 * members

    table = find_table(load_text(path, 4 * MEGABYTE, encoding).lines, str(path), known)
    table.has_comments = False  # A team may be called #1.
    named, keys = table.named(columns or {}, ("team", "members")), table.keys
    if len(named.get("team", ())) > 1:
        raise InputError("--columns: team is one column")
    column = named["team"][0] if named.get("team") else _team_column(table)
    found = [n for n, key in enumerate(keys) if n != column and _MEMBER.fullmatch(key)]
    people = named.get("members", found)
    teams: dict[str, Team] = {}
    alone = []
    for row in table.rows():
        if "".join(row).lstrip().startswith("# "):
            continue
        title, members = tidy(row[column], 100), tidy(" ".join(row[n] for n in people), 1000)
        if title.casefold() in _NO_TEAM:
            alone.append(f"{members or tidy(' '.join(row), 100)!r:.60} (line {table.line})")
            continue
        try:
            _join(teams, new_team(title, members))
        except InputError as error:
            raise table.error(error) from None
    if not teams:
        raise InputError(f"{path}: lists no teams")
    if alone:
        more = f" and {len(alone) - _MAX_LISTED} more" if len(alone) > _MAX_LISTED else ""
        message = f"{path}: left out, with no team: {', '.join(alone[:_MAX_LISTED])}{more}"
        warnings.warn(message, SparringWarning, stacklevel=2)
    return list(teams.values())


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Format rows as CSV. Text is escaped so that it cannot become a formula, and numbers stay numbers."""
    text = io.StringIO()
    for row in rows:
        cells = (
            safe_cell(cell) if isinstance(cell, str) else "" if cell is None else str(cell) for cell in row
        )
        text.write(",".join(cells) + "\n")
    return text.getvalue()


def spreadsheet(rows: Sequence[Mapping[str, object]]) -> bytes:
    """Return a CSV file with a byte order mark, by which spreadsheet programs recognise UTF-8."""
    return csv_text([list(rows[0]), *(list(row.values()) for row in rows)] if rows else []).encode(
        "utf-8-sig"
    )


def _join(teams: dict[str, Team], team: Team) -> None:
    first = teams.setdefault(team.name, team)
    if first.title.casefold() != team.title.casefold():
        raise InputError(f"'{team.title}' and '{first.title}' would both be called '{team.name}'")
    if first is not team and team.members not in first.members.split("; "):
        teams[team.name] = replace(first, members="; ".join(filter(None, [first.members, team.members])))


def _team_column(table: Table) -> int:
    keys = table.keys
    exact = [keys.index(key) for key in _TEAM if key in keys]
    has_members = any(key.startswith(("member", "teammember", "groupmember")) for key in keys)
    if exact and "name" in keys and keys[exact[0]] in _NUMBERED and has_members:
        return keys.index("name")  # This handles a header such as `Team ID,Name,Members`.
    asked = [n for n, key in enumerate(keys) if _ASKS_FOR_TEAM.search(key)]
    if exact and not (asked and keys[exact[0]] in _NUMBERED):
        return exact[0]
    if len(asked) == 1:
        return asked[0]
    names = [keys.index("name")] if "name" in keys else []
    # A bare `name` is a student's, if another column may be its team.
    others = [n for n, key in enumerate(keys) if _ABOUT_TEAM.search(key) and not _MEMBER.fullmatch(key)]
    if len(doubtful := asked or others + names) > 1:
        options = " or ".join(f"--columns '{table.option('team', column)}'" for column in doubtful[:3])
        raise table.header_error(f"more than one column may hold the team's name. Give {options}")
    if not names:
        raise table.lacks("a column 'team'", "--columns team=HEADING")
    if len(keys) > 1 and not has_members:
        message = (
            f"{table.where}: each name is taken for a team. For another column, give --columns team=HEADING"
        )
        warnings.warn(message, SparringWarning, stacklevel=3)
    return names[0]
