"""Choosing between the CPU and a GPU."""

import ctypes
import re
import sys
import warnings
from typing import Literal, TypeAlias

from banditcert.core.errors import InputError

Device: TypeAlias = Literal["auto", "cpu", "cuda"]


def resolve_device(device: str) -> str:
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"device must be auto, cpu or cuda, not {device!r}.")
    if device == "cpu":
        return "cpu"
    if not _has_cuda():
        if device == "cuda":
            raise InputError("device is cuda, but torch finds no CUDA GPU. Choose auto or cpu.")
        return "cpu"
    if (problem := _why_no_kernels()) is None:
        return "cuda"
    if device == "cuda":
        raise InputError(f"device is cuda, but {problem} Install a build of torch that has them, or choose cpu.")
    warnings.warn(f"Using the CPU, because {problem}", stacklevel=2)
    return "cpu"


def _has_cuda() -> bool:
    # Asking torch costs seconds of start-up, which a machine without the driver need not pay.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


def _why_no_kernels() -> str | None:
    """Why the installed torch cannot run on the card, or None if it can."""
    import torch

    built_for = [re.fullmatch(r"(sm|compute)_(\d+)(\d)[a-z]?", name) for name in torch.cuda.get_arch_list()]
    if not any(built_for):  # another maker's card
        return None
    major, minor = torch.cuda.get_device_capability()
    for kind, its_major, its_minor in (match.groups() for match in built_for if match):
        # Machine code runs on later cards of its own generation. The driver compiles "compute" for any later card.
        if (int(its_major), int(its_minor)) <= (major, minor) and (kind == "compute" or int(its_major) == major):
            return None
    return f"this build of torch has no kernels for the GPU, which is sm_{major}{minor}."
