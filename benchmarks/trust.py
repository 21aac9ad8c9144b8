"""How far can "none of these", confidence and "look here next" be trusted?

    python benchmarks/trust.py BENCH SET [SET ...] [--seeds 2]

BENCH is the folder with the click benchmark's clicks.py and tools.py, and a SET has images/ and
truth/. After 80 simulated clicks it prints the unlabelled share of the set's own pixels and of each
other set's, the mean confidence on those, and the calibration error in ten bins. With `--suggest`
it compares 40 clicks placed by `result.suggest` with 80 at random: evenly over the pixels, and
evenly over the labels.
"""

import argparse
import json
import sys
import warnings
from pathlib import Path

import numpy as np
from skimage.color import gray2rgb

FOREIGN_IMAGES = 8


def like(image, reference):
    """Give an image the reference's channels."""
    if image.ndim == reference.ndim:
        return image
    return gray2rgb(image) if image.ndim == 2 else image.mean(axis=2).astype(image.dtype)


def calibration_error(result, truths):
    pairs = []
    for number, truth in enumerate(truths):
        labels, truth = result.labels(str(number))[::3, ::3], truth[::3, ::3]
        judged = (labels > 0) & (truth > 0)
        pairs.append([result.confidence(str(number))[::3, ::3][judged], (labels == truth)[judged]])
    claimed, right = np.concatenate(pairs, axis=1)
    bins = np.minimum(claimed * 10, 9).astype(int)
    return np.abs(np.bincount(bins, claimed - right)).sum() / len(claimed)


def guided(user, clicks, places):
    """After one example of each label, dab the first of `places()` whose truth is known."""
    from clicks import STRIDE

    user.tool.reset()
    user.introduce_classes()
    while user.clicks < clicks:
        spots = ((image, y // STRIDE, x // STRIDE) for image, y, x in places())
        image, y, x = next(spot for spot in spots if user.truths[spot[0]][spot[1:]])
        where = np.zeros(user.truths[image].shape, bool)
        where[y, x] = True
        user.dab(image, where, int(user.truths[image][y, x]))
    return user.mean_iou()


def measure(data, others, tool, seed, suggesting):
    from clicks import RandomUser, User

    User(data, tool, seed).run((80,))
    result, rng = tool.project.propagate(), np.random.default_rng(seed)
    areas = [result.areas(name) for name in tool.project.images]
    figures = {
        "own unlabelled": sum(each[0] for each in areas) / sum(sum(e.values()) for e in areas),
        "calibration error": calibration_error(result, data.truths),
    }
    for other in others:
        images = other.images[:: max(len(other.images) // FOREIGN_IMAGES, 1)]
        with warnings.catch_warnings(action="ignore"):
            sure = [result.model.confidence(like(i, data.images[0]))[:512, :512] for i in images]
        figures[f"{other.name} unlabelled"] = np.mean([np.mean(each == 0) for each in sure])
        figures[f"{other.name} confidence"] = np.mean([each.mean() for each in sure])
    if not suggesting:
        return figures

    def suggested():
        result = tool.project.propagate()
        for count in 1, 8, 64:
            yield from ((int(name), *point) for name, point in result.suggest(count))

    def anywhere():
        while True:
            image = rng.integers(len(data.truths))
            yield image, *rng.integers(data.truths[image].shape)

    figures["40 suggested"] = guided(User(data, tool, seed), 40, suggested)
    figures["80 over pixels"] = guided(User(data, tool, seed), 80, anywhere)
    figures["80 over labels"] = RandomUser(data, tool, seed).run((80,))[80]
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bench", type=Path)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--suggest", action="store_true")
    args = parser.parse_args()
    sys.path.insert(0, str(args.bench))
    from clicks import LabelledSet
    from tools import Product

    sets = [LabelledSet.load(folder) for folder in args.sets]
    for data in sets:
        others, tool = [other for other in sets if other is not data], Product(data.images)
        runs = [measure(data, others, tool, seed, args.suggest) for seed in range(args.seeds)]
        means = {key: round(float(np.mean([run[key] for run in runs])), 3) for key in runs[0]}
        print(json.dumps({"set": data.name, **means}), flush=True)


if __name__ == "__main__":
    main()
