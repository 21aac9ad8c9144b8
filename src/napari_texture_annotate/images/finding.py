"""Listing the images among files and folders."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path

from natsort import natsorted, ns

from ..errors import InputError
from .formats import FOREIGN_SUFFIXES, family, is_dicom, module, suffix_family
from .formats.slices import is_volume, numbered_slices
from .identity import is_zarr, series_files


class SkippedWarning(UserWarning):
    """A folder holds images in a format that cannot be read."""


def find_images(
    paths: str | PathLike | Iterable[str | PathLike], *, slices: bool = False
) -> list[Path]:
    """List files as given, and the images in and below folders in natural order, each once.

    Hidden files and folders are passed over. An OME-Zarr folder is one image, and so is a DICOM
    series or a set of OME-TIFF files. With `slices`, so is each folder of numbered images. Files
    in formats that cannot be read are named in a `SkippedWarning`.
    """
    paths = [paths] if isinstance(paths, str | PathLike) else paths
    return _each_image_once([file for path in paths for file in image_files(path, slices=slices)])


def image_files(path: str | PathLike, *, slices: bool = False) -> list[Path]:
    """List as `find_images` does, but with every file of a series or a set."""
    if not (path := Path(path)).exists():
        raise InputError(f"There is no file or folder {path}.")
    return list(_inside(path, set(), slices)) if path.is_dir() else [path]


def images_beside(files: Iterable[Path]) -> list[Path]:
    """List what may be images in the folders of these files, but not below them."""
    found: list[Path] = []
    for folder in sorted({file.parent for file in files}):
        with suppress(OSError):
            found += sorted(path for path in folder.iterdir() if _is_image(path) or path.is_dir())
    return found


def first_file(path: Path) -> Path:
    """Return the path by which an image is known, given any of its files or their folder."""
    kind = family(path)
    if kind == "slices":
        # Its files may be a set that says of itself that it is one image.
        files = series_files(path)
        if files and suffix_family(files[0]) == "tiff":
            known = _sets(files[0])
            if len(images := {known.get(file, file) for file in files}) == 1 < len(files):
                return images.pop()
    return _sets(path).get(path, path) if path.is_file() else path


def _sets(file: Path) -> dict[Path, Path]:
    """By a file and the others that belong with it: the path by which its image is known."""
    kind = family(file)
    if kind not in ("dicom", "tiff"):
        return {}
    return module("tiff_file" if kind == "tiff" else kind).first_files(file)


def _each_image_once(paths: list[Path]) -> list[Path]:
    known: dict[Path, Path] = {}
    # Opening ten thousand plain TIFFs would be slow, so a folder's first stands for the rest.
    plain_folders: set[Path] = set()
    for path in paths:
        kind, named_ome = suffix_family(path), ".ome" in path.name.lower()
        if path in known or kind not in ("tiff", "dicom", None):
            continue
        if kind == "tiff" and not named_ome and path.parent in plain_folders:
            continue
        # A file that cannot be read is listed, and says what is wrong when it is opened.
        with suppress(Exception):
            if kind == "tiff" and not module("tiff_file").is_in_set(path):
                plain_folders.update([] if named_ome else [path.parent])
            elif path.is_file():
                known |= _sets(path)
    return list(dict.fromkeys(known.get(path, path) for path in paths))


def _inside(folder: Path, visited: set[Path], slices: bool) -> Iterator[Path]:
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    if is_zarr(folder):
        yield folder
        return
    entries = (entry for entry in os.scandir(folder) if not entry.name.startswith("."))
    ordered = natsorted(entries, lambda entry: entry.name, alg=ns.IGNORECASE)
    paths = [(folder / entry.name, entry.is_dir()) for entry in ordered]
    files = [path for path, is_folder in paths if not is_folder]
    _name_foreign(folder, [file.name for file in files if file.suffix.lower() in FOREIGN_SUFFIXES])
    images = set(filter(_is_image, files))
    plain = [file for file in files if slices and suffix_family(file) in ("picture", "tiff")]
    if len(plain) > 1 and not is_volume(plain[0]):
        yield folder
        # If they are no run of slices, opening the folder says why.
        with suppress(InputError):
            plain = numbered_slices(folder)
        images.difference_update(plain)
    for path, is_folder in paths:
        if is_folder:
            yield from _inside(path, visited, slices)
        elif path in images:
            yield path


def _is_image(file: Path) -> bool:
    if suffix_family(file):
        return True
    unnamed = not file.suffix.strip(".0123456789") and file.name.upper() != "DICOMDIR"
    with suppress(OSError):
        return unnamed and is_dicom(file)
    return False


def _name_foreign(folder: Path, names: list[str]) -> None:
    if names:
        listing = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if names[5:] else "")
        warnings.warn(
            f"Left out of {folder}: {listing}. Their format cannot be read, so convert them to "
            "OME-TIFF or OME-Zarr, as with bioformats2raw.",
            SkippedWarning,
            stacklevel=2,
        )
