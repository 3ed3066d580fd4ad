"""A `hunt` bot for rl_tournament's protocol, with pika alone: `python pika_bot.py [pelican] [panther]`.

It finds its broker in AMQP_URL, or else on RABBITMQ_HOST.
"""

import json
import os
import sys

import pika


def pelican(state):
    """Lay buoys along the third row, and drop a torpedo on a hot one."""
    here = state["pelican_col"], state["pelican_row"]
    buoys = {(buoy["col"], buoy["row"]): buoy["state"] for buoy in state["deployed_sonobuoys"]}
    hot = [place for place, reading in buoys.items() if reading == "HOT"]
    gaps = [(column, 2) for column in range(1, state["map_width"], 3) if (column, 2) not in buoys]
    if hot and state["remaining_torpedoes"] and not state["deployed_torpedoes"]:
        return towards(here, hot[0]) or "drop_torpedo"
    if gaps and state["remaining_sonobuoys"]:
        return towards(here, gaps[0]) or "drop_buoy"
    return "end"


def towards(here, there):
    south = there[1] > here[1] or (there[1] == here[1] and here[0] % 2 == 0)
    if there[0] != here[0]:
        return ("3" if south else "2") if there[0] > here[0] else ("5" if south else "6")
    return None if there == here else "4" if south else "1"


def panther(state):
    return "1"


def answer(channel, method, properties, body):
    choose = pelican if method.routing_key == "rpc_queue_pelican" else panther
    same = pika.BasicProperties(correlation_id=properties.correlation_id)
    channel.basic_publish("", properties.reply_to, choose(json.loads(body)["state"]), same)
    channel.basic_ack(method.delivery_tag)


def main(roles):
    url = os.environ.get("AMQP_URL") or f"amqp://{os.environ.get('RABBITMQ_HOST', 'localhost')}"
    channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
    channel.queue_declare("rpc_queue_ready")
    channel.basic_qos(prefetch_count=1)
    for role in roles:
        channel.queue_declare(f"rpc_queue_{role}")
        channel.basic_consume(f"rpc_queue_{role}", answer)
        channel.basic_publish("", "rpc_queue_ready", f"{role.upper()}_READY")
    channel.start_consuming()


if __name__ == "__main__":
    main(sys.argv[1:] or ["pelican", "panther"])
