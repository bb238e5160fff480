"""How the hot loops are compiled and cached."""

from featurize.jit.decorators import compiled, helper

__all__ = ["compiled", "helper"]
