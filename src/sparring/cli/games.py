"""`sparring games`."""

from rich.table import Table

from sparring.cli.output import JsonFlag, print_json, stdout


def games(json: JsonFlag = False) -> None:
    """List the built-in games, their options, and the adapters."""
    from sparring.games.catalogue import ADAPTERS, list_games

    entries = list_games()
    if json:
        print_json({"games": entries, "adapters": ADAPTERS})
        return
    table = Table("Game", "Options", "About", box=None, pad_edge=False)
    for entry in entries:
        options = ",".join(f"{key}={value}" for key, value in entry["options"].items())
        table.add_row(entry["name"], options, entry["description"])
    stdout.print(table, soft_wrap=False)
    stdout.print("\nOptions follow the name, as in mnk:m=5,n=5,k=4. A .py file of your own is a GAME too.")
    stdout.print("So is a game of another library:", *ADAPTERS.values(), sep="\n  ")
