"""Measurements of speed and memory. Run them from a checkout, on a machine that is doing nothing else."""
