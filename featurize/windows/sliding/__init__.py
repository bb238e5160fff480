"""Exact counts over the last 2 s and 60 s: KDD's traffic columns, and their counterparts by source."""
