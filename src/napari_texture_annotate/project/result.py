"""The answer to one state of a project."""

from __future__ import annotations

import functools
import heapq
import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..classify.suggestions import most_instructive
from ..classify.survey import sitting_out
from ..errors import InputError
from ..features.grid import CELL, Plane, Tile
from ..features.resolution import check_point
from ..images import PlaneArray
from ..parallel import Progress, parallel_map, serial_blas, silent
from ..search.image_search import ImageSearch
from ..search.measurements import Measurements
from .collection import check_plane
from .explaining import Explainer, Explanation, Learned, Reason, Surveyed
from .finding import ObjectFinder
from .labelling import Labelling
from .place import Place

if TYPE_CHECKING:
    from .model import Model

PATCH_SAMPLES = 4
CONTRADICTION = -0.3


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
        sample: Callable[..., Surveyed] | None = None,
    ) -> None:
        self.state, self._freeze = labelling.state, freeze
        self._labelling, self._learned, self._sample = labelling, learned, sample
        self._explainer = Explainer(labelling, learned, sample)
        self.objects = ObjectFinder(self.state)
        self.detect = self.objects.detect
        self._image_search: ImageSearch | None = None
        self._starting_search = threading.Lock()

    @cached_property
    def sitting_out(self) -> dict[str, str]:
        """The models that do not apply to these images, each with the reason."""
        first = next(iter(self.state.images.values()), None)
        return sitting_out(self.state.settings.models, first.channels) if first else {}

    @property
    def models(self) -> tuple[str, ...]:
        """The models that take part."""
        return tuple(name for name in self.state.settings.models if name not in self.sitting_out)

    def labels(self, name: str) -> PlaneArray:
        """Return the value of the strongest label at each pixel, and 0 for none."""
        return self._array(name, self._labelling.dtype, self._labelling.labels)

    def mask(self, name: str, label: str) -> PlaneArray:
        """Return one label's own pixels, those that it shares with others included."""
        return self._array(
            name, bool, functools.partial(self._labelling.mask, self.state.label(label))
        )

    def confidence(self, name: str) -> PlaneArray:
        """Return the chance that each pixel's label is right: 1 on examples, 0 if it has none."""
        return self._array(name, np.float32, self._labelling.confidence)

    def valid(self, name: str) -> PlaneArray:
        """Return the pixels that count: inside the region, and not transparent, NaN or infinite."""
        return self._array(name, bool, self._labelling.valid)

    def areas(self, name: str, plane: int = 0, progress: Progress = silent) -> dict[int, int]:
        """Count a plane's valid pixels by label value; 0 counts the unlabelled."""
        return self._labelling.areas(self._plane(name, plane), progress)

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
        rows, columns = source.shape(size)
        votes = self._labelling.labels(source, *source.to_image(*axes))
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
    def explain(self, label: str) -> Explanation:
        """Return a label's hypothesis, and each model's share of its vote."""
        return self._explainer.explain(self.state.label(label))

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
        agreement = self._learned.verdicts[1] if self._learned else np.empty(0)
        return float(np.mean(agreement > 0)) if len(agreement) else None

    @serial_blas()
    def contradictions(self) -> list[tuple[str, Place]]:
        """Return the marks that the others clearly speak against, with labels, worst first."""
        if not self._learned:
            return []
        (rows, agreement), evidence = self._learned.verdicts, self._learned.evidence
        names = {label.value: name for name, label in self.state.labels.items()}
        return [
            (
                names[evidence.basis.values[row]],
                Place.at(evidence.planes, evidence.basis.places[row]),
            )
            for margin, row in sorted(zip(agreement, rows, strict=True))
            if margin < CONTRADICTION
        ]

    def suggest(self, count: int = 1) -> list[tuple[str, tuple[int, int]]]:
        """Return where one more example would teach most, as (image, (y, x)), the best first."""
        return [(place.image, (place.y, place.x)) for place in self.suggestions(count)]

    @serial_blas()
    def suggestions(self, count: int = 1) -> list[Place]:
        """Like `suggest`, with the plane of each."""
        if not self._sample:
            return []
        sample, learned = self._sample(), self._learned
        survey, state = sample.survey, self.state

        def is_open(row: int) -> bool:
            image, plane, y, x = Place.at(sample.planes, survey.crowd_places[row])
            grid, region = (np.array([y]), np.array([x])), state.regions.get(image)
            marks = self._labelling.examples(sample.planes[survey.crowd_places[row, 0]])
            inside = region is None or region.sample(*grid).all()
            done = (image, plane) in state.finished or any(
                e.pixels.sample(*grid).all() for e in marks
            )
            return bool(inside) and not done

        vote = (learned.labeller, learned.fitting) if learned else None
        rows = most_instructive(survey.society, vote, count, is_open)
        return [Place.at(sample.planes, survey.crowd_places[row]) for row in rows]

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
        if not self._sample:
            raise InputError("Patches are compared in a project, not with a saved model.")
        society, index = self._sample(progress).survey.society, self._labelling.index
        size, source = self.state.settings.patch_size, self._plane(name, plane)
        y, x = source.to_working(*check_point(source.image, point))

        def points(tile: Tile) -> dict:
            return society.points(
                society.describe(index, tile), tile.elements(CELL, *tile.centres(size))
            )

        home = source.tile_at(y, x)
        own = int(home.elements(size, y, x)[0])
        wanted = {model: vectors[[own]] for model, vectors in points(home).items()}

        def best(tile: Tile) -> list[tuple[float, Place]]:
            ys, xs = (axis.ravel() for axis in np.broadcast_arrays(*tile.centres(size)))
            alike = society.likeness(wanted, points(tile))[0]
            alike *= self._labelling.valid(
                tile.plane, *tile.plane.to_image(np.unique(ys), np.unique(xs))
            ).ravel()
            if tile == home and tile.plane.image.name == name:
                alike[own] = 0
            order = np.argsort(-alike, kind="stable")[:count]
            return [
                (-alike[at], Place.at([tile.plane], (0, ys[at], xs[at])))
                for at in order
                if alike[at]
            ]

        tiles = [
            tile
            for image in self.state.images.values()
            for number in range(image.planes)
            for tile in self._plane(image.name, number).tiles()
        ]
        found = parallel_map(best, tiles, progress, "Comparing patches")
        return [
            place for _, place in heapq.nsmallest(count, (each for part in found for each in part))
        ]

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
                table = Measurements(state.images, values, self._labelling, self.objects)
                self._image_search = ImageSearch(table, state.categories, state.rules)
            return self._image_search

    def _plane(self, name: str, index: int) -> Plane:
        return self._labelling.plane(name, check_plane(self.state.image(name), index))

    def _array(self, name: str, dtype: DTypeLike, compute: Callable[..., NDArray]) -> PlaneArray:
        def window(index: int, rows: slice, columns: slice) -> NDArray:
            grid = (np.arange(axis.start, axis.stop, axis.step) for axis in (rows, columns))
            return compute(self._labelling.plane(name, index), *grid)

        return PlaneArray(self.state.image(name), dtype, window)
