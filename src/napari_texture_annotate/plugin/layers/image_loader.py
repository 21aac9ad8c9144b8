"""How images join the collection: from the viewer's layers, and from files and folders."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import import_module
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakSet

from napari.layers import Image as ImageLayer

from ...errors import InputError
from ...images import Image, find_images, open_image, open_images, suggests_slices
from ...images.formats.slices import numbered_slices
from ...images.identity import located
from ...images.opening import with_z_aspect
from ...parallel import Progress, parallel_map
from ...project.admitting import sifted
from ...project.state import State
from ..dialogs import Question
from ..session import Session
from ..wording import listing
from .display import own_transform
from .image_layers import (
    READ_FROM,
    Snapshot,
    channel_groups,
    is_input,
    pixel_size_of,
    read_layers,
    with_size,
    z_aspect_of,
)
from .image_switcher import ImageSwitcher
from .placement import Placement

FIRST_FILES = 100
"""So many files of a folder are shown, and can be worked on, while the rest are being opened."""
BATCH = 100
"""So many of the rest join the collection at a time, which keeps the window responsive."""

Source = TypeVar("Source")
Read = TypeVar("Read")
Reading = Image | InputError


class ImageLoader:
    """Takes in every Image layer that the user opens, and keeps up with changes to it."""

    def __init__(self, session: Session, switcher: ImageSwitcher) -> None:
        self._session, self._switcher, self._layers = session, switcher, session.viewer.layers
        self._seen: WeakSet[ImageLayer] = WeakSet()
        self._batch = count()
        self._scaling = False
        self.question: Question | None = None
        self._layers.events.inserted.connect(self._look_soon)
        self._layers.events.removed.connect(self._look_soon)
        session.edited.connect(self._scale_layers)
        session.opened.connect(self._on_opened)
        session.opened.connect(self._withdraw_offer)
        self._look_soon()

    def add_paths(self, paths: Iterable[str | PathLike]) -> None:
        """Add image files, and those in folders. A bad one is reported, and the rest are added."""
        self._drop_closed()
        paths, state = list(paths), self._session.state
        stacks: list[Path] = []

        def work(progress: Progress) -> list[Reading]:
            from ...exchange.receipts import without_outputs  # Slow to import.

            found = without_outputs(find_images(paths))
            if not found:
                raise InputError(f"There are no images in {', '.join(map(str, paths))}.")
            known = {image.path for image in state.images.values()}
            new = [path for path in found if path.resolve() not in known]
            first = _open_files(new[:FIRST_FILES], progress)
            first = _fitting(first, state)
            images = [each for each in first if isinstance(each, Image)]
            self._session.jobs.post(partial(self._add_and_show, images))
            rest = _open_files(new[FIRST_FILES:], progress)
            refused = [each for each in first if isinstance(each, InputError)]
            stacks.extend(filter(suggests_slices, filter(Path.is_dir, map(Path, paths))))
            rest = refused + _fitting([*images, *rest], state)[len(images) :]
            return sorted(rest, key=lambda each: isinstance(each, InputError))

        def finish(rest: list[Reading]) -> None:
            if len(rest) > BATCH and isinstance(rest[BATCH], Image):
                self._add(rest[:BATCH])
                self._start(lambda _: rest[BATCH:], finish)
                return
            if rest:
                self._add(rest)
            if stacks:
                self._offer_volumes(stacks)

        self._start(work, finish)

    def _offer_volumes(self, folders: list[Path]) -> None:
        self._withdraw_offer()
        self.question = Question(
            f"The images in {', '.join(folder.name for folder in folders)} are numbered like "
            "slices. Are they one volume?",
            {"Read as one volume": partial(self.add_volumes, folders)},
            no="Keep separate images",
        )

    def _withdraw_offer(self) -> None:
        if self.question:
            self.question.close()

    def add_volumes(self, folders: Sequence[Path]) -> None:
        """Add each folder of numbered slices as one image, in place of its slices."""

        def work(progress: Progress) -> tuple[list[Image], set[Path]]:
            volumes = [open_image(folder, slices=True) for folder in folders]
            return volumes, {located(file) for each in folders for file in numbered_slices(each)}

        def swap(found: tuple[list[Image], set[Path]]) -> None:
            (volumes, files), images = found, self._session.state.images
            slices = [name for name, image in images.items() if image.path in files]
            if added := self._add(volumes, slices)[0]:
                self._session.show(added.name)

        self._start(work, swap)

    def join(self, layers: Sequence[ImageLayer]) -> None:
        """Make these layers one image, as its channels, in place of what they were before."""
        old = [name for name, bound in self._switcher.layers.items() if set(bound) & set(layers)]
        self._adopt([list(layers)], [name for name in old if name in self._session.state.images])

    def _start(self, work: Callable[[Progress], Any], then: Callable[[Any], object]) -> None:
        def prepared(progress: Progress) -> Any:
            # Or napari would, on the Qt thread, for its first Labels layer.
            import_module("pandas")
            return work(progress)

        self._session.jobs.start(f"open {next(self._batch)}", prepared, then, activity="Opening")

    def _add_and_show(self, readings: Sequence[Reading]) -> None:
        if added := [image for image in self._add(readings) if image]:
            self._session.show(added[0].name)

    def _add(
        self, readings: Sequence[Reading], instead_of: Sequence[str] = ()
    ) -> list[Image | None]:
        """Add what can be added, and return the project's image for each reading."""
        added: list[Image | None] = [None] * len(readings)
        errors: list[InputError] = []
        with self._session.edit() as project:
            for name in instead_of:
                if is_marked(project.state, name):
                    raise InputError(f"Image {name!r} has examples: remove it from the list first.")
                project.remove_image(name)
            readings = _fitting(readings, project.state)
            errors = [each for each in readings if isinstance(each, InputError)]
            if errors and instead_of:
                raise errors.pop()
            places = [at for at, each in enumerate(readings) if isinstance(each, Image)]
            if places:
                images = project.add_images(readings[at] for at in places)
                for at, image in zip(places, images, strict=True):
                    added[at] = image
        if errors:
            self._session.warn(_refusals(errors))
        return added

    def _look_soon(self) -> None:
        # Later, since a reader adds the channels of one image one by one.
        self._session.jobs.soon(self._look)

    def _look(self) -> None:
        if not self._layers:
            return  # The viewer may be closing, which is no reason to change the project.
        self._drop_closed()
        new = [layer for layer in self._layers if layer not in self._seen and is_input(layer)]
        self._seen.update(new)
        if new:
            self._adopt(channel_groups(new))

    def _drop_closed(self) -> None:
        """Remove the images whose layers were deleted, unless something is marked on them."""
        session, bound = self._session, self._switcher.layers
        closed = [name for name in bound if not any(each in self._layers for each in bound[name])]
        for name in closed:
            del bound[name]
        unmarked = [
            n for n in closed if n in session.state.images and not is_marked(session.state, n)
        ]
        if unmarked:
            with session.edit() as project:
                for name in unmarked:
                    project.remove_image(name)

    def _adopt(self, groups: list[list[ImageLayer]], instead_of: Sequence[str] = ()) -> None:
        snapshots = [[Snapshot.of(layer) for layer in group] for group in groups]

        def work(progress: Progress) -> list[Reading]:
            return parallel_map(
                partial(_attempt, read_layers), snapshots, progress, "Reading layers"
            )

        self._start(work, partial(self._add_layers, groups, instead_of))

    def _add_layers(
        self, groups: list[list[ImageLayer]], instead_of: Sequence[str], readings: list[Reading]
    ) -> None:
        session = self._session
        # A file that the collection has already is not added twice: its layer shows it.
        present = () if instead_of else session.state.images.values()
        by_path: dict[Path | None, Image] = {image.path: image for image in present if image.path}
        known = [by_path.get(each.path) if isinstance(each, Image) else None for each in readings]
        new = [each for each, image in zip(readings, known, strict=True) if image is None]
        added = iter(self._add(new, instead_of))
        taken = {}
        for group, image in zip(groups, known, strict=True):
            if image := image or next(added):
                taken[image.name] = group
                _give_pixel_size(group, image)
        if not taken:
            return
        replaced = [layer for name in instead_of for layer in self._switcher.layers.pop(name)]
        for layer in replaced:
            layer.visible, layer.blending = True, "additive"
        for name, group in taken.items():
            self._switcher.bind(name, group)
            for layer in group:
                layer.events.data.connect(self._on_data)
                for event in layer.events.scale, layer.events.affine, layer.events.units:
                    event.connect(self._on_pixel_size)
        # Go to the image that the user was looking at, which is the topmost visible one.
        visible = [name for name, group in taken.items() if any(each.visible for each in group)]
        session.show(visible[-1] if visible else next(iter(taken)))

    def _image_of(self, layer: ImageLayer) -> Image | None:
        return self._session.state.images.get(self._switcher.image_of(layer) or "")

    def _on_pixel_size(self, event: Any) -> None:
        layer = event.source
        if self._scaling or (image := self._image_of(layer)) is None:
            return
        sized = with_z_aspect(with_size(image, pixel_size_of(layer)), z_aspect_of(layer))
        if sized is not image:
            with self._session.edit() as project:
                project.replace_images([sized])

    def _scale_layers(self, before: State) -> None:
        """Give the user's layers a spacing that was typed, or brought back by undo."""
        images = self._session.state.images
        for name, layers in self._switcher.layers.items() if images is not before.images else ():
            old, new = before.images.get(name), images.get(name)
            if not (old and new) or own_transform(old) == own_transform(new):
                continue
            self._scaling = True
            try:
                for layer in layers:
                    _rescale(layer, new)
            finally:
                self._scaling = False

    def _on_data(self, event: Any) -> None:
        """Follow new pixels. In another shape they are another image, and the old one stays."""
        old = self._image_of(event.source)
        if old is None:
            return
        layers = self._switcher.layers[old.name]
        for layer in layers:
            layer.metadata.pop(READ_FROM, None)
        if tuple(event.source.data.shape[: event.source.ndim]) != old.shape:
            self._switcher.layers[old.name] = []
            self._seen -= set(layers)
            self._look_soon()
            return
        snapshots = [Snapshot.of(layer) for layer in layers]

        def work(progress: Progress) -> Image:
            return open_image(read_layers(snapshots), name=old.name, channels=old.chosen)

        self._session.jobs.start(f"layer {old.name}", work, self._replace, activity="Reading")

    def _replace(self, image: Image) -> None:
        with self._session.edit() as project:
            project.replace_images([image])

    def _on_opened(self) -> None:
        """An opened project has its own images. A new one starts with the viewer's."""
        for layers in self._switcher.layers.values():
            for layer in layers:
                layer.visible = layer.visible and not self._session.project.images
        self._switcher.layers.clear()
        if not self._session.project.images:
            self._seen.clear()
            self._look_soon()


