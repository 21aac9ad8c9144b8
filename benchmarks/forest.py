"""Compare this tool with ilastik's recipe: a bank of filters and a random forest.

    python benchmarks/forest.py [FOLDER ...]

It needs no download. Its own three sets are mosaics of scikit-image's photographs of textures, and
the simulated sections and nuclei of `samples`. A FOLDER of your own has images/ and truth/, with
2D files of the same names; the truth's labels count from 1.

A simulated user marks every other image, and each tool is scored on the rest by mean IoU. The first
strokes give one example of each label. Each later one runs along that tool's largest mistake. The
first wait is from the pictures to the first image's labels, and the second is the median from later
strokes to an image's labels. Compiling, which is done once on a computer, is left out.

The forest has ilastik's filters and scales and its 100 trees, but scikit-image and scikit-learn
compute them. ilastik's own libraries are quicker, so its waits are shorter than these.
"""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage import feature, filters, io, measure, morphology
from sklearn.ensemble import RandomForestClassifier

from napari_texture_annotate import Project, samples
from napari_texture_annotate.project.warm_up import warm_up
from napari_texture_annotate.samples import simulated

ROUNDS = (6, 10, 20, 40)
"""The strokes after which the user looks again."""
SCORED = (10, 40)
SCALES = (0.7, 1.0, 1.6, 3.5, 5.0, 10.0)
HALF_STROKE, SIDE, IMAGES = 24, 384, 4


class TextureAnnotate:
    def __init__(self, images):
        self.project = Project()
        self.names = [image.name for image in self.project.add_images(images)]

    def mark(self, image, mask, value):
        if str(value) not in self.project.labels:
            self.project.add_label(str(value), value)
        self.project.add_example(self.names[image], str(value), mask=mask)

    def labels(self, image):
        return np.asarray(self.project.propagate().labels(self.names[image]))


class Forest:
    def __init__(self, images):
        self.images, self.known, self.rows, self.values, self.trees = images, {}, [], [], None

    def features(self, image):
        if image not in self.known:
            self.known[image] = filter_bank(self.images[image])
        return self.known[image]

    def mark(self, image, mask, value):
        self.rows.append(self.features(image)[mask.ravel()])
        self.values.append(np.full(mask.sum(), value))
        self.trees = None

    def labels(self, image):
        if self.trees is None:
            self.trees = RandomForestClassifier(100, n_jobs=-1, random_state=0)
            self.trees.fit(np.concatenate(self.rows), np.concatenate(self.values))
        return self.trees.predict(self.features(image)).reshape(self.images[image].shape[:2])


def filter_bank(image):
    """Return (pixels, features): for each channel, all the filters that ilastik offers."""

    def at_scale(channel, scale):
        smooth = filters.gaussian(channel, scale)
        down, across = np.gradient(smooth)
        hessian = [*np.gradient(down), np.gradient(across, axis=1)]
        tensor = [filters.gaussian(p, scale / 2) for p in (down**2, down * across, across**2)]
        return [
            smooth,
            hessian[0] + hessian[2],
            np.hypot(down, across),
            smooth - filters.gaussian(channel, 0.66 * scale),
            *feature.structure_tensor_eigenvalues(tensor),
            *feature.hessian_matrix_eigvals(hessian),
        ]

    channels = np.moveaxis(np.atleast_3d(image), -1, 0).astype(np.float32)
    with ThreadPoolExecutor() as pool:
        banks = [pool.submit(at_scale, channel, scale) for channel in channels for scale in SCALES]
    layers = [filters.gaussian(channel, 0.3) for channel in channels]
    layers += [layer for bank in banks for layer in bank.result()]
    return np.stack(layers, axis=-1, dtype=np.float32).reshape(-1, len(layers))


