"""What a bound's formula needs, under its first import path, which programs may rely on."""

from banditcert.core.arrays import Array, Floats, Ints, held_constant, namespace

__all__ = ["Array", "Floats", "Ints", "held_constant", "namespace"]
