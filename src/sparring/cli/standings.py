"""Standings in the terminal: the rating table and the cross-table."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from sparring.cli.output import stdout

if TYPE_CHECKING:
    from sparring.arena.rating import Standings
    from sparring.ratings import CrossTable, Rating, Ratings

MAX_TABLE_ROWS = 1000
_MIN_NAME_WIDTH = 10
_WITHIN_A_ROLE = "Compare ratings within a role: the gap between roles includes the game's own bias."
_NO_COMMON_RIVAL = (
    "Ratings compare only within a group, and include the game's own bias. "
    "To compare agents in one role, use --format roles."
)


def print_standings(standings: "Standings") -> None:
    """Print the rating table, its notes, and the cross-table if the terminal has room for it."""
    parts: list[RenderableType] = [
        rating_table(standings.ratings, min_games=standings.min_games),
        *_notes(standings),
    ]
    if standings.by_role is standings.ratings:
        parts.append(_WITHIN_A_ROLE)
    elif standings.by_role:
        # Two agents never meet the same rival in a role, so each role is split between groups.
        hint = _NO_COMMON_RIVAL if standings.by_role.group.max() > 1 else _WITHIN_A_ROLE
        parts += ["", rating_table(standings.by_role), "", hint]
    if standings.cross_table is not None:
        grid = cross_table_grid(standings.cross_table, standings.players, stdout.width)
        parts += ["", grid or Text("The cross-table is too wide to show; --json has it.", style="dim")]
    stdout.print(Group(*parts), soft_wrap=False)


def rating_table(ratings: "Ratings", max_rows: int = MAX_TABLE_ROWS, min_games: int = 0) -> Table:
    """Build the table, best first. It needs only a fit, so it also serves as live standings."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    several_groups = ratings.group.max() > 1
    if several_groups:
        table.add_column("Group", justify="right")
    table.add_column("#", justify="right")
    table.add_column("Player", overflow="fold")
    scored = ratings.returns is not None
    for heading in ("Mean return" if scored else "Elo", "95% interval", "Games"):
        table.add_column(heading, justify="right", no_wrap=True)
    group, rank = 1, 0
    ranked = [player for player in ratings.players if player.games >= min_games]
    for player in ranked[:max_rows]:
        if player.group != group:
            table.add_section()
            group, rank = player.group, 0
        rank += 1
        cells = *figures_of(player), f"{player.games:,}"
        table.add_row(*([str(group)] if several_groups else []), str(rank), plain(player.name), *cells)
    if len(ranked) > max_rows:
        table.caption = f"and {len(ranked) - max_rows:,} more"
    return table


def figures_of(player: "Rating") -> tuple[str, str]:
    from sparring.ratings import ScoredRating

    if isinstance(player, ScoredRating):
        return signed_return(player.mean_return), return_interval(player.return_low, player.return_high)
    return signed(player.elo), interval(player.low, player.high)


def cross_table_grid(results: "CrossTable", players: "Sequence[Rating]", width: int) -> Table | None:
    """Build a grid of each row's wins-draws-losses against each column. In a scored game, show mean returns.

    If that is too wide, the grid shows percentages. If those are too wide as well, the result is None.
    """
    order = [results.names.index(player.name) for player in players]
    games, payoff = results.games, results.payoff

    def record(a: int, b: int) -> str:
        return f"{results.wins[a, b]:.0f}-{results.draws[a, b]:.0f}-{results.wins[b, a]:.0f}"

    def percentage(a: int, b: int) -> str:
        return f"{100 * payoff[a, b]:.0f}"

    kinds = [(record, "wins-draws-losses"), (percentage, "score in %")]
    if (returns := results.mean_returns) is not None:
        kinds = [(lambda a, b: signed_return(returns[a, b]), "mean return")]
    for cell, meaning in kinds:
        rows = [[cell(a, b) if games[a, b] else "·" for b in order] for a in order]
        room = width - sum(max(2, *map(len, column)) + 2 for column in zip(*rows, strict=True)) - 7
        if room < _MIN_NAME_WIDTH:
            continue
        grid = Table(box=None, header_style="bold")
        grid.add_column("Row's " + meaning if room >= 24 else meaning, overflow="fold", max_width=room + 5)
        for number in range(1, len(order) + 1):
            grid.add_column(str(number), justify="right", no_wrap=True)
        for number, (player, row) in enumerate(zip(order, rows, strict=True), start=1):
            grid.add_row(plain(f"{number:>2} {results.names[player]}"), *row)
        return grid
    return None


def plain(text: str) -> Text:
    """Escape untrusted text, so that neither a terminal nor Rich acts on anything in it."""
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in text))


def signed(elo: float) -> str:
    return f"{round(elo):+}" if round(elo) else "0"


def interval(low: float, high: float) -> str:
    return f"{signed(low)} to {signed(high)}" if math.isfinite(high - low) else "unknown"


def signed_return(value: float) -> str:
    return f"{value:+,.0f}" if abs(value) >= 999.5 else f"{round(value, 6):+.3g}" if round(value, 6) else "0"


def return_interval(low: float, high: float) -> str:
    return f"{signed_return(low)} to {signed_return(high)}" if math.isfinite(high - low) else "unknown"


def seed_note(seed: int) -> list[str]:
    """Return a line that gives a nonzero seed. If it was secret, it is the only way to repeat the games."""
    return [f"The seed was {seed}."] if seed else []


def _notes(standings: "Standings") -> list[Text]:
    ratings = standings.ratings
    origin = "the mean" if standings.anchor is None else f"'{standings.anchor}'"
    if ratings.group.max() > 1:
        origin = "each group's mean" if standings.anchor is None else f"{origin}, or else the group's mean"
    meaning = f"Elo is measured from {origin}"
    if ratings.returns is not None:
        meaning = "Mean returns are against all the other players, in every seat"
    notes = ["", f"{standings.games:,} game{'' if standings.games == 1 else 's'}. {meaning}."]
    if len(wins := standings.seat_wins) > 2:
        notes.append(f"Wins by seat, from the first: {', '.join(f'{count:,}' for count in wins)}.")
    if ratings.seat_error:
        notes.append(
            f"First seat's advantage: {signed(ratings.seat_advantage)} ± {1.96 * ratings.seat_error:.0f} Elo."
        )
    if ratings.seat_advantages:
        notes.append(f"Elo by seat, from the first: {', '.join(map(signed, ratings.seat_advantages))}.")
    if unranked := len(standings.unranked):
        who = f"{unranked:,} player{' has' if unranked == 1 else 's have'}"
        notes.append(f"{who} fewer than {standings.min_games:,} games, and no rank.")
    if standings.cycle and standings.nash:
        mixture = sorted(standings.nash.items(), key=lambda item: -item[1])
        weights = ", ".join(f"{name} {weight:.0%}" for name, weight in mixture if weight >= 0.005)
        notes.append(f"Nash mixture: {weights}.")
    return [plain(note) for note in notes]
