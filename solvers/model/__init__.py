"""Priors, what samples reveal about them, and the allowed actions."""
