"""A round's standings as a table for grading: one row for every team."""

from collections import Counter
from typing import Any

from sparring.contest.field import named_baselines
from sparring.contest.records import Round
from sparring.contest.standings import Place, Showing, standings
from sparring.contest.state import Contest
from sparring.contest.teams import list_teams


def grades(contest: Contest, round_: Round) -> list[dict[str, Any]]:
    """Teams that did not play come last, with the reason as their `status`."""
    places = {place.team: place for place in standings(contest, round_) if place.team}
    order = {team: index for index, team in enumerate(places)}
    baselines = list(named_baselines(round_.conditions.baselines))
    rows = []
    for team in sorted(list_teams(contest), key=lambda team: order.get(team.name, len(order))):
        place = places.get(team.name) or Place(None, team.name, team.title, None, None, 0, 0, [])
        status = "disqualified" if team.disqualified else "played" if place.games else "did not play"
        kinds = sum((Counter(showing.forfeits) for showing in place.entries), Counter())
        row: dict[str, Any] = {"rank": place.rank, "team": team.name}
        row |= {"title": team.title, "members": team.members}
        row |= {"status": status, "elo": _rounded(place.elo, 1), "score": _rounded(place.score, 4)}
        row |= {"games": place.games, "forfeits": place.forfeits}
        row["forfeit_reasons"] = "; ".join(f"{kind} {count}" for kind, count in kinds.most_common())
        for role in round_.conditions.roles or ("",):
            showing = next((showing for showing in place.entries if showing.role == role), Showing("", role))
            row |= _columns(showing, baselines)
        rows.append(row)
    return rows


def _columns(showing: Showing, baselines: list[str]) -> dict[str, Any]:
    own: dict[str, Any] = {"elo": _rounded(showing.elo, 1)} if showing.role else {}
    own |= {f"score_vs_{name}": _rounded(showing.baselines.get(name), 4) for name in baselines}
    own |= {"version": showing.version, "sha256": showing.sha256}
    return {f"{showing.role}_{key}" if showing.role else key: value for key, value in own.items()}


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
