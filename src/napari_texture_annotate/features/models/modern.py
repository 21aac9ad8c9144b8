"""Modern models: each takes one kind of feature, under one way of pooling."""

from __future__ import annotations

from ..metrics import slowest, summarised
from .base import TextureModel
from .pooling import cell, coarse_region, near, region, wide

COMPACT = summarised(12)
STEADY = slowest(16)

MODELS = (
    TextureModel(
        "colour",
        "The mean colour or intensity right here.",
        lambda piece: piece.shared(cell).colour,
        weight=2,
    ),
    TextureModel(
        "relative colour",
        "How much brighter, darker or more coloured this is than the rest of its image.",
        lambda piece: piece.shared(cell).relative_colour,
        weight=4,
    ),
    TextureModel(
        "shapes",
        "The mix of edges, lines and spots right here, whatever their contrast.",
        lambda piece: piece.shared(cell).shape,
        metric=COMPACT,
        weight=5,
    ),
    TextureModel(
        "streaks",
        "How clearly edges and lines run one way, whichever way that is.",
        lambda piece: piece.shared(cell).coherence[:6],
        weight=5,
    ),
    TextureModel(
        "local blend",
        "The mix of all fine features that best tells this collection's regions apart.",
        lambda piece: piece.shared(cell).everything,
        metric=STEADY,
        weight=6,
    ),
    TextureModel(
        "region colour",
        "The mean colour or intensity of the surrounding region.",
        lambda piece: piece.shared(region).colour,
        weight=5,
    ),
    TextureModel(
        "region contrast",
        "How strong the edges, lines and spots of the surrounding region are, at four scales.",
        lambda piece: piece.shared(region).energy,
        metric=COMPACT,
        weight=8,
    ),
    TextureModel(
        "region shapes",
        "The mix of edges, lines and spots in the surrounding region, whatever their contrast.",
        lambda piece: piece.shared(region).shape,
        metric=COMPACT,
        weight=6,
    ),
    TextureModel(
        "region patterns",
        "The local binary patterns of the surrounding region: grain that lighting leaves alone.",
        lambda piece: piece.shared(region).patterns,
        metric=COMPACT,
        weight=11,
    ),
    TextureModel(
        "colour grain",
        "The texture that each channel, or each hue, has of its own.",
        lambda piece: piece.shared(region).colour_grain,
        metric=COMPACT,
        weight=7,
        min_channels=2,
    ),
    TextureModel(
        "patchiness",
        "Whether the surrounding region's texture is even, or comes and goes.",
        lambda piece: piece.shared(region).variety,
        weight=4,
    ),
    TextureModel(
        "direction",
        "Which way edges and lines run.",
        lambda piece: piece.shared(near).direction,
        step=16,
        weight=1,
    ),
    TextureModel(
        "region blend",
        "The mix of all features of the surrounding region that best tells regions apart.",
        lambda piece: piece.shared(coarse_region).everything,
        step=16,
        metric=STEADY,
        weight=8,
    ),
    TextureModel(
        "near context",
        "What lies within about 20 pixels, across edges too.",
        lambda piece: piece.shared(near).everything,
        step=16,
        metric=STEADY,
        weight=8,
    ),
    TextureModel(
        "wide context",
        "What lies within about 50 pixels, across edges too.",
        lambda piece: piece.shared(wide).everything,
        step=32,
        metric=STEADY,
        weight=8,
    ),
)
