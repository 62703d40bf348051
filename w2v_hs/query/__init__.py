"""Questions about a model. Only scoring a corpus needs Numba."""
