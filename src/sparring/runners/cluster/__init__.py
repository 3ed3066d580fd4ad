"""Start or join a Ray cluster, and place roles on its nodes."""
