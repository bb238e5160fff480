"""Alerts read back as incidents, from a log of any release or straight from a run."""
