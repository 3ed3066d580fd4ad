"""ViZDoom's scenarios, on the real engine."""
