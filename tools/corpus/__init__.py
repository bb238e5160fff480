"""Labelled training traffic, written straight to capture files. None of it is ever sent."""
