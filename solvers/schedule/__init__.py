"""Plans: how they are built, audited and run."""
