"""Choosing between the CPU and a GPU."""

import ctypes
import sys
from typing import Literal, TypeAlias

from banditcert.core.errors import InputError

Device: TypeAlias = Literal["auto", "cpu", "cuda"]


def resolve_device(device: str) -> str:
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"device must be auto, cpu or cuda, not {device!r}.")
    if device != "cpu" and _has_cuda():
        return "cuda"
    if device == "cuda":
        raise InputError("device is cuda, but torch finds no CUDA GPU. Choose auto or cpu.")
    return "cpu"


def _has_cuda() -> bool:
    # Asking torch costs seconds of start-up, which a machine without the driver need not pay.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
