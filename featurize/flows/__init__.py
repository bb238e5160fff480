"""The connection table: packets in, snapshots of connections out."""

from featurize.flows.extractor import Extractor

__all__ = ["Extractor"]
