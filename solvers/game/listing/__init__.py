"""The solver for games whose states can be listed, exactly or in bins."""
