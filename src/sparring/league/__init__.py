"""Who a learner plays: decisions from results and a seeded generator, with no I/O."""
