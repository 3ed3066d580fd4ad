"""Turn schedules into results."""
