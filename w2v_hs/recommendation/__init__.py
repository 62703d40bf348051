"""Sequences of items: making them from event logs and graphs, recommending what follows, scoring it."""
