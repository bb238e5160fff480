"""Incidents for a person: one HTML page, or a short table on a terminal."""
