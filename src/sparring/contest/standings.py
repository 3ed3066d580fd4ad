"""A round's table of teams."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from sparring.contest.records import BASELINE, Entry, Round, team_of
from sparring.contest.results import baseline_directory, lineup, read_games
from sparring.contest.rounds import directory_of
from sparring.contest.state import Contest
from sparring.contest.teams import list_teams
from sparring.contest.wording import forfeit_kind
from sparring.ratings import Rating, as_evidence, fit_ratings, role_name
from sparring.store.records import Result


@dataclass
class Showing:
    """How one entry or baseline did in one role. Its Elo is measured from the mean of that role's entries.

    forfeits: games, by kind. baselines: its share of the points against each.
    """

    player: str
    role: str
    version: int | None = None
    sha256: str = ""
    elo: float | None = None
    low: float | None = None
    high: float | None = None
    wins: int = 0
    draws: int = 0
    losses: int = 0
    forfeits: dict[str, int] = field(default_factory=dict)
    baselines: dict[str, float] = field(default_factory=dict)

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses


@dataclass
class Place:
    """A team, or a baseline, which has no `team` and no `rank`. `elo` is the mean over its roles."""

    rank: int | None
    team: str | None
    title: str
    elo: float | None
    score: float | None
    games: int
    forfeits: int
    entries: list[Showing]


def standings(contest: Contest, round_: Round) -> list[Place]:
    """Best first: by how far a team got in a knockout, then by the roles that it filled, then by Elo."""
    games, sides = read_games(contest, round_, directory_of(contest, round_))
    others, other_sides = read_games(contest, round_, baseline_directory(contest, round_))
    played, entries = [*games.values(), *others.values()], lineup(contest, round_)
    showings = _showings(played, (sides or other_sides) if round_.conditions.roles else (), entries)
    titles = {team.name: team.title for team in list_teams(contest)}
    grouped = defaultdict(list)
    for showing in showings:
        grouped[team_of(showing.player) or showing.player].append(showing)
    places = [_place(team_of(name), titles.get(name, name), own) for name, own in grouped.items()]
    stages = {team: tie["round"] + (team == tie["winner"]) for tie in round_.bracket for team in tie["teams"]}

    def merit(place: Place) -> tuple[float, ...]:
        rated = sum(showing.elo is not None for showing in place.entries)
        return -stages.get(place.team, 0), -rated, -round(place.elo or 0, 6)

    places.sort(key=lambda place: (merit(place), place.title))
    merits = [merit(place) for place in places if place.team]
    for place in places:
        place.rank = merits.index(merit(place)) + 1 if place.team and place.games else None
    return places


def _place(team: str | None, title: str, showings: list[Showing]) -> Place:
    elos = [showing.elo for showing in showings if showing.elo is not None]
    games, points = sum(s.games for s in showings), sum(s.wins + s.draws / 2 for s in showings)
    forfeits = sum(count for showing in showings for count in showing.forfeits.values())
    elo, score = fmean(elos) if elos else None, points / games if games else None
    return Place(None, team, title, elo, score, games, forfeits, sorted(showings, key=lambda s: s.role))


def _showings(games: Sequence[Result], roles: Sequence[str], entries: Iterable[Entry]) -> list[Showing]:
    """roles: each side's, where entries are for one role each."""
    showings = {(e.player, e.role): Showing(e.player, e.role, e.version, e.sha256) for e in entries}
    scores: dict[tuple[str, str], Counter[float]] = defaultdict(Counter)
    against: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for game in (game for game in games if len(set(game.players)) > 1):
        seated = list(zip(game.players, roles or [""] * len(game.players), strict=True))
        for name, role in dict.fromkeys(seated):
            if team_of(name) is None and (name, role) not in showings:
                showings[name, role] = Showing(name, role)
            scores[name, role][score := game.score_of(name)] += 1
            for rival in {rival for rival in game.players if team_of(rival) is None and rival != name}:
                against[name, role, rival.removesuffix(BASELINE)].append(score)
        if game.forfeiter is not None and (culprit := showings.get(seated[game.forfeiter])):
            kind = forfeit_kind(game.reason)
            culprit.forfeits[kind] = culprit.forfeits.get(kind, 0) + 1
    for key, showing in showings.items():
        showing.wins, showing.draws, showing.losses = (scores[key][score] for score in (1, 0.5, 0))
    for (name, role, baseline), points in sorted(against.items()):
        if (name, role) in showings:
            showings[name, role].baselines[baseline] = fmean(points)
    if games:
        fit = fit_ratings(as_evidence(games, roles=roles), seat_advantage=not roles)
        _rate(list(showings.values()), {rating.name: rating for rating in fit.players})
    return list(showings.values())


def _rate(showings: list[Showing], ratings: dict[str, Rating]) -> None:
    """The gap between roles is the game's own bias, so each role is centred apart."""
    for role in {showing.role for showing in showings}:
        own = [showing for showing in showings if showing.role == role and showing.games]
        fitted = [ratings[role_name(showing.player, role) if role else showing.player] for showing in own]
        centre = fmean([rating.elo for rating in fitted if team_of(rating.name)] or [0])
        for showing, rating in zip(own, fitted, strict=True):
            values = (value - centre for value in (rating.elo, rating.low, rating.high))
            showing.elo, showing.low, showing.high = (v if math.isfinite(v) else None for v in values)
