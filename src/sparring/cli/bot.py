"""`sparring bot`: serve an agent as a bot to a host that runs elsewhere."""

import os
from typing import Annotated

import typer

from sparring.cli.conditions import IsolateFlag
from sparring.cli.output import JsonFlag, SeedOption, print_json, stdout
from sparring.errors import InputError, unknown


def bot(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help="The agent to serve.")],
    broker: Annotated[
        str | None,
        typer.Option(metavar="URL", help="amqp://… Default: the host in RABBITMQ_HOST, or else localhost."),
    ] = None,
    role: Annotated[
        str | None, typer.Option(help="pelican (aircraft) or panther (submarine). Default: both.")
    ] = None,
    game: Annotated[str | None, typer.Option(help="The agent's game, if it does not know its own.")] = None,
    wait: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="How long to wait for the broker.")
    ] = 300,
    stdio: Annotated[
        bool, typer.Option("--stdio", help="Use sparring's line protocol instead, for any game.")
    ] = False,
    gtp: Annotated[
        bool, typer.Option("--gtp", help="Be a GTP engine instead, for Go (the default), Othello or Hex.")
    ] = False,
    uci: Annotated[bool, typer.Option("--uci", help="Be a UCI engine instead, for chess.")] = False,
    seed: SeedOption = 0,
    json: JsonFlag = False,
    isolate: IsolateFlag = None,
) -> None:
    """Serve a hunt agent as an rl_tournament bot over AMQP until Ctrl-C, or any agent over a pipe."""
    from sparring.agents.bots.caches import borrow_compiled_code

    flags = [flag for flag, given in {"--stdio": stdio, "--gtp": gtp, "--uci": uci}.items() if given]
    if len(flags) > 1:
        raise InputError(f"{flags[0]} and {flags[1]} are two protocols. Choose one")
    if flags and (broker or role or json):
        raise InputError(f"{flags[0]} takes no broker, --role or --json: the host's messages settle those")
    borrow_compiled_code()
    if gtp:
        from sparring.agents.gtp_engine import serve_gtp

        serve_gtp(agent, game, seed, isolate)
        return
    if uci:
        from sparring.agents.uci_engine import serve_uci

        serve_uci(agent, game, seed, isolate)
        return
    if stdio:
        from sparring.agents.serving import serve_lines

        serve_lines(agent, game, isolate)
        return

    from sparring.agents.amqp.address import BrokerAddress
    from sparring.agents.amqp.roles import THEIR_NAMES, role_named
    from sparring.agents.amqp.serving import serve_broker
    from sparring.agents.loading import knows_its_game, load_agent

    address = BrokerAddress.parse(broker or f"amqp://{os.environ.get('RABBITMQ_HOST') or 'localhost'}")
    roles = list(THEIR_NAMES) if role is None else [role_named(role).strip().lower()]
    if roles[0] not in THEIR_NAMES:
        raise unknown("role", roles[0], [*THEIR_NAMES, *THEIR_NAMES.values()])
    loaded = load_agent(agent, game or (None if knows_its_game(agent) else "hunt"), isolate=isolate)
    names = [THEIR_NAMES[name] for name in roles]

    def announce() -> None:
        if json:
            print_json({"ready": True, "agent": loaded.name, "broker": address.name, "roles": names})
        else:
            stdout.print(f"{loaded.name} is ready as {' and '.join(names)} on {address.name}")

    serve_broker(loaded, address, roles, seed, wait, announce)
