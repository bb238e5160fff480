"""Measuring a model and costs on labelled datasets."""
