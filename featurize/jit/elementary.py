"""Exponentials and logarithms of `Lanes`, good to float32's last digit or two."""

from math import log, sqrt
from typing import Any

from featurize.jit import helper
from featurize.jit.lanes import at_least, binary_exponent, power_of_two

LN_2 = log(2)
_SQRT_2 = sqrt(2)
_ROUNDER = 1.5 * 2**23  # a float32 this large has no fraction, so adding it rounds
_LEAST_EXPONENT = -60  # keeps later products clear of subnormal numbers, which are slow


@helper(forceinline=True)
def exp2(power: Any) -> Any:
    """2 ** power, for powers below 127."""
    power = at_least(power, _LEAST_EXPONENT)
    whole = (power + _ROUNDER) - _ROUNDER
    x = power - whole
    # Interpolates (2 ** x - 1) / x at the Chebyshev points of [-0.5, 0.5].
    series = 0.00961808256 + x * (0.00133908634 + x * 0.000154531629)
    series = 0.693147188 + x * (0.240226508 + x * (0.0555035711 + x * series))
    return (1 + x * series) * power_of_two(whole)


@helper(forceinline=True)
def log1p(value: Any) -> Any:
    """ln(1 + value), for values from 0 to 1e37."""
    value = value + 1
    exponent = binary_exponent(value * _SQRT_2)
    near_one = value * power_of_two(0 - exponent)
    x = (near_one - 1) / (near_one + 1)
    square = x * x
    atanh = x * (1 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7))))
    return exponent * LN_2 + 2 * atanh
