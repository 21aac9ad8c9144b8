"""How long do objects take after a new example, and how do time and memory grow with their number?

    python benchmarks/object_speed.py [example] [growth] [slide]

The images are made up: 500 textured nuclei in each megapixel, some of which touch. Each case runs
in a process of its own. Times are given by the clock, and as processor time of all threads.
"""

import json
import resource
import subprocess
import sys
import time

import dask.array as da
import numpy as np
from scipy import ndimage
from skimage import draw

from napari_texture_annotate import Project

SIDE, NUCLEI, TAUGHT, REPEATS = 1024, 500, 10, 9
DAB = np.hypot(*np.ogrid[-8:9, -8:9]) <= 8


def nuclei(seed=0):
    """Return a megapixel, and its nuclei by number."""
    random, truth = np.random.default_rng(seed), np.zeros((SIDE, SIDE), np.int32)
    places = random.permutation(np.mgrid[26 : SIDE - 20 : 36, 26 : SIDE - 20 : 36].reshape(2, -1).T)
    for number, place in enumerate(places[:NUCLEI], 1):
        centre, radii = place + random.uniform(-6, 6, 2), random.uniform((10, 12), (13, 16))
        truth[draw.ellipse(*centre, *radii, truth.shape, random.uniform(-3, 3))] = number
    grain = ndimage.gaussian_filter(random.normal(size=truth.shape), 1.5)
    light = np.r_[0, random.uniform(600, 1200, NUCLEI)][truth] * (1 + 0.5 * grain)
    return random.poisson(200 + ndimage.gaussian_filter(light, 1)).astype(np.uint16), truth


def timed(work, *arguments):
    start = np.array([time.perf_counter(), time.process_time()])
    work(*arguments)
    return (time.perf_counter(), time.process_time()) - start


def seconds(times):
    return dict(zip(("clock", "processor"), np.round(times, 3).tolist(), strict=True))


def taught():
    image, truth = nuclei()
    project = Project()
    project.add_image(image, name="taught")
    project.define_object("nucleus")
    for number in range(1, TAUGHT + 1):
        project.add_object("taught", "nucleus", mask=truth == number)
    project.detect("taught", "nucleus")
    return project, truth


def example():
    project, truth = taught()
    labelling, random = Project(), np.random.default_rng(0)
    labelling.add_image(project.images["taught"])
    for name in "ground", "nucleus":
        labelling.add_label(name)

    def stroke(place):
        label = "nucleus" if truth[*place] else "ground"
        labelling.add_example("taught", label, mask=DAB, origin=tuple(place - 8))
        labelling.propagate().labels("taught")[:SIDE, :SIDE]

    def teach(mask):
        project.add_object("taught", "nucleus", mask=mask)
        project.detect("taught", "nucleus")

    strokes = [timed(stroke, place) for place in random.integers(8, SIDE - 9, (10 + REPEATS, 2))]
    examples = [timed(teach, truth == TAUGHT + 1 + n) for n in range(REPEATS)]
    stroke_time, example_time = np.median(strokes[10:], axis=0), np.median(examples, axis=0)
    return {
        "objects": len(project.detect("taught", "nucleus")),
        "stroke": seconds(stroke_time),
        "example": seconds(example_time),
        "ratio": seconds(example_time / stroke_time),
    }


def count(project, rows, columns):
    """Count the nuclei of a new image of so many megapixels, which is never whole in memory."""
    block = da.from_array(nuclei(rows * columns)[0], chunks=SIDE)
    name = project.add_image(da.tile(block, (rows, columns)), axes="YX").name
    found = []
    times = timed(lambda: found.extend(project.detect(name, "nucleus")))
    return len(found), times


def growth():
    project = taught()[0]
    (few, short), (many, long) = count(project, 2, 2), count(project, 5, 8)
    times = {"few": seconds(short), "many": seconds(long), "ratio": seconds(long / short)}
    return {"objects": [few, many], **times}


def slide():
    found, times = count(taught()[0], 10, 20)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak >> (20 if sys.platform == "darwin" else 10)
    return {"objects": found, "seconds": seconds(times), "megabytes": megabytes}


CASES = {case.__name__: case for case in (example, growth, slide)}

if __name__ == "__main__":
    if len(sys.argv) == 2:
        print(json.dumps({sys.argv[1]: CASES[sys.argv[1]]()}), flush=True)
    else:
        for name in sys.argv[1:] or CASES:
            subprocess.run([sys.executable, __file__, name], check=True)
