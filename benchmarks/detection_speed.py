"""Time the detection of objects in new 640 x 480 images, beside a pixel forest.

python benchmarks/detection_speed.py FOLDER --tools TOOLS

FOLDER is BCCD, as for red_cells.py. TOOLS is a Python file whose `TOOLS["forest"]` builds the
forest from images, and gives it `dab(image, mask, label)` and `labels(image, stride)`.
Neither side's training is timed.
"""

import argparse
import json
import runpy
import time
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from red_cells import read_boxes, teach_ellipse

from napari_texture_annotate import Project

TAUGHT, TIMED = 10, 5


def detection_time(folder: Path, files: list[Path], kind: str) -> float:
    boxes, project, times = read_boxes(folder, kind), Project(), []
    for file in files:
        project.add_image(iio.imread(file), name=file.name)
    project.define_object(kind)
    taught = [(file.name, box) for file in files[:TAUGHT] for box in boxes[file.name]]
    for name, box in taught[:TAUGHT]:
        teach_ellipse(project, name, kind, box)
    project.detect(files[0].name, kind)
    for file in files[TAUGHT:]:
        start = time.perf_counter()
        project.detect(file.name, kind)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def forest_time(tools: Path, folder: Path, files: list[Path]) -> float:
    build, first = runpy.run_path(str(tools))["TOOLS"]["forest"], iio.imread(files[0])
    taught, (y, x) = build([first]), np.ogrid[: first.shape[0], : first.shape[1]]
    top, left, bottom, right = read_boxes(folder, "WBC")[files[0].name][0]
    for row, column in np.random.default_rng(0).integers(first.shape[:2], size=(40, 2)):
        inside = top <= row < bottom and left <= column < right
        taught.dab(0, np.hypot(y - row, x - column) <= 8, 1 + inside)
    taught.labels(0, 8)
    times = []
    for image in map(iio.imread, files[TAUGHT:]):
        start = time.perf_counter()
        taught.features = build([image]).features
        taught.labels(0, 1)
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tools", type=Path, required=True)
    arguments = parser.parse_args()
    files = sorted((arguments.folder / "images").iterdir())[: TAUGHT + TIMED]
    forest = forest_time(arguments.tools, arguments.folder, files)
    print(json.dumps({"forest_s": round(forest, 3)}))
    for kind in "WBC", "RBC":
        seconds = detection_time(arguments.folder, files, kind)
        figures = {
            "class": kind,
            "seconds": round(seconds, 3),
            "faster": round(forest / seconds, 1),
        }
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
