"""The one object behind the dock, the command line and scripts.

A `Project` holds no logic. It passes its state through the edits in `collection`, `annotating`,
`teaching` and `categorising`, and keeps a `History`, a `ProjectFile` and an `Engine`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..features.models import model_names
from ..features.settings import Settings, Spread
from ..images import Image, open_image, open_images
from ..objects.apprentice import Apprentice
from ..objects.detection import Detection
from ..objects.hierarchy import ObjectClass, Part, SceneClass
from ..objects.lessons import Specimen
from ..objects.proposing.prompt import Proposal
from ..parallel import Progress, silent
from . import annotating, categorising, collection, correcting, proposing, teaching
from .finding import ObjectFinder
from .history import History
from .saving import ProjectFile
from .state import Example, Label, Outline, State

if TYPE_CHECKING:
    from .engine import Engine
    from .model import Model
    from .result import Result


class Project:
    """A collection of images, with the labels and objects that the user teaches on them.

    Parameters
    ----------
    models
        "default", "paper" (Picard and Minka's six), "deep" (the default ones and DINOv2), or a
        list of names.
    spread
        How far a label goes: "covers" (the paper's search alone), "similar" or "everything".
    **settings
        `patch_size`, `downsample`, `pixel_size`, `weights` and `min_size`, as in `Settings`.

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
        self._history = History(State(Settings(model_names(models), spread, **settings)))
        self._file = ProjectFile(self._history)

    @classmethod
    def of_state(cls, state: State) -> Self:
        """Return a project with no file that starts from `state`, such as a draft to try edits."""
        return cls.of_file(ProjectFile(History(state)))

    @classmethod
    def of_file(cls, file: ProjectFile) -> Self:
        """Return the project of a file that was opened, or restored from an autosave."""
        project = cls()
        project._history, project._file = file.history, file
        return project

    @cached_property
    def _engine(self) -> Engine:
        from .engine import Engine  # it loads numba, which a dock should not wait for to open

        return Engine()

    # State and undo

    @property
    def state(self) -> State:
        """An immutable snapshot, which is a new object after every change."""
        return self._history.state

    @property
    def settings(self) -> Settings:
        return self.state.settings

    def configure(self, **settings: Any) -> None:
        """Change any of the settings that `Project` takes. Examples stay as they are."""
        self._history.advance(collection.configure(self.state, **settings))

    @property
    def can_undo(self) -> bool:
        return self._history.can_undo

    @property
    def can_redo(self) -> bool:
        return self._history.can_redo

    def undo(self) -> bool:
        """Take back the last edit, and tell whether there was one."""
        return self._history.undo()

    def redo(self) -> bool:
        """Make the last undone edit again, and tell whether there was one."""
        return self._history.redo()

    def step(self) -> AbstractContextManager[None]:
        """Make the edits inside one undo step. If one of them fails, none is kept."""
        return self._history.step()

    def draft(self, state: State | None = None) -> Self:
        """Return a copy with no file, which shares what is learned. Another thread may edit it."""
        draft = self.of_state(state or self.state)
        draft._engine = self._engine
        return draft

    def adopt(self, draft: Project) -> None:
        """Take over the state of a `draft`, as one undo step. Edits made here since are lost."""
        self._history.advance(draft.state)

    # Images

    @property
    def images(self) -> Mapping[str, Image]:
        """The images by name, in the order of adding."""
        return self.state.images

    def add_image(self, source: Any, name: str | None = None, **reading: Any) -> Image:
        """Add an array, a file or an `Image`, and return it. Undo does not remove it.

        `reading` overrides the metadata: `axes` such as "ZCYX", `pixel_size` as (y, x) in
        micrometres, and the `channels` that count. Without a `name`, a free one is chosen.
        """
        if name in self.images:
            raise InputError(f"The project already has an image named {name!r}.")
        return self.add_images([open_image(source, name=name, **reading)])[0]

    def add_images(self, sources: Iterable[Any]) -> list[Image]:
        """Add many images, or none if one is bad. Repeated names get a number."""
        opened = [image for source in sources for image in open_images(source)]
        added = collection.newcomers(self.state, opened)
        self._history.rewrite(partial(collection.joined, added=added))
        return list(added.values())

    def replace_images(self, images: Iterable[Image]) -> None:
        """Swap images for new readings under the same names, keeping their examples.

        This serves a changed pixel size, choice of channels or content.
        """
        self._history.advance(collection.replace_images(self.state, images))

    def remove_image(self, name: str) -> None:
        """Remove an image with all that was marked on it. Undo brings both back."""
        self._history.advance(collection.remove_image(self.state, name))

    def set_region(
        self,
        image: str,
        mask: ArrayLike | None,
        *,
        origin: tuple[int, int] | None = None,
        step: int = 1,
    ) -> None:
        """Limit labels and measurements in every plane of an image to a mask; None lifts it."""
        self._history.advance(collection.set_region(self.state, image, mask, origin, step))

    def set_group(self, image: str, group: str) -> None:
        """Name the image's group in tables, such as "treated"."""
        self._history.advance(collection.set_group(self.state, image, group))

    # Labels and their examples

    @property
    def labels(self) -> Mapping[str, Label]:
        """The labels by name, in the order of adding."""
        return self.state.labels

    @property
    def examples(self) -> tuple[Example, ...]:
        return self.state.examples

    def add_label(
        self,
        name: str,
        value: int | None = None,
        *,
        colour: str | None = None,
        overlaps: bool = False,
        background: bool = False,
    ) -> Label:
        """Add a label. `value` is what label images hold for it, by default the lowest free one.

        A label that `overlaps` may share pixels with others, and is no negative for them. A
        `background` label, such as glass, is 0 in label images and is left out of shares.
        """
        self._history.advance(
            annotating.add_label(
                self.state, name, value, colour=colour, overlaps=overlaps, background=background
            )
        )
        return self.labels[name]

    def edit_label(
        self,
        label: str,
        *,
        name: str | None = None,
        colour: str | None = None,
        overlaps: bool | None = None,
        background: bool | None = None,
    ) -> Label:
        """Change what `add_label` sets. The label's value and examples stay."""
        self._history.advance(
            annotating.edit_label(
                self.state,
                label,
                name=name,
                colour=colour,
                overlaps=overlaps,
                background=background,
            )
        )
        return self.labels[name or label]

    def remove_label(self, name: str) -> None:
        """Remove a label with its examples, and clear it from finished images."""
        self._history.advance(annotating.remove_label(self.state, name))

    def bring_label(self, model: Model | str | PathLike, name: str) -> Label:
        """Bring a label from a saved model. It labels at once, and new examples add to it."""
        from .bringing import bring_label
        from .model import Model

        model = model if isinstance(model, Model) else Model.load(model)
        self._history.advance(bring_label(self.state, model, name))
        return self.labels[name]

    def add_example(
        self,
        image: str,
        label: str,
        *,
        mask: ArrayLike | None = None,
        point: Sequence[float] | None = None,
        negative: bool = False,
        origin: Sequence[int] | None = None,
        plane: int | None = None,
        step: int = 1,
        outline: Outline | None = None,
    ) -> None:
        """Mark pixels as being the label or, if `negative`, as not being it.

        Parameters
        ----------
        mask
            A boolean array of the image's shape less channels, or of one plane.
        point
            In place of a mask: a pixel, which stands for the whole patch of its plane. It is
            (y, x), or along the image's axes, such as (z, y, x).
        origin
            Where the top left corner (y, x) of a smaller 2D mask lies in the plane. A smaller
            mask with all the image's axes takes an origin along them, such as (z, y, x).
        plane
            The plane of a stack that a 2D mask or a point lies in, counted flat over T and Z.
        step
            How many pixels wide each element of the mask is, in y and x.
        outline
            The shape that the mask was drawn as, kept so that napari can show it again.
        """
        value = self.state.label(label).value
        pixels = annotating.marked_pixels(self.state, image, mask, point, origin, plane, step)
        self.add_examples(
            Example(image, index, value, negative, each, outline) for index, each in pixels.items()
        )

    def add_examples(self, examples: Iterable[Example]) -> None:
        """Add many ready-made examples in one step."""
        self._history.advance(annotating.add_examples(self.state, examples))

    def erase(
        self,
        image: str,
        mask: ArrayLike,
        *,
        origin: Sequence[int] | None = None,
        plane: int | None = None,
        step: int = 1,
        labels: Iterable[str] | None = None,
    ) -> None:
        """Take a mask's pixels out of the examples that are not shapes, of all `labels` or some."""
        erased = annotating.by_plane(self.state.image(image), mask, origin, plane, step)
        self._history.advance(annotating.erase(self.state, image, erased, labels))

    def remove_examples(self, examples: Iterable[Example]) -> None:
        """Remove some of `project.examples`."""
        self._history.advance(annotating.remove_examples(self.state, examples))

    def clear_examples(self) -> None:
        """Remove all examples. The labels stay."""
        self.remove_examples(self.examples)

    def finish(
        self,
        image: str,
        labels: ArrayLike | None = None,
        plane: int | None = None,
        *,
        background: bool = False,
    ) -> None:
        """Fix an image's labels, or one plane's: as they are now, or to your edited `labels`.

        Results and exports then give these, whatever examples are added. `background` tells that
        your labels come from `Result.labels(..., background=True)`, so that 0 is unlabelled.
        """
        source = self.state.image(image)
        planes = range(source.planes) if plane is None else [collection.check_plane(source, plane)]

        def current(index: int) -> NDArray:
            return self.propagate().labels(image, background=True).plane(index)

        if labels is None:
            arrays = list(map(current, planes))
        else:
            arrays = list(source.to_planes(labels)) if plane is None else [np.asarray(labels)]
        by_plane = dict(zip(planes, arrays, strict=True))
        was = None if background or labels is None else current
        self._history.advance(annotating.finish(self.state, image, by_plane, was))

    def unfinish(self, image: str) -> None:
        """Let an image's labels follow the examples again."""
        self._history.advance(annotating.unfinish(self.state, image))

    # Categories of whole images

    @property
    def categories(self) -> Mapping[str, frozenset[str]]:
        """By category: the images given as its examples. `Result.categories` sorts all images."""
        return self.state.categories

    def add_category(self, name: str, images: str | Iterable[str]) -> None:
        """Give images as examples of a category, such as "malignant", which is made if new.

        An image is an example of one category at most, so it leaves any other.
        """
        self._history.advance(categorising.add_category(self.state, name, images))

    def uncategorise(self, images: str | Iterable[str]) -> None:
        """Take images out of the examples, so that the rules decide their category again."""
        self._history.advance(categorising.uncategorise(self.state, images))

    def remove_category(self, name: str) -> None:
        """Remove a category. Its images stay."""
        self._history.advance(categorising.remove_category(self.state, name))

    # Objects and scenes

    @property
    def object_classes(self) -> Mapping[str, ObjectClass]:
        return self.state.objects.classes

    @property
    def specimens(self) -> tuple[Specimen, ...]:
        """The objects that were taught, accepted or rejected, the latest last."""
        return self.state.objects.specimens

    def define_object(
        self,
        name: str,
        parts: Iterable[str | Part] = (),
        *,
        optional: Iterable[str] = (),
        **options: Any,
    ) -> ObjectClass:
        """Add a class of objects made of `parts`. Without any, it is one part of its own name.

        Parameters
        ----------
        parts
            Names, or `Part`s for those with several perceptual areas or only one piece.
        optional
            The parts that an object may lack.
        **options
            `oriented`, `place`, `segmentation`, `method` and `classifiers`, as in `ObjectClass`.
            With `label`, the objects are those of a painted label, and with `among` some of
            another class's. `min_pixels`, `max_pixels` and
            `exclude_border` leave some out, and changing them repeats no search. The objects of a
            volume have three dimensions, unless the class is `planar`.
        """
        self._history.advance(
            teaching.define_object(self.state, name, parts, optional=optional, **options)
        )
        return self.object_classes[name]

    def edit_object(
        self,
        kind: str,
        parts: Iterable[str | Part] | None = None,
        *,
        optional: Iterable[str] = (),
        renamed: Mapping[str, str] | None = None,
        **options: Any,
    ) -> ObjectClass:
        """Change what `define_object` sets. Examples lose the areas that their class loses.

        `renamed` gives the new name of each area that only changes its name.
        """
        self._history.advance(
            teaching.edit_object(
                self.state, kind, parts, optional=optional, renamed=renamed, **options
            )
        )
        return self.object_classes[kind]

    def rename_class(self, kind: str, name: str) -> None:
        """Rename an object class or a scene."""
        self._history.advance(teaching.rename_class(self.state, kind, name))

    def rename_part(self, kind: str, old: str, new: str) -> None:
        """Rename a part or a perceptual area. Its examples stay."""
        self._history.advance(teaching.rename_part(self.state, kind, old, new))

    def remove_object(self, kind: str) -> None:
        """Remove an object class or a scene, with its examples."""
        self._history.advance(teaching.remove_object(self.state, kind))

    def add_object(
        self,
        image: str,
        kind: str,
        parts: Mapping[str, ArrayLike] | None = None,
        *,
        mask: ArrayLike | None = None,
        plane: int | None = None,
        origin: tuple[int, ...] | None = None,
        step: int = 1,
    ) -> Specimen:
        """Teach one object. The rest of the image stays unknown, until `mark_complete`.

        `parts` has a mask for each part, or for each perceptual area of a part with several. A
        class of one part may be given a `mask` instead. The other arguments place the masks, as
        in `add_example`. In a volume, masks that span planes are the whole object, and those in
        one plane are its outline there.
        """
        self._history.advance(
            teaching.add_object(
                self.state, image, kind, parts, mask=mask, plane=plane, origin=origin, step=step
            )
        )
        return self.specimens[-1]

    def add_objects(
        self,
        image: str,
        kind: str,
        mask: ArrayLike,
        *,
        plane: int | None = None,
        origin: tuple[int, ...] | None = None,
        step: int = 1,
    ) -> None:
        """Teach each separate piece of a mask as one object of a class with one part."""
        self._history.advance(
            correcting.add_objects(self.state, image, kind, mask, plane, origin, step)
        )

    def propose_outline(
        self,
        image: str,
        inside: ArrayLike | None = None,
        *,
        outside: ArrayLike | None = None,
        loop: ArrayLike | None = None,
        kind: str | None = None,
        plane: int | None = None,
        outliner: proposing.Outliner = "edges",
        weights: str | PathLike | None = None,
        progress: Progress = silent,
    ) -> Proposal:
        """Return the outline of the object at a click, or in a rough loop. Nothing is changed.

        Parameters
        ----------
        inside, outside
            A point (y, x), or several, that the object holds, and that it does not.
        loop
            The points (y, x) of a loose line around the object.
        kind
            A class whose examples tell how large the object is likely to be.
        outliner
            "edges" follows the image's edges. "sam" asks SAM 2.1, and needs the `deep` extra.
        weights
            A folder that holds SAM's weights; None asks the model hub.
        """
        prompt = proposing.prompt_for(
            self.state, image, inside, outside=outside, loop=loop, kind=kind, plane=plane
        )
        return proposing.propose(prompt, outliner, weights, progress)

    def add_specimens(self, specimens: Iterable[Specimen]) -> None:
        """Teach many ready-made objects in one step. `Specimen.of` makes one."""
        self._history.advance(teaching.add_specimens(self.state, specimens))

    def set_class(self, detection: Detection, kind: str) -> None:
        """Make a detection an example of the class `kind`, in place of its own."""
        self._history.advance(correcting.set_class(self.state, detection, kind))

    def split_object(self, detection: Detection, line: ArrayLike) -> None:
        """Cut a detection along a line of (points, 2) image coordinates. Each piece is taught.

        In a volume the cut goes through all planes. A line of (z, y, x) cuts from the side.
        """
        self._history.advance(correcting.split(self.state, detection, line))

    def merge_objects(self, detections: Iterable[Detection]) -> None:
        """Teach several detections of one plane or volume as one object, of the first's class."""
        self._history.advance(correcting.merge(self.state, detections))

    def redraw_object(
        self,
        detection: Detection,
        parts: Mapping[str, ArrayLike] | None = None,
        *,
        mask: ArrayLike | None = None,
        origin: tuple[int, ...] | None = None,
        step: int = 1,
    ) -> None:
        """Teach an object in the place of a detection, with masks as in `add_object`.

        In a volume, masks of one plane change only the cross-section in the detection's `plane`.
        """
        self._history.advance(correcting.redraw(self.state, detection, parts, mask, origin, step))

    def finish_objects(self, image: str, plane: int | None = None) -> None:
        """Lock the objects of an image, or of one plane or its volume: they become examples.

        Only your own edits change them from then on, until `mark_complete(..., False)`.
        """
        source, finder = self.state.image(image), self.finder()
        planes = range(source.planes) if plane is None else [collection.check_plane(source, plane)]
        found = {
            kind: finder.detect(image, kind, plane, border=True, whole_volume=True)
            for kind in finder.kinds
        }
        self._history.advance(correcting.finish(self.state, image, planes, found))

    def accept(self, detection: Detection) -> Specimen:
        """Make a detection an example of its class."""
        self._history.advance(teaching.judge(self.state, detection, rejected=False))
        return self.specimens[-1]

    def reject(self, detection: Detection) -> Specimen:
        """Say that a detection is no object of its class, so that ones like it go too."""
        self._history.advance(teaching.judge(self.state, detection, rejected=True))
        return self.specimens[-1]

    def remove_specimens(self, specimens: Iterable[Specimen]) -> None:
        """Remove some of `project.specimens`. Their planes are then no longer complete."""
        self._history.advance(teaching.remove_specimens(self.state, specimens))

    def mark_complete(
        self, image: str, kind: str, complete: bool = True, *, plane: int | None = None
    ) -> None:
        """Say that no untaught object of a class is left in an image, or in one `plane` of it."""
        self._history.advance(
            teaching.mark_complete(self.state, image, kind, complete, plane=plane)
        )

    def define_scene(self, name: str, objects: Iterable[str], **options: Any) -> SceneClass:
        """Add a scene: an arrangement of one object of each of some classes.

        The options are `oriented` and `classifier`, as in `SceneClass`.
        """
        self._history.advance(teaching.define_scene(self.state, name, objects, **options))
        return self.state.objects.scenes[name]

    def edit_scene(self, kind: str, **options: Any) -> SceneClass:
        """Change a scene's `objects` or options."""
        self._history.advance(teaching.edit_scene(self.state, kind, **options))
        return self.state.objects.scenes[kind]

    def add_scene(
        self, image: str, kind: str, shown: bool = True, *, plane: int | None = None
    ) -> None:
        """Give a plane as an example of a scene, or with `shown=False` take it back."""
        self._history.advance(teaching.add_scene(self.state, image, kind, shown, plane=plane))

    # Answers

    def index(
        self,
        progress: Progress = silent,
        *,
        images: Iterable[str] | None = None,
        state: State | None = None,
    ) -> None:
        """Describe all images now, or some. Otherwise each is described when first needed."""
        self._engine.index(state or self._fresh_state(), progress, images)

    def propagate(self, progress: Progress = silent, *, state: State | None = None) -> Result:
        """Learn from the examples. Labels are then computed where they are asked for.

        Any thread may call this, with the `state` to answer, while another goes on editing.
        """
        return self._engine.result(state or self._fresh_state(), progress)

    def finder(self, state: State | None = None) -> ObjectFinder:
        """Return what finds the objects of the present state, or of another. Any thread may use it.

        It learns labels only if a class is made of one.
        """
        asked, engine = state or self._fresh_state(), self._engine
        return ObjectFinder(
            asked, lambda progress: engine.result(asked, progress).labelling, engine.store
        )

    def detect(
        self, image: str, kind: str, plane: int | None = None, progress: Progress = silent
    ) -> list[Detection]:
        """Return the objects of a class in one plane or all: by plane, then best first.

        An object of a volume is given once, as it is seen in `plane` or else where it is widest.
        """
        return self.finder().detect(image, kind, plane, progress)

    def classify(
        self, kind: str, images: Iterable[str] | None = None, progress: Progress = silent
    ) -> dict[str, float]:
        """Return the images that show an object class or a scene, with scores, best first."""
        return self.finder().classify(kind, images, progress)

    def learn_objects(
        self, progress: Progress = silent, *, state: State | None = None
    ) -> Apprentice:
        """Learn all classes now. Otherwise each is learned when it is first needed."""
        return self.finder(state).apprentice(progress)

    # The project's file

    @classmethod
    def open(cls, path: str | PathLike) -> Self:
        """Open a saved project, with an `ImageWarning` if images are `missing` or `changed`."""
        return cls.of_file(ProjectFile.open(path))

    def save(self, path: str | PathLike | None = None, *, overwrite: bool = False) -> None:
        """Write the project to exactly `path`, by default its own. A failure harms no earlier save.

        Files are linked, and arrays are stored inside. If another window has saved to the file
        since this project read or wrote it, this raises `ConflictError`, unless `overwrite`.
        """
        self._file.save(path, overwrite=overwrite)

    def relink(self, folder: str | PathLike) -> tuple[str, ...]:
        """Look for the missing images in and below a folder, by content, and name those found."""
        return self._file.relink(folder)

    def refresh(self) -> None:
        """Take up image files that were replaced on disk, with an `ImageWarning` that names them.

        `propagate`, `detect` and the like do this first, unless they are given a `state`. Right
        after a stroke among hundreds of images, they look at the marked ones alone.
        """
        self._file.refresh()

    def mark_saved(self) -> None:
        """Count only later edits as unsaved, as for a sample that can be made again."""
        self._file.mark_saved()

    @property
    def path(self) -> Path | None:
        """The file that the project was last opened from or saved to."""
        return self._file.path

    @property
    def revision(self) -> int | None:
        """A checksum of that file as it then was, which shows up a save from elsewhere."""
        return self._file.revision

    @property
    def unsaved(self) -> bool:
        """Whether anything has changed since then."""
        return self._file.unsaved

    @property
    def unsaved_work(self) -> bool:
        """Whether closing would lose work. A new project's images and labels alone are none."""
        return self._file.unsaved_work

    @property
    def missing(self) -> tuple[str, ...]:
        """The images whose files were not found. Their examples are kept; see `relink`."""
        return self._file.missing

    @property
    def changed(self) -> tuple[str, ...]:
        """The images whose files hold other pixels than when the project was last saved."""
        return self._file.changed

    def _fresh_state(self) -> State:
        self._file.refresh_to_answer()
        return self.state
