"""Which image a file's name, or a name in a table, refers to."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath, PureWindowsPath

from ...errors import InputError
from ...images import Image
from ...images.formats import SUFFIXES
from ...images.identity import located
from ...images.links import shared_tail
from ..filenames import folded, image_stem

_SUFFIX = re.compile(
    rf"(\.ome)?({'|'.join(map(re.escape, [*SUFFIXES, '.geojson', '.json', '.csv']))})$"
)
_ROLES = (
    "labels?|lbl|masks?|seg|segmentation|gt|truth|groundtruth|anno|annotations?|scribbles?"
    "|examples?|negatives|points|shapes"
)
_ROLE, OBJECT_ROLE = (
    re.compile(rf"[-_. ]+({roles})(?![^-_. ])|^({roles})[-_. ]+")
    for roles in (_ROLES, f"cp_masks|stardist|objects|instances|detections|{_ROLES}")
)
"""The words by which the names of annotations, and of objects' masks, differ from their images'."""
PLANE_TAG = re.compile(r"(\.t(?P<T>\d+)|\.z(?P<Z>\d+))+$")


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

    def annotated_by(self, path: PurePath, role: re.Pattern = _ROLE) -> Image | None:
        """Return the image that a file such as "a.png", "a_mask.tif" or "a.geojson" is for."""
        key = _key(path.name)
        shorter = _less_one_role(key, role)
        found = (self._best(_key(each), path, path.name) for each in (key, *shorter))
        return next(filter(None, found), None)

    def _best(self, key: str, path: PurePath, text: str) -> Image | None:
        def likeness(image: Image) -> tuple[int, bool, bool]:
            names = (image.name, image.path.name) if image.path else (image.name,)
            folders = shared_tail(image.path.parent, path.parent) if image.path else 0
            return folders, text in names, folded(path.name) in map(folded, names)

        ranked = sorted(self._by_key.get(key, ()), key=likeness, reverse=True)
        if len(ranked) > 1 and likeness(ranked[0]) == likeness(ranked[1]):
            if ranked[0].position is not None and ranked[0].path == ranked[1].path:
                raise InputError(
                    f"{text!r} has several positions: name one, as {ranked[0].name!r}."
                )
            first, second = (str(image.path or image.name) for image in ranked[:2])
            raise InputError(
                f"{text!r} could mean image {first} or {second}: add the folder or the suffix."
            )
        return ranked[0] if ranked else None


def pair_files(
    images: Mapping[str, Image], files: Iterable[Path], prefer: str, role: re.Pattern = _ROLE
) -> tuple[dict[str, list[Path]], list[Path]]:
    """Return the files of each image, and those that match no image.

    An image has several only if each is for a plane, such as "a.z0.png". Of an export's
    "a.labels.png" and "a.examples.png", `prefer` names the one to take.
    """
    matcher, own = Matcher(images), {image.path for image in images.values()}
    files = [file for file in files if located(file) not in own]
    rivals: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    unmatched = []
    for file in files:
        image, plane = matcher.annotated_by(file, role), ""
        if image is None and (tag := PLANE_TAG.search(file.stem)):
            image = matcher.annotated_by(file.with_stem(file.stem[: tag.start()]), role)
            plane = tag[0]
        if image is None and len(files) == len(images) == 1:
            (image,) = images.values()
        if image is None:
            unmatched.append(file)
        else:
            rivals[image.name][plane].append(file)
    paired = {
        name: [
            _one(found, name, prefer)
            for plane, found in planes.items()
            if not plane or "" not in planes
        ]
        for name, planes in rivals.items()
    }
    return paired, unmatched


def without_masks(paths: Sequence[Path]) -> list[Path]:
    """Leave out files such as "a_cp_masks.png", which Cellpose writes beside "a.tif"."""
    keys = {path: _key(path.name) for path in paths}
    taken = {(path.parent, key) for path, key in keys.items()}
    return [
        path
        for path, key in keys.items()
        if not any((path.parent, each) in taken for each in _less_one_role(key, OBJECT_ROLE))
    ]


def _less_one_role(key: str, role: re.Pattern) -> list[str]:
    # One word at a time from the right, since the image's own name may hold such a word.
    return [key[: m.start()] + key[m.end() :] for m in role.finditer(key)][::-1]


def _one(rivals: list[Path], image: str, prefer: str) -> Path:
    for kind in prefer, "labels":
        exports = [file for file in rivals if f".{kind}." in file.name]
        if len({file.parent for file in exports}) == 1:
            return exports[-1]  # One export in several formats.
    if len(rivals) > 1:
        raise InputError(f"Both {rivals[0]} and {rivals[1]} match image {image!r}: give one.")
    return rivals[0]


def _key(name: str) -> str:
    return _SUFFIX.sub("", folded(name).strip())
