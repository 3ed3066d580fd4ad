"""Many runs that answer one question: which settings are best, and by how much."""
