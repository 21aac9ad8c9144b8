"""The answer to one state of a project."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..classify.sampling import survey_tiles
from ..classify.society import Society
from ..errors import InputError
from ..features.grid import Plane, Tile
from ..features.models import sitting_out
from ..features.resolution import Resolution, check_point
from ..images import PlaneArray
from ..parallel import Progress, parallel_map, serial_blas, silent
from ..search.image_search import ImageSearch
from ..search.measurements import Measurements
from . import browsing
from .collection import check_plane
from .explaining import Explainer, Explanation, Reason
from .finding import ObjectFinder
from .labelling import Labelling
from .learned import Learned
from .place import Place

if TYPE_CHECKING:
    from .model import Model
    from .state import State

PATCH_SAMPLES = 4
CONTRADICTION = -1.5
"""A mark is flagged if, when it is left out, its label trails another by this much."""


class Result:
    """Labels, computed where they are asked for, and their explanations. It never changes.

    Arrays are lazy: indexing one computes only that window, and `np.asarray` gives all of it.
    Any thread may use a result.
    """

    def __init__(
        self,
        labelling: Labelling,
        freeze: Callable[[Labelling, Learned | None, dict[str, str]], Model],
        learned: Learned | None = None,
        survey: Callable[..., tuple[Society, list[Tile]]] | None = None,
    ) -> None:
        self.state, self._freeze = labelling.state, freeze
        self._labelling, self._learned, self._survey = labelling, learned, survey
        self._explainer = Explainer(
            labelling, learned, functools.partial(_tiles, labelling, survey)
        )
        self.objects = ObjectFinder(self.state, lambda _: labelling, labelling.store)
        self.detect = self.objects.detect
        self._image_search: ImageSearch | None = None
        self._starting_search = threading.Lock()

    def restated(self, state: State) -> Result:
        """Return the result of a state that `teaches_as` this one's, without learning again."""
        return Result(self._labelling.restated(state), self._freeze, self._learned, self._survey)

    @cached_property
    def sitting_out(self) -> dict[str, str]:
        """The models that do not apply to these images, each with the reason."""
        first = next(iter(self.state.images.values()), None)
        return sitting_out(self.state.settings.models, first.channels) if first else {}

    @property
    def models(self) -> tuple[str, ...]:
        """The models that take part."""
        return tuple(name for name in self.state.settings.models if name not in self.sitting_out)

    @property
    def labelling(self) -> Labelling:
        """What computes the windows of this result's arrays."""
        return self._labelling

    @property
    def working_scale(self) -> Resolution:
        """The resolution that was worked at. Its `sentence` says that in words."""
        return self._labelling.resolution

    @property
    def min_sizes(self) -> dict[str, int]:
        """By label: the fewest pixels, or voxels, that a speck needs to stay. See `min_size`."""
        state, labelling = self.state, self._labelling
        if (chosen := state.settings.min_size) is not None:
            return dict.fromkeys(state.labels, chosen)
        sizes = labelling.cleaner.min_sizes * labelling.resolution.downsample**2
        return {name: round(sizes[label.value]) for name, label in state.labels.items()}

    def labels(self, name: str, *, background: bool = False) -> PlaneArray:
        """Return the value of the strongest label at each pixel, and 0 for none or background.

        With `background`, background labels keep their values, and only the unlabelled is 0.
        """
        labelling = self._labelling
        compute = labelling.labels if background else labelling.foreground
        return self._array(name, labelling.dtype, compute)

    def mask(self, name: str, label: str) -> PlaneArray:
        """Return one label's own pixels, those that it shares with others included."""
        return self._array(
            name, bool, functools.partial(self._labelling.mask, self.state.label(label))
        )

    def confidence(self, name: str) -> PlaneArray:
        """Return the chance that each pixel's label is right: 1 on examples, 0 if it has none."""
        return self._array(name, np.float32, self._labelling.confidence)

    def scores(self, name: str, label: str) -> PlaneArray:
        """Return a label's probability at each pixel, from 0 to 1.

        Labels that exclude each other sum to 1, and the one in `labels` has the most. A label
        without rivals is weighed against "no label".
        """
        return self._array(
            name, np.float32, functools.partial(self._labelling.scores, self.state.label(label))
        )

    def valid(self, name: str) -> PlaneArray:
        """Return the pixels that count: inside the region, and not transparent, NaN or infinite."""
        return self._array(name, bool, self._labelling.valid)

    def areas(
        self, name: str, plane: int | None = 0, progress: Progress = silent
    ) -> dict[int, int]:
        """Count the valid pixels of a plane, or with None those of all planes, by label value.

        A background label has its own value here, and 0 counts the unlabelled.
        """
        if plane is not None:
            return self._labelling.areas(self._plane(name, plane), progress)
        planes = range(self.state.image(name).planes)
        each = parallel_map(
            functools.partial(self.areas, name), planes, progress, "Measuring areas"
        )
        return {value: sum(areas[value] for areas in each) for value in each[0]}

    def patch_size(self, name: str) -> tuple[float, float]:
        """Return the height and width of a patch in the image's own pixels."""
        return self._labelling.resolution.patch_size(
            self.state.image(name), self.state.settings.patch_size
        )

    def patch_labels(self, name: str, plane: int = 0) -> NDArray:
        """Return the commonest label in each patch."""
        source, size = self._plane(name, plane), self.state.settings.patch_size
        axes = []
        for side in source.size:
            starts = np.arange(0, side, size)[:, None]
            offsets = (np.arange(PATCH_SAMPLES) + 0.5) / PATCH_SAMPLES
            axes.append((starts + offsets * np.minimum(size, side - starts)).astype(int).ravel())
        rows, columns = source.grid.count(size)
        votes = self._labelling.foreground(source, *source.to_image(*axes))
        votes = (
            votes.reshape(rows, PATCH_SAMPLES, columns, -1)
            .swapaxes(1, 2)
            .reshape(rows, columns, -1)
        )
        values = np.unique(votes)
        return values[np.argmax([(votes == value).sum(axis=2) for value in values], axis=0)]

    @serial_blas()
    def patch_models(self, name: str, plane: int = 0) -> NDArray[np.uint8]:
        """Return for each patch 1 + the index in `models` of the one that explained it, or 0."""
        return self._explainer.patch_models(
            self._plane(name, plane), self.patch_labels(name, plane)
        )

    @serial_blas()
    def explain(self, label: str, progress: Progress = silent) -> Explanation:
        """Return the smallest union of models that gives a label, and how well it does."""
        return self._explainer.explain(self.state.label(label), progress)

    @serial_blas()
    def why(self, name: str, point: tuple[float, float], plane: int = 0) -> Reason:
        """Explain the label of the pixel (y, x)."""
        return self._explainer.why(
            self._plane(name, plane), *check_point(self.state.image(name), point)
        )

    @serial_blas()
    def accuracy(self) -> float | None:
        """Return the share of marks that get their own label when each is left out in turn.

        Corrections lie on the hardest places, so this tends to be lower than the share of pixels
        that are right. None until some label has two marks.
        """
        verdicts = self._learned.verdicts if self._learned else []
        return float(np.mean([lead > 0 for lead, _, _ in verdicts])) if verdicts else None

    @serial_blas()
    def contradictions(self) -> list[tuple[str, Place]]:
        """Return the marks that the others clearly speak against, with labels, worst first."""
        verdicts = sorted(self._learned.verdicts) if self._learned else []
        names = {label.value: name for name, label in self.state.labels.items()}
        return [(names[value], place) for lead, value, place in verdicts if lead < CONTRADICTION]

    def suggest(self, count: int = 1) -> list[tuple[str, tuple[int, int]]]:
        """Return where one more example would teach most, as (image, (y, x)), the best first."""
        return [(place.image, (place.y, place.x)) for place in self.suggestions(count)]

    @serial_blas()
    def suggestions(self, count: int = 1) -> list[Place]:
        """Like `suggest`, with the plane of each."""
        return browsing.suggestions(self._labelling, *self._survey(), count) if self._survey else []

    @serial_blas()
    def similar(
        self,
        name: str,
        point: tuple[float, float],
        plane: int = 0,
        count: int = 20,
        progress: Progress = silent,
    ) -> list[Place]:
        """Return the collection's other patches that look most like this one, best first."""
        if not self._survey:
            raise InputError("Patches are compared in a project, not with a saved model.")
        source, society = self._plane(name, plane), self._survey(progress)[0]
        pixel = check_point(source.image, point)
        return browsing.similar(self._labelling, society, source, pixel, count, progress)

    def find(self, query: str, progress: Progress = silent) -> list[str]:
        """Return the names of the images that match, best first.

        A query is like "sky > 20% and grass in bottom", or "not (cells >= 3 or malignant)". The
        first one measures every image, and later ones take milliseconds. Images that cannot be
        read are left out, with a warning.
        """
        return self._search.find(query, progress)

    def rules(self, progress: Progress = silent) -> dict[str, str]:
        """Return for each category the query learned from its examples, or "" if none fits."""
        return self._search.rules(progress)

    def categories(
        self, images: Iterable[str] | None = None, progress: Progress = silent
    ) -> dict[str, str | None]:
        """Return the category of each image, or of some. None is for those that meet no rule.

        An example keeps its own category. Any other image gets the one whose rule it meets best.
        """
        return self._search.categories(images, progress)

    @property
    def measurements(self) -> Measurements:
        """What is known so far of each image. Queries and categories add what they need."""
        return self._search.measurements

    @cached_property
    def model(self) -> Model:
        """All that is needed to label other images as this result would."""
        return self._freeze(self._labelling, self._learned, self.rules())

    def save_model(self, path: str | PathLike) -> None:
        self.model.save(path)

    @property
    def _search(self) -> ImageSearch:
        # Its table grows with the collection, so a stroke does not wait for it.
        with self._starting_search:
            if self._image_search is None:
                state = self.state
                values = {name: label.value for name, label in state.labels.items()}
                table = Measurements(
                    state.images, values, self._labelling, self.objects, state.background
                )
                self._image_search = ImageSearch(table, state.categories, state.rules)
            return self._image_search

    def _plane(self, name: str, index: int) -> Plane:
        return self._labelling.plane(name, check_plane(self.state.image(name), index))

    def _array(self, name: str, dtype: DTypeLike, compute: Callable[..., NDArray]) -> PlaneArray:
        def window(index: int, rows: slice, columns: slice) -> NDArray:
            grid = (np.arange(axis.start, axis.stop, axis.step) for axis in (rows, columns))
            return compute(self._labelling.plane(name, index), *grid)

        return PlaneArray(self.state.image(name), dtype, window)


def _tiles(
    labelling: Labelling, survey: Callable[[], tuple[Society, list[Tile]]] | None
) -> list[Tile]:
    """Return tiles from all over the images of a project, or of a saved model's result."""
    if survey:
        return survey()[1]
    return survey_tiles(labelling.store, map(labelling.plane, labelling.state.images))
