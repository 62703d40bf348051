"""Word models: their settings, arrays and training, and the tree as a probability model."""
