"""How the hot loops are compiled and cached.

Importing Numba takes longer than scoring a small capture, so only a run that compiles does it. Other modules
take what they need of it from here, and use `types` and `cgutils` only inside an `intrinsic`.
"""

from featurize.jit.decorators import compiled, helper, intrinsic
from featurize.jit.internals import cgutils, types

__all__ = ["cgutils", "compiled", "helper", "intrinsic", "types"]
