"""Corrects a tap whose two directions are timed by different clocks."""

from featurize.flows.skew.aligner import Aligner

__all__ = ["Aligner"]
