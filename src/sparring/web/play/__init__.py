"""A person against stored agents, in the browser."""
