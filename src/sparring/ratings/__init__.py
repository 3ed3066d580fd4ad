"""Statistics on results. No I/O."""
