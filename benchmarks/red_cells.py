"""Teach ten red cells of BCCD, with no image marked complete, and find the rest.

python benchmarks/red_cells.py FOLDER [--every 4]

FOLDER holds images/ and truth.csv with boxes. A boxed cell is found if a detection's box overlaps
it by half, and that detection counts for no other. Many cells have no box, so precision is unknown.
"""

import argparse
import csv
import json
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from napari_texture_annotate import Project

TAUGHT = 10


def read_boxes(folder: Path, kind: str) -> dict[str, list[tuple[int, ...]]]:
    """Return (top, left, bottom, right) by file name."""
    boxes = defaultdict(list)
    with (folder / "truth.csv").open(newline="") as table:
        for row in csv.DictReader(table):
            if row["class"] == kind:
                boxes[f"{row['id']}.jpg"].append(
                    tuple(int(row[k]) for k in ("y0", "x0", "y1", "x1"))
                )
    return boxes


def teach_ellipse(project: Project, name: str, kind: str, box: tuple[int, ...]) -> None:
    y, x = np.ogrid[-1 : 1 : (box[2] - box[0]) * 1j, -1 : 1 : (box[3] - box[1]) * 1j]
    project.add_object(name, kind, mask=np.hypot(y, x) <= 1, origin=box[:2])


def matched(true: list[tuple[int, ...]], found: list[tuple[int, ...]]) -> int:
    one, other = np.reshape(true, (-1, 1, 2, 2)), np.reshape(found, (1, -1, 2, 2))
    sides = np.minimum(one, other)[:, :, 1] - np.maximum(one, other)[:, :, 0]
    shared = sides.clip(0).prod(axis=-1)
    areas = sum((boxes[:, :, 1] - boxes[:, :, 0]).prod(axis=-1) for boxes in (one, other))
    hits = shared > (areas - shared) / 2
    return int(hits[linear_sum_assignment(hits, maximize=True)].sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=4, help="test on every so many images")
    parser.add_argument("--start", type=int, default=0, help="the first image to teach on")
    arguments = parser.parse_args()
    boxes, project = read_boxes(arguments.folder, "RBC"), Project()
    files = {name: arguments.folder / "images" / name for name in sorted(boxes)}
    for name, file in files.items():
        project.add_image(file, name=name)
    project.define_object("red cell")
    taught = [(name, box) for name in list(files)[arguments.start :] for box in boxes[name]][
        :TAUGHT
    ]
    for name, box in taught:
        teach_ellipse(project, name, "red cell", box)
    project.learn_objects()
    tested = [name for name in files if name not in dict(taught)][:: arguments.every]
    start = time.perf_counter()
    found = {name: [cell.box for cell in project.detect(name, "red cell")] for name in tested}
    seconds = (time.perf_counter() - start) / len(tested)
    hits = sum(matched(boxes[name], found[name]) for name in tested)
    present = sum(len(boxes[name]) for name in tested)
    figures = {"recall": round(hits / present, 3), "boxed": present, "images": len(tested)}
    figures |= {"detections": sum(map(len, found.values())), "seconds_each": round(seconds, 3)}
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
