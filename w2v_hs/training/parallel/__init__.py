"""Sharing a run among threads and machines. `team.Team` is the one interface."""
