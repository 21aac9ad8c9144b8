"""Time reading, saving and importing, on files that this script makes.

python benchmarks/files.py [--images 10000] [--side 50000]
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import dask.array as da
import imagecodecs
import numpy as np
import tifffile
from skimage import data

from napari_texture_annotate import Project
from napari_texture_annotate.exchange.reading import import_examples
from napari_texture_annotate.folders import HOME_VARIABLE
from napari_texture_annotate.images import find_images, open_image
from napari_texture_annotate.project.autosave import Autosave

TISSUE = data.immunohistochemistry()


def report(what: str, action: Callable[[], object], repeats: int = 1) -> None:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{what:<58}{1000 * np.median(seconds):>10.1f} ms   peak so far {peak:.0f} MB")


def write_slide(path: Path, side: int) -> None:
    tile = imagecodecs.jpeg_encode(TISSUE[:256, :256], level=60, subsampling=(2, 2))
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for level, length in enumerate(side // 4**n for n in range(4)):
            tiff.write(
                (tile for _ in range((-(-length // 256)) ** 2)),
                shape=(length, length, 3),
                dtype="u1",
                tile=(256, 256),
                compression="jpeg",
                subfiletype=int(level > 0),
                metadata=None,
            )


def large_images(folder: Path, side: int) -> None:
    array = np.tile(TISSUE, (2, 2, 1))
    report(
        "Add a 1024 x 1024 RGB array, and hash it", lambda: Project().add_image(array).version, 21
    )
    write_slide(path := folder / "slide.tif", side)
    report(f"Open a {side:,} px JPEG slide", lambda: open_image(path), 3)
    slide, tops = open_image(path), iter(range(0, side, 1100))
    for factor in 1, 2, 16, 23:

        def window(factor: int = factor) -> None:
            top = next(tops) % (side // factor - 1024)
            slide.read(0, slice(top, top + 1024), slice(top, top + 1024), (side // factor,) * 2)

        report(f"A 1024 px window of it, at 1/{factor}", window, 3)
    report("Its overview", slide.overview)
    giant = open_image(da.random.default_rng(0).integers(0, 255, (10**5,) * 2, "u1", chunks=1000))
    report("The overview of a lazy 100,000 px array", giant.overview)


def many_images(folder: Path, count: int) -> None:
    jpeg = imagecodecs.jpeg_encode(TISSUE, level=75)
    for number in range(count):
        (folder / f"{number}.jpg").write_bytes(jpeg + str(number).encode())
    project, path = Project(), folder / "study.texproj"
    report(f"Add a folder of {count:,} JPEG files", lambda: project.add_images(find_images(folder)))
    rows = (f"{number}.jpg,{number % 500},99,label {number % 5}\n" for number in range(count))
    (folder / "points.csv").write_text("image,y,x,label\n" + "".join(rows))
    report(
        "Import a table with a point on each",
        lambda: import_examples(project, folder / "points.csv"),
    )
    report("Save the project", lambda: project.save(path))
    report("Open it", lambda: Project.open(path))
    autosave = Autosave(project, interval=3600)

    def stroke() -> None:
        project.add_example("0.jpg", "label 0", point=(9, 9))
        autosave.flush()

    report("Its first autosave", stroke)
    report("The autosave after a stroke", stroke, 5)
    autosave.close(discard=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--side", type=int, default=50_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as slides, tempfile.TemporaryDirectory() as photos:
        os.environ[HOME_VARIABLE] = slides
        large_images(Path(slides), options.side)
        many_images(Path(photos), options.images)


if __name__ == "__main__":
    main()
