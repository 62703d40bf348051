"""The sections of scripts/benchmark.py. Each yields the rows of a table, its header first."""
