"""Classifiers: labelled texts, their settings, arrays and training, and the search for labels."""
