"""Recipes and examples in, models out."""
