"""What does removing specks cost, and how many regions does it leave?

    python benchmarks/cleaning.py

A megapixel of stained tissue gets a few dabs. It prints the processor time of labelling it, and of
cleaning those labels, with the regions that remain. Then a volume is marked through all its planes.
"""

import time
from functools import partial

import numpy as np
from scipy import ndimage
from skimage import data, measure

from napari_texture_annotate import Project, samples


def least_ms(work, repeats=7):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return round(1000 * min(times), 1)


def tissue():
    project = samples.demo_project()
    project.add_image(np.tile(data.immunohistochemistry(), (2, 2, 1)), name="large")
    for size in 0, None, 500, 20_000:
        project.configure(min_size=size)
        labels = project.propagate().labels("large")
        regions = measure.label(np.asarray(labels)).max()
        # With cleaning, the prediction is kept, so that asking again takes only the cleaning.
        what = "predicting" if size == 0 else "cleaning"
        print(f"min_size={size}: {regions} regions, {what} {least_ms(labels.copy)} ms a megapixel")


def volume(side=256):
    noise = np.random.default_rng(0).standard_normal((2, side, side, side), np.float32)
    blobs = ndimage.gaussian_filter(noise[0], 3)
    inside, project = blobs > blobs.std(), Project()
    project.add_image(inside + noise[1] / 2, name="v", axes="ZYX", pixel_size=(1, 1, 1))
    for name, where in ("blob", inside), ("ground", ~inside):
        project.add_label(name)
        project.add_example("v", name, mask=where[100:101, :128, :128], origin=(100, 0, 0))
    np.asarray(project.propagate().labels("v"))
    project.add_example("v", "blob", mask=inside[101:102, :32, :32], origin=(101, 0, 0))
    result = project.propagate()
    print("areas of the volume:", least_ms(partial(result.areas, "v", None), 1), "ms")
    for size in None, 5000:
        project.configure(min_size=size)
        labels = project.propagate().labels("v")
        print(f"cleaning it with min_size={size}:", least_ms(labels.copy, 1), "ms")
    wall = np.zeros(inside.shape, bool)
    wall[:, 50:53] = True
    for name, edit in {
        "marking a side slice": partial(project.add_example, "v", "ground", mask=wall),
        "marking across it": partial(project.add_example, "v", "blob", mask=wall.swapaxes(1, 2)),
        "erasing it": partial(project.erase, "v", wall),
    }.items():
        print(f"{name}:", least_ms(edit, 1), "ms")


if __name__ == "__main__":
    tissue()
    volume()
