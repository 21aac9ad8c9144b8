"""Outlines from SAM 2.1, the Segment Anything Model. It needs the `deep` extra."""

from __future__ import annotations

import functools
import math
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from scipy import ndimage

from ...errors import InputError
from ...features.models import deep
from ...images import Image
from ...images.pixel_set import PixelSet, Window
from ...parallel import Progress, silent
from .clicks import obeying
from .prompt import Prompt
from .view import read

NETWORK = "facebook/sam2.1-hiera-tiny"
FILES = "config.json", "model.safetensors"
SIDE = 512
"""The side of a window in elements. SAM's masks have 256, too few for a cell in a larger one."""
WHOLE = 1.6
"""A plane of up to this many windows' length is encoded whole."""
FIELD = 1 / 3
"""A mask that takes this share of the window's rim is chosen only if no other will do."""
OUTLIERS = 0.001
KEPT = 12
"""How many encoded windows are kept. Each takes 16 MB."""

_busy = threading.Lock()  # torch spreads one call over all the cores by itself


@dataclass(frozen=True)
class _Frame:
    """What is encoded: a window of a plane that is resampled to `size`."""

    image: Image
    plane: int
    size: tuple[int, int]
    corner: tuple[int, int]
    shape: tuple[int, int]

    @classmethod
    def around(cls, image: Image, plane: int, point: NDArray, step: int) -> _Frame:
        """Return the window that has a pixel in its middle half. All clicks near it share one."""
        size = np.ceil(np.divide(image.sizes[0], step)).astype(int)
        shape = size if size.max() <= WHOLE * SIDE else np.minimum(size, SIDE)
        corner = (np.round(point / step / (SIDE // 2) - 1) * (SIDE // 2)).clip(0, size - shape)
        return cls(
            image, plane, *(tuple(each.tolist()) for each in (size, corner.astype(int), shape))
        )

    @property
    def window(self) -> Window:
        (top, left), (height, width) = self.corner, self.shape
        return slice(top, top + height), slice(left, left + width)

    @property
    def scale(self) -> NDArray:
        return np.divide(self.image.sizes[0], self.size)

    def shares(self, points: NDArray) -> NDArray:
        """Return where pixels (y, x) lie, from 0 to 1 across the window."""
        return ((points + 0.5) / self.scale - self.corner) / self.shape

    def cuts(self, mask: NDArray[np.bool_]) -> bool:
        """Tell whether a mask of the window reaches a side beyond which the plane goes on."""
        ends = [(mask[0], mask[-1]), (mask[:, 0], mask[:, -1])]
        return any(
            (axis.start > 0 and first.any()) or (axis.stop < length and last.any())
            for (first, last), axis, length in zip(ends, self.window, self.size, strict=True)
        )


def encode(prompt: Prompt, weights: str | None, progress: Progress = silent) -> None:
    """Do ahead of time the slow part of answering prompts near this one."""
    _embeddings(_frame(prompt, _step(prompt)), weights, progress)


def outline(prompt: Prompt, weights: str | None, progress: Progress = silent) -> PixelSet | None:
    """Return the object that a prompt points at, with weights from a folder or the model hub."""
    step = _step(prompt)
    frame = _frame(prompt, step)
    mask = _mask(prompt, frame, weights, progress)
    if frame.cuts(mask):
        step *= 4
        frame = _frame(prompt, step)
        mask = _mask(prompt, frame, weights, progress)
    pixels = PixelSet.crop(mask, (frame.corner[0] * step, frame.corner[1] * step), step)
    return obeying(prompt, pixels, lambda click: outline(click, weights, progress))


def _step(prompt: Prompt) -> int:
    """Return the finest step at which the object is sure to fit into a window's middle half."""
    extent = np.ptp(np.vstack([prompt.inside, prompt.loop]), axis=0).max()
    extent = max(extent, math.sqrt(prompt.area or 1))
    step = max(prompt.step, 2 ** math.ceil(math.log2(2 * extent / SIDE)), 1)
    whole = 2 ** max(math.ceil(math.log2(max(prompt.image.sizes[0]) / (WHOLE * SIDE))), 0)
    return int(min(step, whole))


def _frame(prompt: Prompt, step: int) -> _Frame:
    low, high = np.quantile(np.vstack([prompt.inside, prompt.loop]), (0, 1), axis=0)
    return _Frame.around(prompt.image, prompt.plane, (low + high) / 2, step)


def _mask(
    prompt: Prompt, frame: _Frame, weights: str | None, progress: Progress
) -> NDArray[np.bool_]:
    """Return, of the masks that SAM offers, the one that it trusts most and that suits the size."""
    embeddings = _embeddings(frame, weights, progress)
    import torch

    network, (clicks, wanted) = _network(weights), prompt.clicks
    side = _input_side(network)

    def placed(points: NDArray) -> Any:
        xy = frame.shares(points)[:, ::-1] * side - 0.5
        return torch.tensor(xy, dtype=torch.float32, device=network.device)

    given = {}
    if len(clicks):
        given["input_points"] = placed(clicks)[None, None]
        given["input_labels"] = torch.tensor(wanted, device=network.device).int()[None, None]
    if len(prompt.loop):
        given["input_boxes"] = placed(np.quantile(prompt.loop, (0, 1), axis=0)).reshape(1, 1, 4)
    with torch.inference_mode():
        answer = network(image_embeddings=embeddings, multimask_output=True, **given)
        logits = torch.nn.functional.interpolate(answer.pred_masks[0], frame.shape, mode="bilinear")
    masks, trusts = (logits[0] > 0).cpu().numpy(), answer.iou_scores[0, 0].tolist()
    at = (frame.shares(clicks) * frame.shape).astype(int).clip(0, np.subtract(frame.shape, 1)).T

    def rank(mask: NDArray[np.bool_], trust: float) -> tuple[int, bool, float]:
        # SAM also offers, and trusts, the whole field of tissue. An object has ground round it.
        rim = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean()
        worth = trust * prompt.plausibility(mask.sum() * frame.scale.prod())
        return np.sum(mask[*at] == wanted), rim < FIELD, worth

    ranks = list(map(rank, masks, trusts))
    pieces = ndimage.label(masks[ranks.index(max(ranks))])[0]
    clicked = pieces[*at][wanted]
    if not clicked.any():
        clicked = np.bincount(pieces.ravel(), minlength=2)[1:].argmax(0, keepdims=True) + 1
    return ndimage.binary_fill_holes(np.isin(pieces, clicked[clicked > 0]))


@cached(LRUCache(KEPT), lambda frame, weights, _: (frame, weights), condition=threading.Condition())
def _embeddings(frame: _Frame, weights: str | None, progress: Progress) -> list[Any]:
    with _busy:
        progress("Loading SAM" + ("" if weights else ", a 156 MB download the first time"), 0, 0)
        network = _network(weights)
        progress("Encoding the image for SAM", 0, 0)
        return _encode(network, frame)


def _encode(network: Any, frame: _Frame) -> list[Any]:
    import torch

    values = read(frame.image, frame.plane, *frame.window, frame.size)
    if frame.image.rgb and frame.image.dtype == np.uint8:
        values /= 255
    else:
        low, high = np.quantile(values, (OUTLIERS, 1 - OUTLIERS), axis=(1, 2), keepdims=True)
        values = (values - low) / np.where(high > low, high - low, 1)
    rgb = torch.from_numpy(deep.as_rgb(values)).float()[None].to(network.device)
    with torch.inference_mode():
        rgb = torch.nn.functional.interpolate(rgb, _input_side(network), mode="bilinear")
        return network.get_image_embeddings(rgb)


def _input_side(network: Any) -> int:
    return network.config.prompt_encoder_config.image_size


@functools.lru_cache(1)
@deep.without_triton()
def _network(folder: str | None) -> Any:
    for name in FILES if folder is not None else ():
        if not Path(str(folder), name).is_file():
            raise InputError(f"The folder {folder} has no {name} of {NETWORK}.")
    try:
        import torch
        from transformers import Sam2Config, Sam2Model
    except ImportError as error:
        raise InputError(
            "SAM needs torch and transformers: install this package's 'deep' extra."
        ) from error
    source = NETWORK if folder is None else folder
    try:
        # The checkpoint is for videos too. Its own configuration would warn that we leave that out.
        config = Sam2Config.from_dict(Sam2Config.get_config_dict(source)[0])
        network, report = Sam2Model.from_pretrained(
            source, config=config, use_safetensors=True, output_loading_info=True
        )
    except Exception as error:  # the hub, safetensors and torch each have errors of their own
        raise InputError(
            f"The SAM weights could not be loaded from {folder or 'the model hub'}: {error}"
        ) from error
    if report["missing_keys"]:  # They would be left random.
        raise InputError(f"The weights in {source} are not those of SAM 2.")
    return network.eval().to(torch.accelerator.current_accelerator(check_available=True) or "cpu")
