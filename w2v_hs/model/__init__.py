"""Plain data: vocabularies, trees, vectors and trained models. NumPy only."""
