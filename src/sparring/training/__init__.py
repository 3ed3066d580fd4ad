"""Wire roles into a run."""
