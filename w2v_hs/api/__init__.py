"""The Python API. The command line calls nothing else."""