def stroke_in(where):
    """Return a line three pixels wide along the middle of a mask's largest piece."""
    pieces = measure.label(where)
    piece = pieces == np.bincount(pieces[where]).argmax()
    ridge, line = morphology.skeletonize(piece), np.zeros_like(piece)
    line.flat[(ndimage.distance_transform_edt(np.pad(piece, 1))[1:-1, 1:-1] * ridge).argmax()] = 1
    line = ndimage.binary_dilation(line, np.ones((3, 3)), HALF_STROKE, mask=ridge)
    return ndimage.binary_dilation(line)


def correct(tool, image, truth, labels):
    """Paint along the largest mistake, and take its surroundings as mended in `labels`."""
    mistakes = measure.label(np.where(labels != truth, truth, 0))
    if mistakes.any():
        largest = mistakes == np.bincount(mistakes[mistakes > 0]).argmax()
        value, line = int(truth[largest][0]), stroke_in(largest)
        tool.mark(image, line & (truth == value), value)
        np.copyto(labels, truth, "unsafe", where=ndimage.maximum_filter(line, 25))


def mean_iou(found, truth):
    found, truth = (np.concatenate([np.ravel(each) for each in some]) for some in (found, truth))
    found, truth = found[truth > 0], truth[truth > 0]
    pairs = ((found == value, truth == value) for value in np.unique(truth))
    return np.mean([np.sum(a & b) / np.sum(a | b) for a, b in pairs])


def trial(kind, images, truths):
    """Return mean IoU after each of the `SCORED` numbers of strokes, and the two waits."""
    marked, scored = range(0, len(images), 2), range(1, len(images), 2)
    firsts = {}
    for image in reversed(marked):
        for value in np.unique(truths[image][truths[image] > 0]).tolist():
            firsts[value] = image, stroke_in(truths[image] == value) & (truths[image] == value)
    start = time.perf_counter()
    tool = kind(images)
    for value, (image, mask) in firsts.items():
        tool.mark(image, mask, value)
    strokes, waits, scores = len(firsts), [], []
    for goal in ROUNDS:
        seen = {0: tool.labels(0)}
        waits.append(time.perf_counter() - start)
        seen |= {image: tool.labels(image) for image in marked[1:]}
        for turn in range(strokes, goal):
            image = marked[turn % len(marked)]
            correct(tool, image, truths[image], seen[image])
        strokes, start = max(strokes, goal), time.perf_counter()
        if goal in SCORED:
            tool.labels(0)
            wait = time.perf_counter() - start
            scores.append(mean_iou(map(tool.labels, scored), (truths[each] for each in scored)))
            start = time.perf_counter() - wait
    return *scores, waits[0], statistics.median(waits[1:])


def own_sets():
    seeds, shape = range(IMAGES), (SIDE, SIDE)
    nuclei = (simulated.nuclei(seed, 50, 6.5, shape, (0.65, 0.65)) for seed in seeds)
    yield "textures", [samples.mosaic(seed, SIDE) for seed in seeds]
    yield "simulated H&E", [simulated.section(seed, 0.4, SIDE) for seed in seeds]
    yield "simulated nuclei", [(pixels, 1 + (numbers > 0)) for pixels, numbers in nuclei]


def read_set(folder):
    truths = {file.stem: file for file in (folder / "truth").iterdir()}
    files = sorted((folder / "images").iterdir())
    return folder.name, [(io.imread(file), io.imread(truths[file.stem])) for file in files]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path)
    folders = parser.parse_args().folders
    warm_up()
    strokes = " | ".join(f"IoU, {count} strokes" for count in SCORED)
    print(f"| Images | Tool | {strokes} | First labels | After a stroke |")
    print("|---" * (4 + len(SCORED)) + "|")
    for name, pairs in map(read_set, folders) if folders else own_sets():
        for title, kind in ("Texture Annotate", TextureAnnotate), ("Forest", Forest):
            *scores, first, later = trial(kind, *zip(*pairs, strict=True))
            cells = name, title, *(f"{s:.2f}" for s in scores), f"{first:.2f} s", f"{later:.2f} s"
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
