"""The 2,048 pooled features of a pretrained ResNet-50."""

import math
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.fx.experimental.optimization import fuse
from torchvision.models import ResNet50_Weights, resnet50
from torchvision.transforms.v2 import functional as transforms

from banditcert.core.arrays import Array, Floats
from banditcert.core.devices import split_to_fit
from banditcert.core.errors import InputError

SIDE, WIDTH = 224, 2048
IMAGENET_MEAN, IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def fetch_weights(name: str) -> dict[str, Array]:
    """Weights by torchvision's name for them, a model's name on huggingface.co, or a .safetensors file."""
    try:
        if name in ResNet50_Weights.__members__:
            weights = ResNet50_Weights[name].get_state_dict(progress=False, check_hash=True, weights_only=True)
        else:
            weights = load_file(
                name if Path(name).suffix == ".safetensors" else hf_hub_download(name, "model.safetensors")
            )
    except Exception as error:  # each of the three clients has its own family of errors
        raise InputError(
            f"Could not get the ResNet-50 weights {name}: {error}\nSet the source's `weights` to a model on "
            "huggingface.co, such as timm/resnet50.a1_in1k, or to a .safetensors file fetched by hand."
        ) from error
    body = {key: _as_array(value) for key, value in weights.items() if not key.startswith("fc.")}
    try:
        _network(body)
    except RuntimeError as error:
        raise InputError(f"{name} is not a ResNet-50 in the layout of torchvision and timm.") from error
    return body


def embed(
    images: Array, weights: dict[str, Array], device: str, precision: str = "float32", side: int = SIDE
) -> Floats:
    """Features of 8-bit images, (rows, height, width) or (rows, height, width, 3), resized to `side` × `side`."""
    if images.dtype != np.uint8 or images.ndim < 3 or images.shape[3:] not in ((), (3,)):
        raise InputError(f"ResNet features need 8-bit grey or RGB images, not {images.dtype} of shape {images.shape}.")
    if not len(images):
        return np.empty((0, WIDTH), np.float32)
    dtype = getattr(torch, precision)
    network = fuse(_network(weights)).to(device, dtype).to(memory_format=torch.channels_last)
    # One upload and one download, so that a GPU never waits for the host in between.
    pixels = torch.from_numpy(images.reshape(*images.shape[:3], -1)).to(device)

    def embedded(batch: torch.Tensor) -> torch.Tensor:
        scaled = transforms.resize(batch.permute(0, 3, 1, 2).expand(-1, 3, -1, -1) / 255, [side, side])
        return network(((scaled - mean) / deviation).to(dtype, memory_format=torch.channels_last)).float()

    # torchvision's `normalize` would upload these for each batch, and wait for the GPU to do so.
    mean, deviation = torch.tensor([IMAGENET_MEAN, IMAGENET_STD], device=device)[..., None, None]
    # By default, cuDNN rounds float32 to TF32, which has 10 bits of mantissa.
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        # A CPU is fastest while a batch's activations stay in its cache.
        batch_size = math.ceil((8 if device == "cpu" else 256) * (SIDE / side) ** 2)
        return torch.cat(split_to_fit(embedded, pixels, batch_size)).numpy(force=True)


def _as_array(tensor: torch.Tensor) -> Array:
    """It may be a `Parameter`, or in a precision that NumPy lacks."""
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)


def _network(weights: dict[str, Array]) -> torch.nn.Module:
    network = resnet50()
    network.fc = torch.nn.Identity()
    network.load_state_dict({key: torch.from_numpy(value) for key, value in weights.items()})
    return network.eval()
