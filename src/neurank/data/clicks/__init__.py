"""Click logs: their position bias, its correction, and simulated ones."""
