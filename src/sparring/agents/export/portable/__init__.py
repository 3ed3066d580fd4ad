"""The parts of an exported `bot.py`. They are joined into one file, so they may import only NumPy."""
