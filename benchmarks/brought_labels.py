"""Labels brought from one half of a set to the other, with 10 new clicks against 40 from nothing.

A simulated user gives 80 clicks on every other image, and the model is saved. Its labels are
brought into a project of the remaining images, where the user makes 10 corrections. SET and BENCH
are as for retrieval.py. Prints the mean IoU on that second half, averaged over seeded users.

python benchmarks/brought_labels.py BENCH SET [SET ...] [--seeds 2]
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

TAUGHT, FROM_NOTHING = 80, 40


def measure(folder: Path, seed: int) -> dict[str, float]:
    from clicks import ROUND, LabelledSet, User
    from tools import Product

    whole = LabelledSet.load(folder)
    first, second = (
        LabelledSet(whole.name, whole.images[half::2], whole.truths[half::2]) for half in (0, 1)
    )
    teacher = Product(first.images)
    User(first, teacher, seed).run((TAUGHT,))
    heir = Product(second.images)
    fresh = User(second, heir, seed).run((FROM_NOTHING,))[FROM_NOTHING]
    heir.reset()
    with TemporaryDirectory() as scratch:
        teacher.project.propagate().save_model(model := Path(scratch, "model"))
        for name in teacher.project.labels:
            heir.project.bring_label(model, name)
    user = User(second, heir, seed)
    unclicked = user.mean_iou()
    user.play_round(user.rng.permutation(len(second.images)))
    return {
        "brought": unclicked,
        f"brought and {ROUND} clicks": user.mean_iou(),
        f"{FROM_NOTHING} clicks from nothing": fresh,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bench", type=Path)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    sys.path.insert(0, str(args.bench))
    for folder in args.sets:
        runs = [measure(folder, seed) for seed in range(args.seeds)]
        means = {key: round(float(np.mean([run[key] for run in runs])), 3) for key in runs[0]}
        print(json.dumps({"set": folder.name, **means}), flush=True)


if __name__ == "__main__":
    main()
