"""Is a thin correction heard, and is an explanation true?

    python benchmarks/corrections.py BENCH SET [SET ...]

BENCH is the folder with scribbles.py, and a SET has images/ and truth/. Half of a set's images get
40 simulated strokes, and then their whole truth. After each, a line one pixel wide is drawn along
the largest mistake of each of the other images, one at a time. It prints the share of the wrong
pixels within two pixels of the line that are mended, and the change in that image's right pixels.

After the strokes it also runs the project again with each label's named models alone, and prints
the IoU of the label with what it was, and how far `agreement` is from that.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

STROKES, LINES, HALF_LENGTH, BESIDE = 40, 5, 24, 2


def line_along(mistake):
    """Follow a mask's ridge both ways from its thickest point."""
    ridge, line = skeletonize(mistake), np.zeros_like(mistake)
    line.flat[(ndimage.distance_transform_edt(mistake) * ridge).argmax()] = True
    return ndimage.binary_dilation(line, np.ones((3, 3)), HALF_LENGTH, mask=ridge)


def mended(project, user):
    shares, changes = [], []
    for number in user.scored[:LINES]:
        name, truth = str(number), user.truths[number]
        before = np.asarray(project.propagate().labels(name))
        wrong = (before != truth) & np.isin(truth, user.classes)
        value = np.bincount(truth[wrong]).argmax()
        line = line_along(wrong & (truth == value))
        beside = ndimage.maximum_filter(line, 2 * BESIDE + 1) & wrong & (truth == value) & ~line
        project.add_example(name, str(value), mask=line)
        after = np.asarray(project.propagate().labels(name))
        project.undo()
        if beside.any():
            shares.append(np.mean(after[beside] == value))
            changes.append(np.mean(after == truth) - np.mean(before == truth))
    return {"mended": np.mean(shares), "least": min(shares), "right pixels": np.mean(changes)}


def explained(project):
    def masks(label):
        return np.concatenate(
            [np.ravel(project.propagate().mask(n, label)) for n in project.images]
        )

    ious, errors, sizes = [], [], []
    for label in project.labels:
        explanation, whole = project.propagate().explain(label), masks(label)
        project.configure(models=explanation.models)
        alone = masks(label)
        project.undo()
        ious.append((whole & alone).sum() / max((whole | alone).sum(), 1))
        errors.append(abs(explanation.agreement - ious[-1]))
        sizes.append(len(explanation.models))
    return {"IoU": np.mean(ious), "worst error": max(errors), "models": np.mean(sizes)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bench", type=Path)
    parser.add_argument("sets", nargs="+", type=Path)
    args = parser.parse_args()
    sys.path.insert(0, str(args.bench))
    from scribbles import LabelledSet, Scribbler, thinned
    from tools import Product

    for folder in args.sets:
        data = thinned(LabelledSet.load(folder))
        user = Scribbler(data, tool := Product(data.images), 0)
        user.introduce_classes()
        while user.strokes < STROKES:
            user.play_round(min(max(user.strokes // 3, 4), STROKES - user.strokes))
        rows = {"explanation": explained(tool.project), "strokes": mended(tool.project, user)}
        tool.reset()
        for number in user.marked:
            for value in np.intersect1d(data.truths[number], user.classes).tolist():
                tool.dab(number, data.truths[number] == value, value)
        rows["import"] = mended(tool.project, user)
        rounded = {k: {n: round(float(v), 3) for n, v in row.items()} for k, row in rows.items()}
        print(json.dumps({"set": data.name, **rounded}), flush=True)


if __name__ == "__main__":
    main()
