"""Many jobs: their grid, and the local workers or the launcher that run them."""
