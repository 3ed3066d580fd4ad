"""Stands in for Docker or Podman: checks its arguments, and runs the bot with no container.

Its one image is the command in $STAND_IN_BOT. Calls are noted in the file $STAND_IN_CALLS.
"""

import argparse
import json
import os
import shlex
import sys
from pathlib import Path

IDENTITY = os.environ.get("STAND_IN_ID", "sha256:1234")
TROUBLE = os.environ.get("STAND_IN_TROUBLE")
CANNOT_START = {
    "runtime": "OCI runtime create failed: unable to apply cgroup configuration",
    "no command": 'OCI runtime create failed: exec: "play": executable file not found in $PATH',
}


def parse(words):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in ("--rm", "--interactive", "--read-only"):
        parser.add_argument(flag, action="store_true", required=True)
    fixed = {
        "--network": "none",
        "--pull": "never",
        "--cap-drop": "ALL",
        "--security-opt": "no-new-privileges",
        "--user": "65534:65534",
        "--log-driver": "none",
    }
    if "podman" in sys.argv[0]:
        fixed["--read-only-tmpfs"] = "false"
    for option, value in fixed.items():
        parser.add_argument(option, choices=[value], required=True)
    for option in ("--name", "--memory", "--memory-swap", "--pids-limit", "--shm-size", "--tmpfs"):
        parser.add_argument(option, required=True)
    parser.add_argument("--env", action="append", default=[])
    parser.add_argument("image", choices=[IDENTITY])
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    return parser.parse_args(words)


verb, *words = sys.argv[1:]
options = parse(words) if verb in ("run", "create") else None
calls = Path(os.environ["STAND_IN_CALLS"])
with calls.open("a") as file:
    print(json.dumps({"verb": verb, "last": words[-1], **(vars(options) if options else {})}), file=file)
if TROUBLE == "dies" and '"run"' in calls.read_text():
    print("Cannot connect to the daemon", file=sys.stderr)
    sys.exit(125)
if verb == "image":
    if words != ["inspect", "team/bot:1"]:
        sys.exit(f"Error: No such image: {words[-1]}")
    print(
        json.dumps([{"Id": IDENTITY, "Config": {"Volumes": {"/data": {}} if TROUBLE == "volume" else None}}])
    )
elif verb == "create" and TROUBLE == "no limits":
    print("WARNING: Your kernel does not support memory limits. Limitation discarded.", file=sys.stderr)
elif verb in ("run", "start") and TROUBLE in CANNOT_START:
    print(
        f"{'docker: ' * (verb == 'run')}Error response from daemon: {CANNOT_START[TROUBLE]}", file=sys.stderr
    )
    sys.exit(125 if verb == "run" else 1)
elif verb == "start":
    print(words[-1])
elif verb == "run":
    command = [*shlex.split(os.environ["STAND_IN_BOT"]), *options.arguments]
    os.execve(command[0], command, dict(variable.split("=", 1) for variable in options.env))
