"""A plan in words and plots, as one HTML file that needs nothing else."""
