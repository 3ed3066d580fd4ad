"""The Unity tank build's side of its protocol: `unity_build.py LOG FAULT PORT`.

A tank moves by its stick, and wins if it alone fires. Like the build, this indents its JSON, and takes
each read for one message. It splits and joins its own messages in turn. A fault strikes one copy, once.
"""

import json
import os
import socket
import sys
import time
from pathlib import Path

log, fault, port = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])


def send(*messages):
    data = "".join(json.dumps(message, indent=2) for message in messages).encode()
    for part in (data[:7], data[7:-9], data[-9:]):
        connection.sendall(part)
        time.sleep(0.001)


def state():
    values = [value for place in places for value in (*place, 0, 0, 1, 0, *[-100] * 20)]
    return {"state": values[:-1] if fault == "short" else values}


def strikes(kind):
    if fault != kind:
        return False
    try:
        log.with_suffix(".struck").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


connection = socket.create_server(("127.0.0.1", port)).accept()[0]
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
playing = False
while data := connection.recv(65536):
    request = json.loads(data)
    with log.open("a") as file:
        print(*request, file=file)
    if "restart" in request:
        playing = False
        send({"restarting": True})
    elif "start" in request:
        assert not playing
        playing, places = True, [[-4.5, 0.5], [4.5, -1.5]]
        send({"starting": True}, state())
    elif "end" in request:
        assert not playing
        send({"ending": True})
        break
    else:
        assert playing
        if strikes("crash"):
            os.kill(os.getpid(), 9)
        if strikes("hang"):
            time.sleep(600)
        for place, action in zip(places, (request["1"], request["2"]), strict=True):
            place[:] = place[0] + action[0] / 2, place[1] + action[1] / 2
        firing = [seat for seat, key in enumerate("12") if request[key][4] > 0]
        ending = [{}, {"done": True, "winner": sum(firing)}, {"done": True}][len(firing)]
        playing = not ending
        send(state() | ending)
