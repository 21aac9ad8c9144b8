"""Jaimes and Chang's table: teach 30 photographs of each of four classes, and classify the rest.

python benchmarks/corel_objects.py FOLDER

FOLDER holds images/NNN.jpg of the Corel-1000 set. It has no masks, so the training objects are
model-labelled: a model chose one point on each, and texture labels spread from there.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy import ndimage

from napari_texture_annotate import Project

FIRST = {"bus": 300, "elephant": 500, "flower": 600, "horse": 700}
TAUGHT = 30
# Per cent of the width and of the height, as xxyy. Buses and flowers fill the middle.
POINTS = {
    "elephant": "6045 4040 4573 6540 4046 3045 7555 4050 5535 6535 6040 3055 6545 4040 3045 "
    "5045 7545 6050 3050 2343 3045 5540 6350 3752 6548 2063 6058 2540 4045 6045",
    "horse": "5540 6553 3062 3040 2260 2345 3050 6845 3256 5748 5040 4653 7052 6050 5557 "
    "1755 4043 5843 3557 3755 3050 2242 5248 7750 5257 3350 3048 3052 5342 3548",
}


def training_masks(files: list[Path], kind: str) -> dict[str, np.ndarray]:
    """Spread a dab on each object against the top and bottom edges, and keep the dab's piece."""
    project, points = Project(spread="everything"), {}
    project.add_label("object", 1)
    project.add_label("background", 2)
    places = POINTS[kind].split() if kind in POINTS else ["5050"] * len(files)
    for image, place in zip(project.add_images(files), places, strict=True):
        y, x = np.ogrid[: image.height, : image.width]
        points[image.name] = (
            image.height * int(place[2:]) // 100,
            image.width * int(place[:2]) // 100,
        )
        dab = np.hypot(y - points[image.name][0], x - points[image.name][1])
        project.add_example(image.name, "object", mask=dab < (14 if kind in POINTS else 45))
        edges = (np.minimum(y, image.height - y) < 12) & (x >= 0)
        project.add_example(image.name, "background", mask=edges)
    result, masks = project.propagate(), {}
    for name, point in points.items():
        pieces = ndimage.label(np.asarray(result.mask(name, "object")))[0]
        masks[name] = pieces == pieces[point]
    return masks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", action="append", choices=FIRST)
    arguments = parser.parse_args()
    files = {
        kind: [arguments.folder / "images" / f"{first + n}.jpg" for n in range(100)]
        for kind, first in FIRST.items()
    }
    project = Project()
    names = {kind: [i.name for i in project.add_images(paths)] for kind, paths in files.items()}
    tested = [name for each in names.values() for name in each[TAUGHT:]]
    for kind in arguments.only or FIRST:
        project.define_object(kind)
        for name, mask in training_masks(files[kind][:TAUGHT], kind).items():
            project.add_object(name, kind, mask=mask)
        for other in FIRST.keys() - {kind}:
            for name in names[other][:TAUGHT]:
                project.mark_complete(name, kind)
        classified = set(project.classify(kind, tested))
        detected = {name for name in tested if project.detect(name, kind)}
        figures, truth = {"class": kind}, set(names[kind][TAUGHT:])
        for use, found in ("classify", classified), ("any_detection", detected):
            right = len(found & truth)
            recall, precision = right / len(truth), right / max(len(found), 1)
            figures[use] = {"recall": round(recall, 3), "precision": round(precision, 3)}
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
