"""Four made sound textures in mixed order and loudness, with two clicks on each.

Prints the share of the time that is labelled rightly in three other recordings, of other rates.

python benchmarks/sound.py [--seeds 5]
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from recordings import record, share_right, taught

RATES = (16000, 22050, 44100)


def trial(folder: Path, seed: int) -> float:
    project = taught(folder / "taught.wav", record(folder / "taught.wav", 100 * seed))
    truths = {}
    for number, rate in enumerate(RATES, 1):
        truths[f"{rate}.flac"] = record(folder / f"{rate}.flac", 100 * seed + number, rate=rate)
        project.add_image(folder / f"{rate}.flac")
    result = project.propagate()
    return float(np.mean([share_right(result.labels(n)[0], truth) for n, truth in truths.items()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=5)
    shares = []
    for seed in range(parser.parse_args().seeds):
        with TemporaryDirectory() as folder:
            shares.append(round(trial(Path(folder), seed), 4))
    print(json.dumps({"right": round(float(np.mean(shares)), 4), "by seed": shares}))


if __name__ == "__main__":
    main()
