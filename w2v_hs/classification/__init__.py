"""Using a classifier: its likeliest labels, its reasons, and its scores on held-out lines."""
