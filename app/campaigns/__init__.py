"""Campaigns: a plan served live, with its events stored in the database."""
