"""Runs: their schedule, threads, checkpoints, learned tree, updates and MPI."""
