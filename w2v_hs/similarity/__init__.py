"""What vectors alone can answer: neighbours, evaluation and clusters. Nothing here loads Numba."""
