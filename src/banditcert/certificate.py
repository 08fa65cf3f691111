"""`Certificate` under its first import path, which programs may rely on."""

from banditcert.core.certificate import Certificate

__all__ = ["Certificate"]
