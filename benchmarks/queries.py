"""How long a query takes over many labelled images, and how long they take to measure first.

The images are small mosaics of scikit-image's brick, grass and gravel. Their size changes the time
to measure them, but not that of a query.

python benchmarks/queries.py [--images 10000] [--side 64]
"""

import argparse
import json
import os
import time
import timeit
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
from skimage import data

from napari_texture_annotate import Project
from napari_texture_annotate.folders import HOME_VARIABLE
from napari_texture_annotate.images import open_image

QUERIES = (
    "brick > 20% and grass > 30%",
    "brick in top and not (gravel > 50% or unlabelled > 10%)",
    "brick above grass or gravel in bottom left > 40%",
    "walled and grass > 10%",
    "brick >= 0%",
)


def collection(count: int, side: int) -> Project:
    textures = {"brick": data.brick(), "grass": data.grass(), "gravel": data.gravel()}
    random, project, images, uppers = np.random.default_rng(0), Project(), [], []
    for number in range(count):
        upper, lower = random.choice(list(textures), 2)
        y, x, cut = *random.integers(0, 512 - side, 2), random.integers(side // 3, side)
        parts = textures[upper][y : y + cut], textures[lower][y + cut : y + side]
        images.append(open_image(np.vstack(parts)[:, x : x + side], name=str(number)))
        uppers.append(upper)
    project.add_images(images)
    for label in textures:
        project.add_label(label)
        examples = [str(number) for number, upper in enumerate(uppers) if upper == label][:5]
        project.add_category("walled" if label == "brick" else "open", examples)
        for name in examples:
            project.add_example(name, label, mask=np.ones((side // 4, side)), origin=(0, 0))
    return project


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--side", type=int, default=64)
    args = parser.parse_args()
    result = collection(args.images, args.side).propagate()
    start = time.perf_counter()
    result.find(QUERIES[0])
    print(json.dumps({"images": args.images, "measuring_s": round(time.perf_counter() - start, 1)}))
    for query in QUERIES:
        times = timeit.repeat(partial(result.find, query), number=1, repeat=21)
        ms = {"first_ms": round(1e3 * times[0], 2), "median_ms": round(1e3 * np.median(times), 2)}
        print(json.dumps({"query": query, "matches": len(result.find(query)), **ms}))


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ[HOME_VARIABLE] = home
        main()
