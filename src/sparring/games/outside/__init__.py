"""Games that are other programs: our own line protocol, the Unity tank build, and `dotaservice`."""
