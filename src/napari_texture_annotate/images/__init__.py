"""Files and arrays as images: axes, channels, pixel size, and lazy planes and tiles."""

from .description import Description, MismatchWarning
from .finding import find_images
from .formats.slices import suggests_slices
from .image import Image
from .lazy import PlaneArray
from .opening import match_channels, open_image, open_images, stack_channels
from .pixels import Pixels

__all__ = [
    "Description",
    "Image",
    "MismatchWarning",
    "Pixels",
    "PlaneArray",
    "find_images",
    "match_channels",
    "open_image",
    "open_images",
    "stack_channels",
    "suggests_slices",
]
