"""The doors to the solvers: HTTP, the command line, files and storage."""
