"""A stand-in for a GPU, on which the code that is written for one runs unchanged.

Its device is "cpu:0", which torch takes for the CPU and the package does not. Its graphs behave as CUDA's do: a
capture changes no tensor and refuses to read a value, and a replay repeats the operations with none of their Python.
"""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
# They read a value, give a shape that depends on one, or bring one from the host.
_WAITS = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten.is_nonzero, aten.lift_fresh}


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations, self.originals, self.replays = [], [], 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        is_masking = operation is aten.index.Tensor and any(i is not None and i.dtype == torch.bool for i in args[1])
        if operation.overloadpacket in _WAITS or is_masking:
            raise RuntimeError(f"{operation} is not permitted when stream is capturing")
        for declared, given in zip(operation._schema.arguments, args, strict=False):
            if declared.is_write:
                self.originals += [(tensor, tensor.clone()) for tensor in tree_leaves(given)]
        result = operation(*args, **kwargs)
        if not operation.is_view:
            self.operations.append((operation, args, kwargs, _tensors(result)))
        return result

    @torch.no_grad()
    def undo(self):
        for tensor, original in reversed(self.originals):
            tensor.copy_(original)

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for operation, args, kwargs, outputs in self.operations:
            for output, new in zip(outputs, _tensors(operation(*args, **kwargs)), strict=True):
                output.copy_(new)


def _tensors(result):
    return [result] if isinstance(result, torch.Tensor) else list(result or ())


def pretend(monkeypatch):
    """Makes `device="cuda"` the stand-in. Returns it: its `graphs` so far, and a `total_memory` that may be set."""
    card = SimpleNamespace(graphs=[], total_memory=2**36)
    stream = SimpleNamespace(wait_stream=lambda other: None)

    @contextmanager
    def capturing(graph, stream, capture_error_mode):
        with graph:
            yield
        graph.undo()
        card.graphs.append(graph)

    monkeypatch.setattr("banditcert.core.devices._card", lambda: "cpu:0")
    # No real graph can be left to collect, and looking takes longer than these small fits do.
    monkeypatch.setattr("gc.collect", lambda generation=2: 0)
    replacements = {
        "CUDAGraph": Graph,
        "graph": capturing,
        "Stream": lambda: stream,
        "current_stream": lambda: stream,
        "stream": nullcontext,
        "get_device_properties": lambda device: card,
    }
    for name, replacement in replacements.items():
        monkeypatch.setattr(torch.cuda, name, replacement)
    return card
