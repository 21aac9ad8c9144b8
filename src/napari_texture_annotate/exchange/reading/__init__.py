"""Existing annotations as examples: label images, GeoJSON, and tables of points and shapes."""

from .arrays import import_label_array, import_points, import_shapes
from .examples import Imported
from .files import import_examples
from .label_files import LabelFile, open_label_file

__all__ = [
    "Imported",
    "LabelFile",
    "import_examples",
    "import_label_array",
    "import_points",
    "import_shapes",
    "open_label_file",
]
