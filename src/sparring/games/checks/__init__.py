"""The parts of `games/checking.py` that each look for one kind of fault."""
