"""Two ways to make a step of many small kernels quick on a GPU: launching them as one, and fusing them."""

import gc
import warnings
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from banditcert.core.devices import is_out_of_memory

# Kernels are loaded, and cuBLAS takes its workspace, on first use. Neither may happen during a capture.
WARM_UP_STEPS = 3


class Replayed:
    """Takes a step as a CUDA graph. Each call takes exactly one, including those that warm it up.

    A graph holds the addresses of its tensors and runs no Python. So the step must update its tensors in place,
    keep their shapes, and never wait for one of their values.
    """

    def __init__(self, step: Callable[[], None]) -> None:
        self._step, self._calls = step, 0
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()  # the default stream allows no capture

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= WARM_UP_STEPS:
            return self._warm_up()
        if self._calls == WARM_UP_STEPS + 1:
            self._capture()
        return self._graph.replay()

    def _warm_up(self) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(self._stream):
                self._step()
        finally:  # after a failure too, or a smaller stack could take memory that these kernels still use
            torch.cuda.current_stream().wait_stream(self._stream)

    def _capture(self) -> None:
        """Record the step's kernels, without running them."""
        gc.collect()  # if an earlier graph were freed during the capture, that would spoil it
        # A capture that fails does not restore the current stream itself. Other threads may go on using the card.
        with (
            torch.cuda.stream(self._stream),
            torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"),
        ):
            self._step()


def fused(function: Callable[..., list[Tensor]], inputs: Sequence[Tensor]) -> Callable[..., list[Tensor]]:
    """Compile a function that changes nothing, for tensors like `inputs`. If that fails, return it as it is."""
    from torch.fx.experimental.proxy_tensor import make_fx  # it takes seconds to import

    try:
        # Tracing first leaves the compiler one flat graph, gradient included, and none of a bound's own Python.
        # A pool of compiling processes would take longer to start than these few kernels take.
        compiled = torch.compile(
            make_fx(function)(*inputs), fullgraph=True, dynamic=False, options={"compile_threads": 1}
        )
        compiled(*inputs)
    except Exception as error:  # Triton needs a C compiler and a recent card, and each lack has its own error
        if is_out_of_memory(error):
            raise
        cause = str(error).strip().partition("\n")[0]
        warnings.warn(f"Training is slower than it could be, as torch.compile failed: {cause}", stacklevel=2)
        return function
    return compiled
