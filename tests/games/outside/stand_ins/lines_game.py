"""A program that speaks the line protocol: two seats take turns to add 1 or 2, and whoever reaches 6 wins.

Its options make it misbehave: `fault` strikes at the request `at`, in one copy only if `once` names a file.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

GOAL = 6
DECLARATION = {
    "protocol": 1,
    "name": "count",
    "seats": [{"team": 0}, {"team": 1}],
    "roles": {
        "player": {
            "observations": {"total": {"shape": [1]}, "process": {"shape": [1]}},
            "heads": {"add": {"size": 2, "names": ["1", "2"]}},
        }
    },
    "shows": True,
}


def state(total, seat):
    seen = {"total": [total], "process": [os.getpid()]}
    seats = [{}, {}]
    if total == GOAL:
        return {"seats": seats, "terminated": True, "outcome": [1, -1] if seat else [-1, 1]}
    seats[seat] = {"active": True, "observation": seen, "mask": {"add": [1, total + 2 <= GOAL]}}
    return {"seats": seats}


def strike(options, kind, answer):
    if kind != options.get("at"):
        return answer
    if "once" in options:
        try:
            Path(options["once"]).touch(exist_ok=False)
        except FileExistsError:
            return answer
    print("the gears have slipped", file=sys.stderr, flush=True)
    match options["fault"]:
        case "crash":
            os._exit(7)
        case "hang":
            time.sleep(600)
        case "shape":
            answer["seats"][1]["observation"]["total"] = [1, 2, 3]
        case "nonsense":
            return answer | {"seats": [{"team": 0}, {"team": 2}]}
        case "other":
            return answer | {"max_steps": 77}
        case "meet":  # Answers only once another copy has been asked too.
            Path(options["place"], str(os.getpid())).touch()
            while len(list(Path(options["place"]).iterdir())) < 2:
                time.sleep(0.005)
    return answer


def main():
    connection = socket.create_connection(("127.0.0.1", int(sys.argv[-1])))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    total = seat = 0
    for line in connection.makefile("rb"):
        request = json.loads(line)
        if request["type"] == "hello":
            options, answer = (
                request["options"],
                DECLARATION | {"deterministic": "fixed" in request["options"]},
            )
            if "child" in options:
                child = subprocess.Popen(["sleep", "600"], start_new_session=True)
                Path(options["child"]).write_text(f"{os.getpid()} {child.pid}")
        elif request["type"] == "show":
            answer = {"text": f"total → {total}"}
        elif request["type"] == "reset":
            total = seat = 0
            answer = state(total, seat)
        else:
            total, seat = total + 1 + request["actions"][seat]["add"], 1 - seat
            answer = state(total, seat)
        data = json.dumps(strike(options, request["type"], answer), ensure_ascii=False).encode() + b"\n"
        size = options.get("split", len(data))
        for start in range(0, len(data), size):
            time.sleep(0.001 if start else 0)
            connection.sendall(data[start : start + size])


main()
