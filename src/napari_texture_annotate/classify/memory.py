"""A label's examples as features, so that they can teach in another project."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from numpy.typing import NDArray

from ..errors import InputError
from ..features.arrays import Floats, Vectors
from ..features.models import PIXEL
from ..features.normalisation import Normalisation
from ..features.resolution import Resolution
from .sample import Sample

if TYPE_CHECKING:
    from ..features.store import Recipe


@dataclass(frozen=True, eq=False)
class Memory:
    """All that a label was learned from, without the images.

    Its negatives are those given as such, and the examples of the labels that it excluded.

    Attributes
    ----------
    revisions, normalisation, resolution
        Under which the features were taken.
    cells, marks, negative_cells
        The features of the cells that voted, a number for the mark of each, and their signs.
    pixels, areas, negative_pixels
        The features of example pixels, how many each stands for, and their signs.
    surroundings
        A sample of the images that the examples lay on, on which distances can be fitted.
    min_size
        The smallest region that its marks asked for, in working pixels.
    """

    revisions: Mapping[str, int]
    normalisation: Normalisation
    resolution: Resolution
    cells: Vectors
    marks: NDArray
    negative_cells: NDArray
    pixels: Floats
    areas: Floats
    negative_pixels: NDArray
    surroundings: Sample
    min_size: int = 0

    @property
    def scales(self) -> tuple:
        """Memories can serve together only if these are equal."""
        own = self.normalisation
        return own.low, own.span, min(own.bands or len(own.low), len(own.low)), self.resolution

    def surroundings_for(self, recipe: Recipe) -> Sample:
        """Return the surroundings as the models of a recipe see them."""
        for name, revision in recipe.revisions:
            if self.revisions.get(name) != revision:
                raise InputError(
                    f"A label was brought from a model without the texture model {name!r}: switch "
                    "that off, or delete the label."
                )
        cells, beside = (
            {model.name: vectors[model.name] for model in recipe.models}
            for vectors in (self.surroundings.cells, self.surroundings.beside)
        )
        return Sample(
            cells, beside, self.surroundings.pixels[:, : None if PIXEL in recipe.names else 0]
        )
