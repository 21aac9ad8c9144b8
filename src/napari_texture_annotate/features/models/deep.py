"""DINOv2 as one more member of the society. It needs the `deep` extra."""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...parallel import Progress, silent
from ..arrays import Floats
from ..grid import grown, length, relative
from ..metrics import principal
from .base import Piece, TextureModel

NETWORK = "vit_small_patch14_reg4_dinov2.lvd142m"
WEIGHTS_FILE = "model.safetensors"
TOKEN, STEP = 14, 16
BLOCK, CONTEXT = 32, 4
"""In tokens: attention is quadratic, so the network sees one block and its context at a time."""
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)

_busy = threading.Lock()  # torch spreads one call over all the cores by itself


def load(folder: str | None, progress: Progress = silent) -> Any:
    """Return the network, with weights from `folder` or else from the model hub."""
    progress("Loading DINOv2" + ("" if folder else ", an 88 MB download the first time"), 0, 0)
    with _busy:
        return _network(folder)


@contextmanager
def without_triton() -> Iterator[None]:
    """Hide torch's optional compiler, which timm imports and which crashes beside Mesa's LLVM."""
    beside_llvm = sys.platform == "linux" and hasattr(ctypes.CDLL(None), "LLVMContextCreate")
    if hidden := beside_llvm and "triton" not in sys.modules:
        sys.modules["triton"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        if hidden:
            del sys.modules["triton"]


@functools.cache
@without_triton()
def _network(folder: str | None) -> Any:
    file = None if folder is None else Path(folder, WEIGHTS_FILE)
    if file and not file.is_file():
        raise InputError(f"The folder {folder} has no {WEIGHTS_FILE} of timm/{NETWORK}.")
    try:
        import timm
        import torch
    except ImportError as error:
        raise InputError(
            "DINOv2 needs torch and timm: install this package's 'deep' extra."
        ) from error
    try:
        network = timm.create_model(
            NETWORK,
            pretrained=True,
            pretrained_cfg_overlay={"file": str(file)} if file else None,
            num_classes=0,
            dynamic_img_size=True,
        )
    except Exception as error:  # the hub, safetensors and torch each have errors of their own
        source = file or "the model hub"
        raise InputError(
            f"The DINOv2 weights could not be loaded from {source}: {error}"
        ) from error
    return network.eval().to(torch.accelerator.current_accelerator(check_available=True) or "cpu")


def as_rgb(pixels: Floats) -> Floats:
    """Repeat a grey image; deal any other number of channels to red, green and blue in turn."""
    channels = len(pixels)
    colours = [pixels[first::3] if first < channels else pixels for first in range(3)]
    rgb = np.stack([colour.mean(axis=0) for colour in colours]).clip(0, 1)
    return (rgb - MEAN[:, None, None]) / SPREAD[:, None, None]


def tokens(piece: Piece) -> Floats:
    network = load(piece.weights)
    import torch

    rgb = torch.from_numpy(as_rgb(piece.pixels))[None].to(next(network.parameters()).device)
    shape = (rgb.shape[2] // STEP, rgb.shape[3] // STEP)
    out = np.zeros((network.num_features, *shape), np.float32)
    runs = []
    for axis in piece.core:
        first, last = axis.start // STEP, -(-axis.stop // STEP)
        edges = np.linspace(first, last, max(round((last - first) / BLOCK), 1) + 1).astype(int)
        runs.append([slice(*ends) for ends in pairwise(edges)])
    for rows, columns in product(*runs):
        seen = grown((rows, columns), CONTEXT, shape)
        size = [length(axis) for axis in seen]
        crop = rgb[(..., *(slice(axis.start * STEP, axis.stop * STEP) for axis in seen))]
        with _busy, torch.inference_mode():
            crop = torch.nn.functional.interpolate(
                crop, [side * TOKEN for side in size], mode="bicubic", antialias=True
            )
            found = network.forward_features(crop)[0, network.num_prefix_tokens :].cpu().numpy()
        out[:, rows, columns] = found.T.reshape(-1, *size)[(..., *relative((rows, columns), seen))]
    return out


DINO = TextureModel(
    "DINOv2",
    "What a network trained on many photographs sees: parts and things as well as textures.",
    tokens,
    step=STEP,
    metric=principal(64),
    weight=60,
    prepare=load,
)
