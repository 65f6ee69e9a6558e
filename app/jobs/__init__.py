"""Durable solves, on a DBOS queue."""
