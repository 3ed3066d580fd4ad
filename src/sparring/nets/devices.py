"""The names of devices. This imports nothing, so that the command line can check them at once."""

DEVICES = ("auto", "cpu", "cuda")
DEVICE_VARIABLE = "SPARRING_DEVICE"
"""What `auto` means in this process and those that it starts."""
