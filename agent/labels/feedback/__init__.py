"""Feedback: adding rows to the labels file, and applying them on a running sensor."""
