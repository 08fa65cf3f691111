"""`Feedback` under its first import path, which programs may rely on."""

from banditcert.core.feedback import Feedback

__all__ = ["Feedback"]
