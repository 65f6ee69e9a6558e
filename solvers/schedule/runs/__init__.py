"""The parts of a simulation: rewards, players, and what is recorded of them."""
