"""Thompson sampling over loss sequences, and its regret."""
