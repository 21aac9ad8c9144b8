"""Finding the images with over 20% of a class, after a simulated user's 80 clicks.

SET is a folder with images/, truth/ and set.json. BENCH holds clicks.py and tools.py, whose user
does the clicking. Prints the F1 of `result.find` for each class, averaged over seeded users.

python benchmarks/retrieval.py SET BENCH [--classes sky grass tree] [--seeds 3]
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

CLICKS, PERCENT = 80, 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", type=Path)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--classes", nargs="+", default=["sky", "grass", "tree"])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    sys.path.insert(0, str(args.bench))
    from clicks import LabelledSet, User
    from tools import Product

    classes = json.loads((args.set / "set.json").read_text())["classes"]
    values = {name: int(value) for value, name in classes.items()}
    data = LabelledSet.load(args.set)
    tool, scores = Product(data.images), {name: [] for name in args.classes}
    for seed in range(args.seeds):
        User(data, tool, seed).run((CLICKS,))
        result = tool.project.propagate()
        for name, found in scores.items():
            answer = result.find(f'"{values[name]}" > {PERCENT}%')
            wanted = [np.mean(truth == values[name]) > PERCENT / 100 for truth in data.truths]
            found.append(f1_score(wanted, [image in answer for image in result.state.images]))
    by_class = {name: round(float(np.mean(found)), 3) for name, found in scores.items()}
    by_seed = np.mean(list(scores.values()), axis=0).round(3).tolist()
    print(json.dumps({"f1": round(float(np.mean(by_seed)), 3), **by_class, "by seed": by_seed}))


if __name__ == "__main__":
    main()
