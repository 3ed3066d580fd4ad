"""Entries for `sparring serve`: its start-up, its pages, its API, and play in the browser."""

import json
import os
import secrets
import time
from contextlib import contextmanager
from functools import partial

from websockets.sync.client import connect

from benchmarks.commands import started
from benchmarks.sweep.entries import Entry, client_for, median_seconds, seconds_of, send

# A route with `{kind}` is timed on a run and on a tournament.
SOURCE, RUN, CUP = "/{kind}/{source}", "/runs/{source}", "/tournaments/{source}"
MATCH, ROOM, GAME = "/matches/{first}/{second}", "/api/play/rooms/{room}", "/api/play/games/{game}"
PAGES_WITH_CALLS = [
    *("/runs", "/tournaments", "/compare?metric=entropy"),
    *(RUN + end for end in ("", "/league", "/metrics", "/workers")),
    *(CUP + end for end in ("", "/teams", "/teams/{team}")),
    *(
        SOURCE + end
        for end in ("/games", "/games/{game}", "/agents/{agent}", MATCH, "/cross-table", "/settings")
    ),
]
READS = [
    *(
        "/",
        "/api",
        "/healthz",
        "/metrics",
        "/api/practice",
        "/play",
        "/play/rooms/{room}",
        "/play/rules/tanks",
    ),
    *PAGES_WITH_CALLS,
    *(f"/api{page}" for page in PAGES_WITH_CALLS),
    *(f"/api{RUN}/{end}" for end in ("strength", "metrics/{name}", "snapshots", "payoffs", "usage")),
    *(f"/api{RUN}/{end}" for end in ("replacements", "mutations")),
    *(f"/api{SOURCE}/{end}" for end in ("standings", "agents/{agent}/opponents")),
    *(f"/api{SOURCE}/games/{{game}}/{end}" for end in ("replay", "video")),
    "/api/play/rooms",
    *(f"{ROOM}/{end}" for end in ("opponents", "people", "ladder?person=guest")),
]
SOURCES = {"runs": "league", "tournaments": "cup"}
PARAMETERS = {"game": 1, "agent": 1, "team": 1, "first": 1, "second": 2, "name": "entropy", "room": "league"}
LIVE_STEPS = (5, 60)


@contextmanager
def serving(directory):
    token = secrets.token_hex(16)
    environment = os.environ | {"SPARRING_DASHBOARD_TOKEN": token}
    with (
        started("serve", directory, "--port", 0, env=environment) as (ready, _),
        client_for(ready["url"], token) as client,
    ):
        yield client


def dashboard(inputs):
    return inputs.servers.get(("dashboard", inputs.size), lambda: serving(inputs.all_sources))


def start_up_seconds(inputs):
    """Time the command until it has served its first pages, for which it reads the whole stores."""
    directory, began = inputs.all_sources, time.perf_counter()
    with serving(directory) as client:
        for kind, name in SOURCES.items():
            send(client, "GET", f"/{kind}/{name}")
        return time.perf_counter() - began


def entry(method, route, measure, variant=""):
    return Entry("http", (f"dashboard {method} {route.partition('?')[0]}",), variant, measure)


def read(route, kind="", **parameters):
    source = SOURCES[kind or ("tournaments" if "/tournaments/" in route else "runs")]
    path = route.format(**PARAMETERS | {"kind": kind, "source": source} | parameters)

    def measure(inputs):
        return median_seconds(lambda: partial(send, dashboard(inputs), "GET", path))

    return entry("GET", route, measure, kind)


def samples_seconds(inputs):
    """Time the sample games of the two newest snapshots. They are kept, so they can be timed only once."""
    client = dashboard(inputs)
    snapshots = send(client, "GET", "/api/runs/league/snapshots").json()["items"]
    first, second = [snapshot["agent"]["id"] for snapshot in snapshots if snapshot["status"] == "pooled"][:2]
    return seconds_of(partial(send, client, "POST", f"/api/runs/league/matches/{first}/{second}/samples"))


def in_a_game(method, route, seat=0):
    """Time one request in a new game against the AlphaZero run's agent, and then resign that game."""

    def measure(inputs):
        client, games = dashboard(inputs), []
        sims = inputs.pick(8, 800)

        def start():
            games.append(
                send(client, "POST", "/api/play/rooms/run/games", json={"seat": seat, "sims": sims}).json()
            )

        def prepare():
            if route.endswith("/games"):
                return start
            start()
            step = {"step": games[-1]["step"]}
            body = {"move": step | {"move": "4"}, "reply": step, "hint": step | {"sims": sims}}
            path = route.format(game=games[-1]["id"])
            return partial(send, client, method, path, json=body.get(route.rpartition("/")[2]))

        prepare()()  # The first request loads the agent.
        seconds = median_seconds(prepare)
        for game in games:
            client.post(f"/api/play/games/{game['id']}/resign")
        return seconds

    return entry(method, route, measure)


def analysis(route):
    def measure(inputs):
        position = {"start": "4453332", "sims": inputs.pick(8, 800)}
        ask = partial(send, dashboard(inputs), "POST", route.format(room="run"), json=position)
        ask()  # The first request loads the agent.
        return median_seconds(lambda: ask)

    return entry("POST", route, measure)


def live_seconds(inputs):
    """Time some steps of `tanks` over the WebSocket, at the highest speed that the server allows."""
    client, steps = dashboard(inputs), inputs.pick(*LIVE_STEPS)
    rooms = send(client, "GET", "/api/play/rooms").json()["items"]
    room = next(room["id"] for room in rooms if room["game"] == "tanks")
    game = send(client, "POST", f"/api/play/rooms/{room}/games", json={"speed": 4}).json()["id"]
    url = str(client.base_url.copy_with(scheme="ws", path=f"/api/play/games/{game}/live"))

    def play():
        with connect(
            url, additional_headers={"authorization": client.headers["authorization"]}, proxy=None
        ) as socket:
            while not (scene := json.loads(socket.recv()))["ending"] and scene["step"] < steps:
                pass

    return seconds_of(play)


ENTRIES = [
    Entry("cli", ("serve",), "", start_up_seconds),
    *(read(route, kind) for route in READS for kind in (SOURCES if "{kind}" in route else [""])),
    read(f"/api{CUP}/bracket", source="knockout"),
    read("/play/rooms/{room}/analysis", room="run"),
    read("/api/play/posters/{name}", name="tanks"),
    entry("POST", f"/api{RUN}{MATCH}/samples", samples_seconds),
    in_a_game("POST", f"{ROOM}/games"),
    in_a_game("GET", GAME),
    in_a_game("GET", "/play/games/{game}"),
    in_a_game("POST", f"{GAME}/move"),
    in_a_game("POST", f"{GAME}/reply", seat=1),
    in_a_game("POST", f"{GAME}/hint"),
    in_a_game("POST", f"{GAME}/resign"),
    analysis(f"{ROOM}/analysis"),
    analysis(f"{ROOM}/review"),
    entry("WEBSOCKET", f"{GAME}/live", live_seconds),
]
