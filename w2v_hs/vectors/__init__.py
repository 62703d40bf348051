"""What every kind of model can answer from its vectors alone."""
