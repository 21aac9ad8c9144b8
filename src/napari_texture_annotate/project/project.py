"""The one object behind the dock, the command line and scripts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..features.audio import suited
from ..features.models import model_names
from ..features.settings import Settings, Spread
from ..parallel import Progress, silent
from .annotating import Annotating
from .categorising import Categorising
from .collection import check_plane, without
from .saving import Saving
from .state import Label, State
from .teaching import Teaching

if TYPE_CHECKING:
    from .engine import Engine
    from .model import Model
    from .result import Result


class Project(Annotating, Teaching, Categorising, Saving):
    """A collection of images, with the labels and objects that the user teaches on them.

    Parameters
    ----------
    models
        "default", "paper" (Picard and Minka's six), "deep" (the default ones and DINOv2), or a
        list of names.
    spread
        How far a label goes: "covers" (the paper's search alone), "similar" or "everything".
    **settings
        `patch_size`, `downsample`, `pixel_size` and `weights`, as in `Settings`.

    Examples
    --------
    >>> from skimage import data
    >>> project = Project()
    >>> image = project.add_image(np.hstack([data.brick(), data.grass()]), name="yard")
    >>> for label, x in ("brick", 200), ("grass", 800):
    ...     _ = project.add_label(label)
    ...     project.add_example("yard", label, point=(256, x))
    >>> project.propagate().labels("yard")[100, [100, 900]].tolist()
    [1, 2]
    """

    def __init__(
        self, models: str | Sequence[str] = "default", spread: Spread = "similar", **settings: Any
    ) -> None:
        super().__init__(State(Settings(model_names(models), spread, **settings)))

    @cached_property
    def _engine(self) -> Engine:
        from .engine import Engine  # it loads numba, which a dock should not wait for to open

        return Engine()

    @property
    def settings(self) -> Settings:
        return self.state.settings

    def configure(self, **settings: Any) -> None:
        """Change any of the settings that `Project` takes. Examples stay as they are."""
        if "models" in settings:
            settings["models"] = model_names(settings["models"])
        new, first = replace(self.settings, **settings), next(iter(self.images.values()), None)
        if (new := suited(new, first) if first else new) != self.settings:
            self._edit(settings=new)

    def index(
        self,
        progress: Progress = silent,
        *,
        images: Iterable[str] | None = None,
        state: State | None = None,
    ) -> None:
        """Describe all images now, or some. Otherwise each is described when first needed."""
        self._engine.index(state or self.state, progress, images)

    def propagate(self, progress: Progress = silent, *, state: State | None = None) -> Result:
        """Learn from the examples. Labels are then computed where they are asked for.

        Any thread may call this, with the `state` to answer, while another goes on editing.
        """
        return self._engine.result(state or self.state, progress)

    def finish(self, image: str, labels: ArrayLike | None = None, plane: int | None = None) -> None:
        """Fix an image's labels, or one plane's: as they are now, or to your edited `labels`.

        Results and exports then give these, whatever examples are added.
        """
        source = self.state.image(image)
        planes = range(source.planes) if plane is None else [check_plane(source, plane)]
        if labels is None:
            current = self.propagate().labels(image)
            arrays = [current.plane(index) for index in planes]
        else:
            arrays = list(source.to_planes(labels)) if plane is None else [np.asarray(labels)]
        values = [0, *(label.value for label in self.labels.values())]
        finished = dict(self.state.finished)
        for index, array in zip(planes, arrays, strict=True):
            if array.shape != (source.height, source.width):
                raise InputError(
                    f"The labels have shape {array.shape}, but image {image!r} has {source.shape}."
                )
            if len(strays := array[~np.isin(array, values)]):
                raise InputError(f"No label has the value {strays[0]}, found on image {image!r}.")
            finished[image, index] = array.astype(np.min_scalar_type(max(values)))
        self._edit(finished=finished)

    def unfinish(self, image: str) -> None:
        """Let an image's labels follow the examples again."""
        self.state.image(image)
        self._edit(finished={key: v for key, v in self.state.finished.items() if key[0] != image})

    def bring_label(self, model: Model | str | PathLike, name: str) -> Label:
        """Bring a label from a saved model. It labels at once, and new examples add to it."""
        from .model import Model

        model = model if isinstance(model, Model) else Model.load(model)
        theirs, memory = model.remembered(name)
        if first := next(iter(self.images.values()), None):
            model.check_channels(first)
        others = without(self.state.memories, self.labels[name].value if name in self.labels else 0)
        if any(other.scales != memory.scales for other in others.values()):
            raise InputError(
                f"Label {name!r} was learned at another resolution or range of values than the "
                "labels brought before it."
            )
        with self.step():
            if name not in self.labels:
                free = all(label.value != theirs.value for label in self.labels.values())
                value = theirs.value if free else None
                self.add_label(name, value, colour=theirs.colour, overlaps=theirs.overlaps)
            pixel_size = memory.pixel_size or self.settings.pixel_size
            self.configure(downsample=memory.downsample, pixel_size=pixel_size)
            self._edit(memories={**self.state.memories, self.labels[name].value: memory})
        return self.labels[name]
