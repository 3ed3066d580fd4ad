"""A run on a cluster: the same roles as on one machine, each in a process of its own."""
