import tracemalloc


def with_bytes_held(make):
    """What `make` gives, and how much of the memory that it took is still held."""
    tracemalloc.start()
    try:
        return make(), tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
