"""Runs of any kind of model: a plan of steps, the threads and ranks that share it, and checkpoints."""
