"""Which image a file's name, or a name in a table, refers to."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePath, PureWindowsPath

from ...errors import InputError
from ...images import Image
from ...images.formats import SUFFIXES
from ...images.links import shared_tail
from ..filenames import folded, image_stem

_SUFFIX = re.compile(
    rf"(\.ome)?({'|'.join(map(re.escape, [*SUFFIXES, '.geojson', '.json', '.csv']))})$"
)
_ROLES = (
    "labels?|lbl|masks?|seg|segmentation|gt|truth|groundtruth|anno|annotations?|scribbles?"
    "|examples?|points|shapes"
)
_ROLE = re.compile(rf"[-_. ]+({_ROLES})(?![^-_. ])|^({_ROLES})[-_. ]+")


class Matcher:
    """Ignores letter case, suffixes and folders, until they are needed to tell images apart."""

    def __init__(self, images: Mapping[str, Image]) -> None:
        self._by_key: dict[str, dict[Image, None]] = defaultdict(dict)
        for name, image in images.items():
            for text in name, image_stem(name), image.path.name if image.path else name:
                self._by_key[_key(text)][image] = None

    def named(self, text: str) -> Image | None:
        """Return the image with this name, file name or path, if there is one."""
        path = PureWindowsPath(text)  # This kind splits at slashes of both directions.
        return self._best(_key(text), path, text) or self._best(_key(path.name), path, text)

    def annotated_by(self, path: PurePath) -> Image | None:
        """Return the image that a file such as "a.png", "a_mask.tif" or "a.geojson" is for."""
        key = _key(path.name)
        # One word at a time from the right, since the image's own name may hold such a word.
        shorter = [key[: m.start()] + key[m.end() :] for m in _ROLE.finditer(key)][::-1]
        found = (self._best(_key(each), path, path.name) for each in (key, *shorter))
        return next(filter(None, found), None)

    def _best(self, key: str, path: PurePath, text: str) -> Image | None:
        def likeness(image: Image) -> tuple[int, bool, bool]:
            names = (image.name, image.path.name) if image.path else (image.name,)
            folders = shared_tail(image.path.parent, path.parent) if image.path else 0
            return folders, text in names, folded(path.name) in map(folded, names)

        ranked = sorted(self._by_key.get(key, ()), key=likeness, reverse=True)
        if len(ranked) > 1 and likeness(ranked[0]) == likeness(ranked[1]):
            first, second = (str(image.path or image.name) for image in ranked[:2])
            raise InputError(
                f"{text!r} could mean image {first} or {second}: add the folder or the suffix."
            )
        return ranked[0] if ranked else None


def _key(name: str) -> str:
    return _SUFFIX.sub("", folded(name).strip())
