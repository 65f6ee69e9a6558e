"""Thompson sampling: when it is BIC, and what it costs in regret."""
