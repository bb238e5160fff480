"""Telling someone of incidents as they open, worsen and end."""
