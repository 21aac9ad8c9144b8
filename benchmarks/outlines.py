"""How well and how fast does a click or a rough loop outline an object?

    python benchmarks/outlines.py SET... [--outliner sam] [--objects 60] [--images 4]

Each SET has `images` and `instances`. A click lands anywhere in the inner half of an object's
depth. A loop wobbles round it, a tenth to four tenths of its radius away. "taught" is a click
after three other objects of the image were taught, and "mended" one with two more clicks, each in
the middle of the largest error.
"""

from __future__ import annotations

import argparse
import json
import time
from collections import defaultdict
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from scipy import ndimage
from skimage import measure

from napari_texture_annotate import InputError, Project


def iou(one: np.ndarray, other: np.ndarray) -> float:
    return (one & other).sum() / (one | other).sum()


def depth(mask: np.ndarray) -> np.ndarray:
    return ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]


def rough_loop(mask: np.ndarray, random: np.random.Generator) -> np.ndarray:
    radius = np.sqrt(mask.sum() / np.pi)
    (rows, columns), margin = ndimage.find_objects(np.uint8(mask))[0], int(radius) + 8
    own = np.pad(mask[rows, columns], margin)
    away = ndimage.gaussian_filter(ndimage.distance_transform_edt(~own) - depth(own), radius / 4)
    wobble = ndimage.gaussian_filter(random.normal(size=own.shape), radius / 1.5, mode="wrap")
    slack = random.uniform(0.1, 0.4) + 0.1 * (wobble - wobble.mean()) / wobble.std()
    loop = max(measure.find_contours(away - radius * slack, 0), key=len)
    return loop[:: max(len(loop) // 30, 1)] + np.array([rows.start, columns.start]) - margin


def figures(folder: Path, outliner: str, objects: int, images: int | None) -> dict[str, float]:
    random, found = np.random.default_rng(1), defaultdict(list)
    files = sorted((folder / "instances").iterdir())
    files = files[:: max(len(files) // (images or len(files)), 1)][:images]
    for file in files:
        truth, project = iio.imread(file), Project()
        project.add_image(next(folder.glob(f"images/{file.stem}.*")), name="a")
        numbers = random.permutation(np.unique(truth)[1:])

        def propose(name: str, mask: np.ndarray, *inside, project=project, **more) -> np.ndarray:
            start = time.perf_counter()
            try:
                proposed = project.propose_outline("a", *inside, outliner=outliner, **more).mask
            except InputError:
                proposed = np.zeros_like(mask)
            found[f"{name} seconds"].append(time.perf_counter() - start)
            found[name].append(iou(proposed, mask))
            return proposed

        propose("first", truth > 0, np.divide(truth.shape, 2))
        for number in numbers[: -(-objects // len(files))]:
            mask = truth == number
            click = random.choice(np.argwhere(depth(mask) >= depth(mask).max() / 2))
            clicks = {True: [click], False: []}
            proposed = propose("click", mask, click)
            for name in "twice", "mended":
                errors = np.maximum(depth(mask & ~proposed), depth(proposed & ~mask))
                worst = np.unravel_index(errors.argmax(), errors.shape)
                if iou(proposed, mask) < 0.8:  # Nobody mends an outline that looks right.
                    clicks[bool(mask[worst])].append(worst)
                proposed = propose(name, mask, clicks[True], outside=clicks[False])
            propose("loop", mask, loop=(loop := rough_loop(mask, random)))
            found["loop as drawn"].append(iou(measure.grid_points_in_poly(mask.shape, loop), mask))
            taught = Project.of_state(project.state)
            taught.define_object("object")
            for other in numbers[numbers != number][-3:]:
                taught.add_object("a", "object", mask=truth == other)
            propose("taught", mask, click, project=taught, kind="object")
    names = "click", "taught", "mended", "loop", "loop as drawn"
    names += "first seconds", "click seconds", "loop seconds"
    medians = {name: round(float(np.median(found[name])), 3) for name in names}
    return {"objects": len(found["click"]), **medians}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--outliner", choices=["edges", "sam"], default="edges")
    parser.add_argument("--objects", type=int, default=40, help="in each set")
    parser.add_argument("--images", type=int, help="in each set; all by default")
    options = parser.parse_args()
    for folder in options.folders:
        found = figures(folder, options.outliner, options.objects, options.images)
        print(json.dumps({"set": folder.name} | found), flush=True)


if __name__ == "__main__":
    main()
