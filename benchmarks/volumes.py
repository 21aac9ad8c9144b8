"""How well and how quickly volumes are labelled.

    python benchmarks/volumes.py [CASE ...] [--data FOLDER]

The made volumes are those of the tests. `exchanged` and `sections` need the FOLDER that holds the
sets lucchi-mito and em-vnc. Each case runs in a process of its own, for its peak memory.
"""

import argparse
import itertools
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import tifffile
import zarr

from napari_texture_annotate import Project

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import volumes as made

DAB = np.hypot(*np.ogrid[-8:9, -8:9]) <= 8


def along_z(_):
    volume, truth = made.columns_and_flakes()
    ways = {"plane": np.s_[20], "strokes": np.s_[20, 63:66, np.r_[8:56, 72:120]]}
    return {
        way: np.mean(made.labels_of(made.taught(volume, truth, marked)) == truth)
        for way, marked in ways.items()
    }


def balls(_):
    volume, truth = made.balls()
    labels = made.labels_of(made.taught(volume, truth, np.s_[:, 64], pixel_size=(1.5, 0.5, 0.5)))
    return {"volume over the true one": np.mean(labels == 2) / np.mean(truth == 2)}


def read_set(folder):
    return [
        [iio.imread(file) for file in sorted((folder / part).iterdir())]
        for part in ("images", "truth")
    ]


def exchanged(data):
    """One slice is marked, which the exchange of axes turns into a slice from the side."""
    scenes, found = {"grains": made.two_grains(96)}, {}
    scenes["lucchi-mito"] = [each[0] for each in read_set(data / "lucchi-mito")]
    for name, (volume, truth) in scenes.items():
        marked, answers = np.zeros(truth.shape, bool), []
        marked[len(marked) // 2] = True
        for order in (0, 1, 2), (1, 0, 2), (2, 1, 0):
            turned = (np.ascontiguousarray(a.transpose(order)) for a in (volume, truth, marked))
            answers.append(made.labels_of(made.taught(*turned)).transpose(order))
        found[name] = min(np.mean(a == b) for a, b in itertools.combinations(answers, 2))
    return found


def sections(data):
    """Mean IoU of em-vnc as a stack and as frames, with a few lines or three planes marked."""
    volume, truth = (np.stack(each)[:, 192:704, 192:704] for each in read_set(data / "em-vnc"))
    found = {}
    ways = {"lines": np.s_[2::7, 30::64], "planes": np.s_[2::7]}
    for (way, marked), axes in itertools.product(ways.items(), ("ZYX", "TYX")):
        size = (0.047, 0.0046, 0.0046)[axes == "TYX" :]
        labels = made.labels_of(made.taught(volume, truth, marked, axes, pixel_size=size))
        pairs = [(labels[::7] == value, truth[::7] == value) for value in np.unique(truth)]
        found[f"{way} {axes}"] = np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs])
    return found


def dab(project, truth, z, y, x):
    label = str(truth[z % len(truth), y % len(truth), x % len(truth)])
    project.add_example("v", label, mask=DAB, origin=(y - 8, x - 8), plane=z)
    return project.propagate()


def timings(path, truth, side, whole=False):
    made.labels_of(made.taught(*made.two_grains(32), 16))  # loads the kernels
    start, project, z = time.perf_counter(), Project(), side // 2
    project.add_image(path, name="v", axes="ZYX", pixel_size=(1, 1, 1))
    plane = truth[z % len(truth)]
    for value in 1, 2:
        project.add_label(str(value), value)
        rows = np.zeros(plane.shape, bool)
        rows[[60, 61, 62, 190, 191, 192]] = True
        project.add_example("v", str(value), mask=rows & (plane == value), origin=(0, 0), plane=z)
    result = project.propagate()
    if whole:
        right = np.mean(np.asarray(result.labels("v")) == truth)
        return {"whole, s": time.perf_counter() - start, "right": right}
    result.labels("v")[z]
    found, rng = {"first labels, s": time.perf_counter() - start}, np.random.default_rng(0)
    for name, planes in ("same plane", [z] * 9), ("another plane", rng.integers(side, size=5)):
        waits = []
        for at in planes:
            project.propagate().labels("v")[at]
            start = time.perf_counter()
            dab(project, truth, at, *rng.integers(8, side - 8, size=2)).labels("v")[at]
            waits.append(time.perf_counter() - start)
        found[f"stroke on {name}, ms"] = 1000 * np.median(waits)
    return found


def cube():
    """A 256³ volume and its truth, made elsewhere, as filtering would count in the peak memory."""
    with ProcessPoolExecutor(1) as apart:
        return apart.submit(made.two_grains, 256).result()


def in_view(_, whole=False):
    volume, truth = cube()
    with tempfile.TemporaryDirectory() as folder:
        tifffile.imwrite(path := Path(folder) / "v.tif", volume)
        return timings(path, truth, 256, whole)


def whole(data):
    return in_view(data, whole=True)


def lazy(_):
    volume, truth = cube()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "v.zarr"
        array = zarr.create_array(path, shape=(1024,) * 3, chunks=(64, 256, 256), dtype="u1")
        for corner in itertools.product(range(0, 1024, 256), repeat=3):
            array[tuple(slice(at, at + 256) for at in corner)] = volume
        return timings(path, truth, 1024)


CASES = {f.__name__: f for f in (along_z, balls, exchanged, sections, in_view, whole, lazy)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--data", type=Path, default=Path())
    options = parser.parse_args()
    if len(options.cases) > 1:
        for case in options.cases:
            subprocess.run([sys.executable, __file__, case, "--data", options.data])
    else:
        figures = CASES[options.cases[0]](options.data)
        figures["peak MB"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(options.cases[0], {name: round(float(value), 3) for name, value in figures.items()})