def is_marked(state: State, name: str) -> bool:
    return (
        any(example.image == name for example in state.examples)
        or any(image == name for image, _ in state.finished)
        or any(name in images for images in state.categories.values())
        or name in state.regions
        or any(specimen.image == name for specimen in state.objects.specimens)
        or any(mark.image == name for mark in state.objects.complete | state.objects.shown)
    )


def _give_pixel_size(layers: Sequence[ImageLayer], image: Image) -> None:
    """Where the project corrects a file's pixel size, correct the layers that our reader made."""
    for layer in layers:
        read = layer.metadata.get(READ_FROM)
        if read and with_size(read, pixel_size_of(layer)) is read:
            for key, value in own_transform(image).items():
                if tuple(value) != tuple(own_transform(read)[key]):
                    setattr(layer, key, value)


def _rescale(layer: ImageLayer, image: Image) -> None:
    """Give a layer an image's spacing, unless it has that or its sliders are not the planes."""
    wanted, known = own_transform(image), (image.z_spacing, *(image.pixel_size or ()))
    size = tuple(filter(None, known)) if image.pixel_size else None
    same = pixel_size_of(layer) == size and (size or z_aspect_of(layer) == image.z_aspect)
    if layer.ndim == len(wanted["scale"]) and not same:
        layer.units = wanted["units"]
        layer.scale = layer.scale * wanted["scale"] / Placement.of(layer).spacing


def _open_files(paths: Sequence[Path], progress: Progress) -> list[Reading]:
    """Give a reading for each file, or for each position of a file that holds several."""
    files = parallel_map(partial(_attempt, open_images), paths, progress, "Opening images")
    return [each for file in files for each in (file if isinstance(file, list) else [file])]


def _refusals(errors: Sequence[InputError]) -> str:
    heading = f"{len(errors):,} images could not be added." * (len(errors) > 1)
    return listing(heading, [*map(str, errors)])


def _attempt(read: Callable[[Source], Read], source: Source) -> Read | InputError:
    try:
        return read(source)
    except InputError as error:
        return error


def _fitting(readings: Sequence[Reading], state: State) -> list[Reading]:
    """Fit each image to the collection, or put an error in its place."""
    # Reversed, so that in a tie an empty collection takes the topmost layer's kind.
    images = [each for each in reversed(readings) if isinstance(each, Image)]
    advice = "Study > New starts another project."
    fitted = {
        image: fit if isinstance(fit, Image) else InputError(f"{fit} {advice}")
        for image, fit in zip(images, sifted(state, images), strict=True)
    }
    return [fitted[each] if isinstance(each, Image) else each for each in readings]
