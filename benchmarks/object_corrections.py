"""Do corrections mend their own place and break nothing else, and does the gain matter?

    python benchmarks/object_corrections.py SET

SET has `images` and `instances`. Ten objects are taught on the image with nearest to 74.
"""

from __future__ import annotations

import argparse
import json
import time
from pathlib import Path

import imageio.v3 as iio
import numpy as np

from napari_texture_annotate import Project

TAUGHT, CORRECTIONS, OBJECTS = 10, 12, 74
GAINS = (1, 0.4, 2, 4)


def judged(project: Project, image: str, truth: np.ndarray) -> tuple[set[int], list]:
    """Return the true objects that are found, and the detections that are wrong."""
    right, wrong, areas = set(), [], np.bincount(truth.ravel())
    for each in project.detect(image, "object"):
        shared = np.bincount(truth[each.mask], minlength=len(areas))
        number = 1 + int(shared[1:].argmax())
        if 3 * shared[number] > each.pixels.area + areas[number]:
            right.add(number)
        else:
            wrong.append(each)
    return right, wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    truths = {file.stem: iio.imread(file) for file in sorted((folder / "instances").iterdir())}
    stem = min(truths, key=lambda name: abs(len(np.unique(truths[name])) - OBJECTS))
    truth, image = truths[stem].astype(int), iio.imread(next(folder.glob(f"images/{stem}.*")))
    numbers = np.random.default_rng(0).permutation(np.unique(truth)[1:]).tolist()
    project = Project()
    project.add_image(image.astype(np.float32), name="taught")
    project.define_object("object")
    for number in numbers[:TAUGHT]:
        project.add_object("taught", "object", mask=truth == number)
    by_gain = {}
    for gain in GAINS:
        copy = project.add_image(np.float32(gain) * image[::-1], name=f"gain {gain}")
        right, wrong = judged(project, copy.name, truth[::-1])
        by_gain[gain] = round(2 * len(right) / (len(right) + len(wrong) + len(numbers)), 3)

    right, wrong = judged(project, "taught", truth)
    history, broken, seconds = [len(right)], 0, []
    for _ in range(CORRECTIONS):
        if missed := [number for number in numbers if number not in right]:
            project.add_object("taught", "object", mask=truth == missed[0])
        elif wrong:
            project.reject(wrong[0])
        start, before = time.perf_counter(), right
        right, wrong = judged(project, "taught", truth)
        seconds.append(time.perf_counter() - start)
        broken += len(before - right)
        history.append(len(right))
    figures = {"f1_by_gain": by_gain, "true": len(numbers), "right": history, "broken": broken}
    print(json.dumps(figures | {"wrong": len(wrong), "seconds": round(np.median(seconds), 2)}))


if __name__ == "__main__":
    main()
