"""Runs: a plan of steps, the examples that they learn from, and the workers that share them."""
