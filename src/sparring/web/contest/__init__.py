"""A contest's public site and its API."""
