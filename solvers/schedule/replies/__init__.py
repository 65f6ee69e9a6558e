"""Replies of the agents that bound the rounds of every BIC plan, and their certificates."""
