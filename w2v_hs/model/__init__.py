"""Plain data: vocabularies, vectors and trained models. Nothing here loads Numba."""
