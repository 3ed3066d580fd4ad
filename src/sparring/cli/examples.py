"""The example that ends each command's help."""

import typer

EXAMPLES = {
    "train": "connect4 --out runs/first --minutes 5",
    "dataset": "tanks scripted --games 1000 --out data/tanks",
    "league": "runs/first",
    "plot": "runs/first",
    "tune": "connect4 --out runs/tuned --minutes 1 --vary search.sims=8..64",
    "repeat": "wide.toml deep.toml --out runs/shapes --seeds 3",
    "bench": "connect4",
    "play": "connect4 runs/first --seat 1",
    "analyse": "runs/first --position 4453",
    "balance": "mnk mcts:sims=100 --games 500 --sweep m=3..5",
    "eval": "runs/first --sims 343",
    "games": "--json",
    "check": "my_bot.py --game connect4",
    "match": "connect4 runs/first mcts:sims=1000 --games 100",
    "tournament": "connect4 random scripted my_bot.py --out runs/cup",
    "sprt": "connect4 new.py old.py --elo0 0 --elo1 20",
    "rate": "games.csv --anchor random",
    "replay": "runs/cup 1 --out game.gif",
    "serve": "runs",
    "export": "runs/first --out agent.onnx",
    "bot": "runs/hunt --role pelican --broker amqp://localhost",
    "trust": "runs/downloaded",
    "cluster head": "--listen 10.8.0.1",
    "cluster join": "10.8.0.1:6379",
    "cluster status": "10.8.0.1:6379",
    "contest init": "cup --game connect4",
    "contest rehearse": "cup --teams 30",
    "contest kit": "cup",
    "contest run": "cup --port 8000",
    "contest status": "cup",
    "contest standings": "cup --out grades.csv",
    "contest start": "cup",
    "contest pause": "cup --reason maintenance",
    "contest resume": "cup",
    "contest rerun": "cup 2",
    "contest cancel": "cup 2",
    "contest disqualify": "cup Red",
    "contest reinstate": "cup Red",
    "contest enter": "cup Red bot.py",
    "contest acts": "cup",
    "contest check": "bot.py",
    "contest practise": "bot.py --games 20",
    "contest submit": "bot.py",
    "contest entries": "2",
    "contest withdraw": "2",
    "contest logs": "1",
    "contest team add": "cup Red Blue",
    "contest team import": "cup teams.csv",
    "contest team list": "cup",
    "contest team token": "cup Red",
    "contest team revoke": "cup Red",
}


def add_examples(app: typer.Typer, above: str = "") -> None:
    for command in app.registered_commands:
        assert command.callback
        if (name := above + (command.name or command.callback.__name__)) in EXAMPLES:
            command.epilog = f"Example: sparring {name} {EXAMPLES[name]}"
    for group in app.registered_groups:
        assert group.typer_instance
        add_examples(group.typer_instance, f"{above}{group.name} ")
