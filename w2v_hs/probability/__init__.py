"""The tree as a probability model: predicting, explaining, sampling and scoring."""
