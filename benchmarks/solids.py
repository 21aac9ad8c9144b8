"""How well, and how fast, objects are counted in volumes.

python benchmarks/solids.py nuclei     made fluorescence, taught in each of the three ways
python benchmarks/solids.py size SIDE  time and memory for the mask of a lazy cube of balls
python benchmarks/solids.py import     time to teach imported masks, by their number
python benchmarks/solids.py truth SET  a volume set with images/ and truth/, taught on one volume
"""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

from napari_texture_annotate import Project, exchange
from napari_texture_annotate.objects.blocks import PackedMask, solids_of
from napari_texture_annotate.parallel import silent

VOXEL = (1.5, 0.5, 0.5)


def nuclei(seed, shape=(32, 192, 192), count=170):
    """Return blurred, noisy and speckled ellipsoids, many of which touch, and their numbers."""
    random, fine = np.random.default_rng(seed), (3 * shape[0], *shape[1:])
    truth, nearest, placed = np.zeros(fine, np.uint8), np.ones(fine, np.float32), []
    mesh = np.indices(fine, np.float32, sparse=True)
    while len(placed) < count:
        centre, radius = random.random(3) * fine, random.uniform(9, 13)
        if all(np.linalg.norm(centre - c) > 0.85 * (radius + r) for c, r in placed):
            placed.append((centre, radius))
            radii = radius * random.uniform((0.75, 0.85, 0.85), (1.05, 1.2, 1.2))
            far = sum(((m - c) / r) ** 2 for m, c, r in zip(mesh, centre, radii, strict=True))
            truth[far < nearest], nearest = len(placed), np.minimum(far, nearest)
    speckle = ndimage.gaussian_filter(random.normal(size=fine), 1.5)
    dye = np.r_[0, random.uniform(80, 160, count)][truth] * (1 + 0.3 * speckle / speckle.std())
    blurred = ndimage.gaussian_filter(dye.clip(0), (3, 0.8, 0.8))[1::3]
    return np.uint16(random.poisson(blurred + 15) + 100), truth[1::3]


def teach(project, way, truth):
    sizes = np.bincount(truth.ravel())
    whole = [n for n in range(1, len(sizes)) if sizes[n] >= np.median(sizes[1:])]
    if way == "label":
        lines = np.arange(truth.shape[1])[:, None] % (truth.shape[1] // 3) == truth.shape[1] // 6
        for label, mask in ("dye", truth > 0), ("ground", truth == 0):
            project.add_label(label)
            project.add_example("taught", label, mask=mask & lines)
    project.define_object("thing", label="dye" if way == "label" else None)
    if way == "six masks":
        for number in whole[:6]:
            project.add_object("taught", "thing", mask=truth == number)
    if way == "all masks":
        exchange.import_objects(project, {"taught": truth})
    if way == "outlines":
        for z in len(truth) // 4, len(truth) // 2, 3 * len(truth) // 4:
            areas = np.bincount(truth[z].ravel())
            for number in np.flatnonzero(areas > areas[1:].max() / 3)[1:5]:
                project.add_object("taught", "thing", mask=truth[z] == number, plane=z)


def compare(taught, other, voxel):
    for way in "label", "outlines", "six masks", "all masks":
        project, start = Project(), time.process_time()
        for name, (image, _) in ("taught", taught), ("other", other):
            project.add_image(image, name, axes="ZYX", pixel_size=voxel)
        teach(project, way, taught[1])
        result = project.propagate()
        scores = exchange.score(result, {"other": other[1]}, objects=True)
        volume = sum(each.voxels.area for each in result.detect("other", "thing"))
        true, found = scores.counts.loc[0, ["true", "found"]]
        print(
            f"{way:10} F1 {scores.f1:.2f}, {found} found of {true}, "
            f"volume {volume / np.count_nonzero(other[1]):.2f} of the truth's, "
            f"{time.process_time() - start:.0f} s of CPU",
            flush=True,
        )


def truth_set(folder):
    def read(path):
        marked = tifffile.imread(Path(folder, "truth", path.name)) == 2
        return tifffile.imread(path), ndimage.label(marked)[0]

    paths = sorted(Path(folder, "images").iterdir())
    voxel = tuple(json.loads(Path(folder, "set.json").read_text())["spacing"])
    compare(read(paths[-1]), read(paths[0]), voxel)


def size(side):
    """Balls 28 voxels wide on a lattice, which touch in pairs."""

    def mask(z, window):
        ys, xs = np.ogrid[window]
        across = np.minimum(abs(xs % 64 - 19), abs(xs % 64 - 45))
        return (z % 64 - 32) ** 2 + (ys % 64 - 32) ** 2 + across**2 <= 14**2

    def shifted(z, window):
        return mask(z + 23, tuple(slice(axis.start + 23, axis.stop + 23) for axis in window))

    solids_of(PackedMask((slice(0, 64),) * 3, mask, silent), (1, 1, 1), silent)
    start, cpu = time.perf_counter(), time.process_time()
    found = solids_of(PackedMask((slice(0, int(side)),) * 3, shifted, silent), (1, 1, 1), silent)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{len(found):,} objects in {time.perf_counter() - start:.1f} s "
        f"({time.process_time() - cpu:.1f} s of CPU), and at most {peak:.2f} GB"
    )


def importing():
    for side in 50, 100, 200:
        masks = np.kron(np.arange(1, side**2 + 1).reshape(side, side), np.ones((6, 6), int))
        project = Project()
        project.add_image(np.float32(masks), "a")
        for what in "new", "again":
            start = time.process_time()
            exchange.import_objects(project, {"a": masks}, "cell")
            print(f"{side**2:,} masks, {what}: {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    jobs = {"size": size, "import": importing, "truth": truth_set}
    jobs["nuclei"] = lambda: compare(nuclei(0), nuclei(1), VOXEL)
    jobs[sys.argv[1]](*sys.argv[2:])
