"""Measures of verdicts against true classes, and costs tuned by them."""
