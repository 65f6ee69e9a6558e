"""The optimized schedule: order, depths, a stage for each atom, then top-ups."""
