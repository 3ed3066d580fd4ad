"""A whole program that speaks the protocol. It plays any game, at random.

sparring check "cmd:python3 examples/bots/standalone.py" --game connect4
"""

import json
import random
import sys


def choose(legal, heads, dice):
    if isinstance(legal, list):
        return dice.choice(legal)
    move = {name: dice.choice(choices) for name, choices in legal.items() if choices}
    for name, head in heads.items():
        if head["kind"] == "continuous":
            move[name] = [dice.uniform(-1, 1) for _ in range(head["size"])]
    return move


def reply(request, **fields):
    print(json.dumps({"id": request["id"], **fields}), flush=True)


def main():
    for line in sys.stdin:
        message = json.loads(line)
        if message["type"] == "hello":
            roles = message["roles"]
            reply(message, ready=True, protocol=1, arrays=False)
        elif message["type"] == "start":
            heads, dice = roles[message["role"]]["heads"], random.Random(message["seed"])
        elif message["type"] == "act":
            reply(message, move=choose(message["legal"], heads, dice))


if __name__ == "__main__":
    main()
