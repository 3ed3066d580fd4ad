"""`sparring rate`: ratings from games that have been played."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sparring.cli.output import EncodingOption, ForceFlag, JsonFlag, print_json, stdout
from sparring.cli.standings import interval, plain, print_standings, signed
from sparring.errors import InputError
from sparring.formats.paths import user_path
from sparring.store.files import check_output


def rate(
    source: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE…",
            help="Files of results (.csv or .pgn, also as .gz), or the directory of a tournament or a run.",
        ),
    ],
    columns: Annotated[
        str | None,
        typer.Option(metavar="first=A,second=B,result=C", help="The headings, if they are not recognised."),
    ] = None,
    codes: Annotated[
        str | None,
        typer.Option(metavar="WIN,DRAW,LOSS", help="How a table writes the first player's results."),
    ] = None,
    encoding: EncodingOption = None,
    min_games: Annotated[
        int, typer.Option(metavar="N", min=0, help="Give no rank to a player with fewer games.")
    ] = 0,
    anchor: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Put this player at 0 Elo, instead of the mean (in a run, random)."
        ),
    ] = None,
    seat_advantage: Annotated[bool, typer.Option(help="Fit an advantage for each seat.")] = True,
    prior: Annotated[
        float, typer.Option(metavar="GAMES", help="Virtual draws a player. 0 is plain maximum likelihood.")
    ] = 1.0,
    compare: Annotated[
        tuple[str, str] | None, typer.Option(metavar="A B", help="Show the chance that A beats B.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the games to a .csv or .pgn file.")
    ] = None,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Rate players from their results, with 95% intervals."""
    from sparring.arena import rating
    from sparring.formats.results import results_format

    if export:
        export = user_path(export)
        if export.exists() and any(
            path.exists() and export.samefile(path) for path in map(user_path, source)
        ):
            raise InputError(f"{export}: --export would overwrite the file that is being rated")
        results_format(export)
        check_output(export, force)
    standings = rating.rate(
        source,
        anchor,
        seat_advantage,
        prior,
        columns=columns,
        codes=codes,
        encoding=encoding,
        min_games=min_games,
    )
    lead = standings.compare(*compare) if compare else None
    if export:
        standings.export(export, force=force)
    if json:
        print_json(standings.to_json() | ({"comparison": asdict(lead)} if lead else {}))
        return
    print_standings(standings)
    if compare and lead:
        a, b = compare
        stdout.print()
        stdout.print(plain(f"{a} against {b}: {signed(lead.elo)} Elo ({interval(lead.low, lead.high)})"))
        stdout.print(plain(f"Expected score of {a}: {lead.expected_score:.1%}"))
        stdout.print(plain(f"Chance that {a} is the stronger: {lead.chance_stronger:.1%}"))
