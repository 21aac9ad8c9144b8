"""The wait for first labels and for a stroke through the API, as the job grows.

    python benchmarks/strokes.py [CASE ...]

Images are mosaics of the textures that scikit-image bundles. A stroke is timed from adding one dab
to having all the labels of one 1024 x 1024 image.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import tifffile
from PIL import Image
from skimage import data

from napari_texture_annotate import Project
from napari_texture_annotate.folders import HOME_VARIABLE
from napari_texture_annotate.images.pixel_set import PixelSet
from napari_texture_annotate.project.state import Example
from napari_texture_annotate.project.warm_up import warm_up

DAB = np.hypot(*np.ogrid[-8:9, -8:9]) <= 8
rng = np.random.default_rng(0)


def mosaic(side=1024, channels=3):
    quarters = [data.brick(), data.grass(), data.gravel(), data.camera()]
    grey = np.block([quarters[:2], quarters[2:]])
    grey = np.tile(grey, (-(-side // 1024),) * 2)[:side, :side]
    gains = rng.uniform(0.7, 0.95, channels).astype(np.float32)
    return (grey[..., None] * gains).astype(np.uint8) + rng.integers(
        9, size=(side, side, channels), dtype=np.uint8
    )


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def dab(project, name, labels=4):
    image = project.images[name]
    y, x = rng.integers(min(image.height, 1024), size=2)
    label = str((y // 512 * 2 + x // 512 + 4 * (y // 103 % 5)) % labels)
    if label not in project.labels:
        project.add_label(label)
    project.add_example(name, label, mask=DAB, origin=(y - 8, x - 8))


def answer(project, name):
    return project.propagate().labels(name)[:1024, :1024]


def stroke(project, name="a", labels=4):
    answer(project, name)
    waits = [timed(lambda: (dab(project, name, labels), answer(project, name))) for _ in range(15)]
    return f"stroke {1000 * np.median(waits):.1f} ms"


def taught(image, dabs=40, labels=4):
    project = Project()
    project.add_image(image, name="a", axes="YXC")
    for _ in range(dabs):
        dab(project, "a", labels)
    return project


def first():
    waits = [timed(lambda image=mosaic(): answer(taught(image), "a")) for _ in range(5)]  # noqa: B008
    return f"first labels {1000 * np.median(waits):.0f} ms, " + stroke(taught(mosaic()))


def polygon():
    project = taught(mosaic())
    answer(project, "a")

    def fill(label):
        project.add_example("a", label, mask=np.ones((1024, 512), bool), origin=(0, 0))
        answer(project, "a")
        project.undo()

    waits = [timed(lambda label=label: fill(label)) for label in project.labels]
    project.redo()
    return f"polygon {1000 * np.median(waits):.1f} ms, then " + stroke(project)


def slide_levels():
    """A lazy 50,000 x 50,000 pyramid whose every level looks like the mosaic."""
    tile = mosaic()
    return [
        da.map_blocks(lambda: tile, chunks=((1024,) * count, (1024,) * count, (3,)), meta=tile[:0])[
            :side, :side
        ]
        for side in (50_000 // step for step in (1, 4, 16, 64))
        for count in [-(-side // 1024)]
    ]


def slide(downsample, extent, step):
    """`extent` of the slide's pixels are in view, and the screen shows every `step`th."""
    project, scale = Project(downsample=downsample), downsample or 16
    for label in "12":
        project.add_label(label)

    def stroke_in_view():
        y, x = rng.integers(1000, size=2) * scale
        project.add_example("a", "12"[int(x // scale // 512)], mask=DAB, origin=(y, x), step=scale)
        project.propagate().labels("a")[:extent:step, :extent:step]

    levels = slide_levels()
    wait = timed(lambda: (project.add_image(levels, name="a"), stroke_in_view()))
    waits = [timed(stroke_in_view) for _ in range(40)]
    return f"first labels {wait:.2f} s, stroke {1000 * np.median(waits[25:]):.1f} ms"


def photos(folder, count, side):
    base = mosaic()
    for number in range(count):
        y, x = rng.integers(1024 - side + 1, size=2)
        picture = np.roll(base[y : y + side, x : x + side], number, axis=1)
        Image.fromarray(picture).save(Path(folder, f"{number}.jpg"), quality=90)
    return sorted(Path(folder).glob("*.jpg"))


def crowded():
    with tempfile.TemporaryDirectory() as folder:
        project = taught(mosaic())
        project.add_images(photos(folder, 10_000, 128))
        return f"first labels {timed(lambda: answer(project, 'a')):.2f} s, " + stroke(project)


def reopen():
    with tempfile.TemporaryDirectory() as folder:
        project = Project()
        names = [image.name for image in project.add_images(photos(folder, 100, 1024))]
        indexing = timed(project.index)
        for number in range(40):
            dab(project, names[number % 5])
        answer(project, names[0])
        project.save(Path(folder, "study"))
        again = timed(lambda: answer(Project.open(Path(folder, "study")), names[0]))
        return f"indexing {indexing:.2f} s, reopening to the first labels {again:.2f} s"


def indexing(images=1, side=1024, planes=1):
    with tempfile.TemporaryDirectory() as folder:
        project = Project()
        if images > 1:
            project.add_images(photos(folder, images, side))
        elif planes > 1:
            path, shape = Path(folder, "stack.ome.tif"), (planes, side, side, 3)
            pages = (mosaic(side) for _ in range(planes))
            tifffile.imwrite(path, pages, shape=shape, dtype=np.uint8, metadata={"axes": "ZYXS"})
            project.add_image(path)
        else:
            project.add_image(mosaic(side), axes="YXC")
        return f"indexing {timed(project.index):.2f} s"


def channels(count):
    image = mosaic(channels=count)
    project = taught(image)
    return f"first labels {timed(lambda: answer(project, 'a')):.2f} s, " + stroke(project)


def points(count):
    """Single pixels, as a table of points gives them, on a megapixel."""
    project, pixel = taught(mosaic()), np.ones((1, 1), bool)
    project.add_examples(
        Example(
            "a",
            0,
            project.labels[str(y // 512 * 2 + x // 512)].value,
            False,
            PixelSet(pixel, (y, x)),
        )
        for y, x in rng.integers(1024, size=(count, 2)).tolist()
    )
    return f"first labels {timed(lambda: answer(project, 'a')):.2f} s, " + stroke(project)


def first_run():
    """From starting Python to the demo's first labels, with nothing compiled and then again."""
    program = "from napari_texture_annotate import samples; import numpy; "
    program += "numpy.asarray(samples.demo_project().propagate().labels('field 1'))"
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | {"NUMBA_CACHE_DIR": folder}
        run = partial(subprocess.run, [sys.executable, "-c", program], env=variables, check=True)
        return f"first {timed(run):.1f} s, later {timed(run):.1f} s"


CASES = {
    "usual": first,
    "1000-strokes": lambda: stroke(taught(mosaic(), dabs=1000)),
    "20-labels": lambda: stroke(taught(mosaic(), labels=20), labels=20),
    "polygon": polygon,
    "slide": lambda: slide(None, 16_384, 16),
    "whole-slide": lambda: slide(None, 50_000, 32),
    "slide-native": lambda: slide(1, 1024, 1),
    "10000-images": crowded,
    "reopen": reopen,
    "30-images": lambda: indexing(images=30),
    "300-images": lambda: indexing(images=300),
    "20-planes": lambda: indexing(planes=20),
    "200-planes": lambda: indexing(planes=200),
    "4-megapixels": lambda: indexing(side=2048),
    "42-megapixels": lambda: indexing(side=6476),
    "25-channels": lambda: channels(25),
    "256-channels": lambda: channels(256),
    "8000-points": lambda: points(8000),
    "80000-points": lambda: points(80_000),
    "first-run": first_run,
}

if __name__ == "__main__":
    if len(sys.argv) == 2:
        with tempfile.TemporaryDirectory() as home:
            os.environ[HOME_VARIABLE] = home
            warm_up()
            figures = CASES[sys.argv[1]]()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"{sys.argv[1]:14} {figures}, peak {peak} MB")
    else:  # Each in a process of its own, so that peak memory is its own.
        for case in sys.argv[1:] or CASES:
            subprocess.run([sys.executable, __file__, case], check=True)
