"""The j-recommendation game: policies, solvers and their certificate."""
