"""Flagged connections in, a few reports on each attack out."""
