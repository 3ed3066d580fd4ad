"""Each peer runs in a virtual environment of its own, which is built on first use."""

import subprocess
import sys
import venv
from pathlib import Path

from benchmarks import ROOT

ENVIRONMENTS = ROOT / "benchmarks" / ".peers"
TORCH_AND_GAME = ("torch==2.13.0", "pettingzoo==1.28.0", "pygame-ce==2.5.8")
REQUIREMENTS = {
    "bitbully": ("bitbully==0.0.79",),
    "jax": ("jax==0.10.2", "pgx==2.6.0"),
    # Only its core and its Connect 4 are used. Its other games need JAX, Transformers and an LLM client.
    "kaggle-environments": (
        "--no-deps",
        "kaggle-environments==1.33.2",
        *("jsonschema", "jsonschema-specifications", "attrs", "referencing", "rpds-py", "typing-extensions"),
        *("requests", "certifi", "charset-normalizer", "idna", "urllib3", "numpy"),
    ),
    "mctx": ("jax==0.10.2", "mctx==0.0.71", "pgx==2.6.0"),
    "rllib": ("ray[rllib]==2.60.1", *TORCH_AND_GAME),
    "sb3": ("stable-baselines3==2.9.2", "sb3-contrib==2.9.2", *TORCH_AND_GAME),
    "sb3-doom": (
        "stable-baselines3==2.9.2",
        "torch==2.13.0",
        "vizdoom==1.3.3",
        "opencv-python-headless==5.1.0.95",
    ),
}


def peer_command(peer: str, script: str) -> list[str | Path]:
    """Return the command that runs a script of this folder in a peer's environment. Run it from `ROOT`."""
    home = ENVIRONMENTS / peer
    python, stamp = home / "bin" / "python", home / "requirements.txt"
    wanted = "\n".join(REQUIREMENTS[peer])
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Building the environment of {peer}", file=sys.stderr)
        venv.create(home, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True)
        stamp.write_text(wanted)
    return [python, "-m", f"benchmarks.peers.{script}"]


def versions(peer: str) -> str:
    return " ".join(requirement for requirement in REQUIREMENTS[peer] if "==" in requirement)
