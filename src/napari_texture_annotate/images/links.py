"""Images as stored values: links to their files, or their pixels; and finding the files again."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, takewhile
from pathlib import Path, PurePath

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .files import FileSource
from .header import Header
from .identity import Stamp, fingerprint_of, located, stamp_of
from .image import Image
from .limits import MAX_STORED_LAZY
from .sources import ArraySource, ChannelSource, MissingSource, Source


@dataclass(frozen=True, eq=False)
class Link:
    relative: str | None
    """From the project's folder, with forward slashes. None if there is no such path."""
    absolute: str
    """Serves when the project has moved and its images have not."""
    stamp: Stamp | None


@dataclass(frozen=True, eq=False)
class StoredImage:
    """Has a `link`, `levels` or `parts`; or none, for a lazy array too large to be stored."""

    name: str
    fingerprint: str
    header: Header
    override: Header | None = None
    chosen: tuple[int, ...] | None = None
    link: Link | None = None
    levels: tuple[NDArray, ...] = ()
    parts: tuple[StoredImage, ...] = ()

    @property
    def complete(self) -> bool:
        """Whether this says where all of the pixels are."""
        return bool(
            self.link or self.levels or (self.parts and all(p.complete for p in self.parts))
        )


def store(image: Image, folder: Path | None) -> StoredImage:
    """Describe an image for a project that lies in `folder`."""
    source = _as_file(image.source)
    override = None if image.header == source.header else image.header
    stored = StoredImage(image.name, source.fingerprint, source.header, override, image.chosen)
    if isinstance(source, ChannelSource):
        return replace(stored, parts=tuple(store(part, folder) for part in source.parts))
    if isinstance(source, ArraySource):
        size = sum(np.prod(shape, dtype=float) for shape in source.header.shapes)
        if source.header.lazy and size * np.dtype(source.header.dtype).itemsize > MAX_STORED_LAZY:
            return stored
        return replace(stored, levels=tuple(map(np.asarray, source.levels)))
    if isinstance(source, FileSource | MissingSource) and source.path:
        link = Link(_relative(source.path, folder), source.path.as_posix(), source.stamp)
        return replace(stored, link=link)
    return stored


def restore(stored: StoredImage, folder: Path | None) -> Image:
    """Rebuild an image. A file that is not at its link with the same content is left missing."""
    source: Source
    if stored.parts:
        source = ChannelSource(tuple(restore(part, folder) for part in stored.parts))
    elif stored.levels:
        source = ArraySource(stored.levels, replace(stored.header, lazy=False))
    elif stored.link:
        source = _followed(stored, stored.link, folder)
    else:
        source = MissingSource(stored.header, stored.fingerprint, None, None)
    header = replace(stored.override, lazy=source.header.lazy) if stored.override else source.header
    return Image(stored.name, source, header, stored.chosen)


def lost_files(images: Iterable[Image]) -> Iterator[Path]:
    """Yield where the missing files were expected."""
    for image in images:
        if isinstance(image.source, ChannelSource):
            yield from lost_files(image.source.parts)
        elif isinstance(image.source, MissingSource) and image.path:
            yield image.path


class Relinker:
    """Gives missing images their files, from among candidates."""

    def __init__(self, candidates: Iterable[Path]) -> None:
        self._by_size: dict[int, list[Path]] = defaultdict(list)
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._fingerprint = cache(fingerprint_of)
        files = list(candidates)
        # A folder of slices is an image too.
        for path in dict.fromkeys([*files, *(file.parent for file in files)]):
            with suppress(OSError):
                self._by_size[stamp_of(path).size].append(path)
                self._by_name[path.name].append(path)

    def same(self, image: Image) -> Image:
        """Look for the same content, under any name."""
        return _mended(image, self._same)

    def changed(self, image: Image, taken: set[Path | None]) -> Image:
        """Look for a file of the same name and shape, with other content, that is not `taken`."""
        return _mended(image, lambda lost, path: self._namesake(lost, path, taken))

    def _same(self, lost: MissingSource, path: Path) -> FileSource | None:
        namesakes = sorted(self._by_name[path.name], key=lambda other: -shared_tail(path, other))
        for other in chain(namesakes, self._by_size[lost.stamp.size] if lost.stamp else ()):
            with suppress(OSError):
                if self._fingerprint(other) == lost.fingerprint:
                    return FileSource(
                        located(other), lost.header, lost.fingerprint, stamp_of(other)
                    )
        return None

    def _namesake(
        self, lost: MissingSource, path: Path, taken: set[Path | None]
    ) -> FileSource | None:
        # Only in a folder of the same name: "day 2/01.tif" is no new version of "day 1/01.tif".
        namesakes = [other for other in self._by_name[path.name] if shared_tail(path, other) > 1]
        if namesakes:
            with suppress(InputError):
                nearest = max(namesakes, key=lambda other: shared_tail(path, other))
                found = FileSource.open(nearest, position=lost.header.position)
                if found.path not in taken and _layout(found.header) == _layout(lost.header):
                    return found
        return None


def _mended(image: Image, find: Callable[[MissingSource, Path], FileSource | None]) -> Image:
    source = image.source
    if not image.missing:
        return image
    if isinstance(source, ChannelSource):
        parts = tuple(_mended(part, find) for part in source.parts)
        return image if parts == source.parts else replace(image, source=ChannelSource(parts))
    if isinstance(source, MissingSource) and source.path and (found := find(source, source.path)):
        # What the user overrode stays, and the rest follows the file.
        own = {k: v for k, v in vars(image.header).items() if v != getattr(source.header, k)}
        return replace(image, source=found, header=replace(found.header, **own))
    return image


def _layout(header: Header) -> tuple:
    return header.shapes[0], header.axes, header.channels, header.positions


def shared_tail(path: PurePath, other: PurePath) -> int:
    """Count the names in which two paths end alike."""
    same = map(str.__eq__, reversed(path.parts), reversed(other.parts))
    return sum(takewhile(bool, same))


def _followed(stored: StoredImage, link: Link, folder: Path | None) -> Source:
    places = [Path(link.absolute)]
    if folder and link.relative:
        places.insert(0, Path(os.path.normpath(folder / link.relative)))
    for path in places:
        with suppress(OSError):
            stamp = stamp_of(path)
            if stamp == link.stamp or fingerprint_of(path) == stored.fingerprint:
                return FileSource(path, stored.header, stored.fingerprint, stamp)
            break  # A changed file beside a copied project is not passed over for the original.
    existing = (path for path in places if os.path.exists(path))  # noqa: PTH110  (never raises)
    return MissingSource(stored.header, stored.fingerprint, next(existing, places[0]), link.stamp)


def _relative(path: Path, folder: Path | None) -> str | None:
    if folder is None or path.anchor != folder.anchor:
        return None
    return Path(os.path.relpath(path, folder)).as_posix()


def _as_file(source: Source) -> Source:
    """Return the folder behind a lone Zarr array on a local disk, so that it can be linked."""
    if isinstance(source, ArraySource) and len(source.levels) == 1:
        array = source.levels[0]
        root = getattr(getattr(array, "store", None), "root", None)
        if isinstance(root, Path):
            return FileSource.open(root / array.path)
    return source
