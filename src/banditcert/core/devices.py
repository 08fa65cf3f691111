"""Choosing between the CPU and a GPU, and fitting work into a GPU's memory."""

import gc
import math
import re
from collections.abc import Callable
from typing import Literal, TypeAlias, TypeVar

from banditcert.core.arrays import Array
from banditcert.core.errors import InputError

Device: TypeAlias = Literal["auto", "cpu", "cuda"]
Result = TypeVar("Result")


def resolve_device(device: str) -> str:
    """`auto` may take a GPU only for work that is faster there, and none has yet been measured on one."""
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"device must be auto, cpu or cuda, not {device!r}.")
    return _card() if device == "cuda" else "cpu"


def split_to_fit(work: Callable[[Array], Result], items: Array, widest: int) -> list[Result]:
    """Do the work on the items in order, at most `widest` at a time, and on half as many if a GPU's memory runs out."""
    results, done = [], 0
    while len(some := items[done : done + widest]):
        try:
            results.append(work(some))
            done += len(some)
            continue
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if len(some) == 1:
                raise InputError(
                    "The GPU has too little free memory, even for the smallest piece of the work. Run fewer jobs on "
                    "it at once (--resources gpu=1 in the workflow), or choose the device cpu."
                ) from error
        widest = math.ceil(len(some) / 2)
        gc.collect()  # only here, since the error held on to the tensors of the failed attempt
    return results


def is_out_of_memory(error: Exception) -> bool:
    """Only torch's own allocator raises OutOfMemoryError. The driver, cuBLAS and cuDNN say so in their messages."""
    return bool(re.search(r"OutOfMemoryError|out of memory|_ALLOC(ATION)?_FAILED", repr(error)))


def _card() -> str:
    import torch  # it takes seconds, which the CPU's path need not pay

    if not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no CUDA GPU. Choose auto or cpu.")
    if problem := _why_no_kernels():
        raise InputError(f"device is cuda, but {problem} Install a build of torch that has them, or choose cpu.")
    return "cuda"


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
