"""Our own protocol: a program connects to us, and answers lines of JSON."""
