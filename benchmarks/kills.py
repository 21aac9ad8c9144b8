"""Kill a working process at random moments, and see what is left of its project.

    python benchmarks/kills.py [--kills 100]

The process adds an example and saves, without a pause, while its autosave runs. After each kill
the saved project must open, whole, with all that was reported saved; and the autosave must restore.
With `--autosave-only` the process never saves, as a user who forgets to.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from napari_texture_annotate import Project
from napari_texture_annotate.folders import HOME_VARIABLE
from napari_texture_annotate.project.autosave import Autosave, leftovers

PIXELS = np.random.default_rng(0).integers(0, 255, (2048, 2048, 3), np.uint8)


def work(path: Path, saving: bool, log) -> None:
    project = Project.open(path)
    Autosave(project)
    while True:
        count = len(project.examples)
        project.add_example("a", "sky", mask=np.ones((5, 5), bool), origin=divmod(count, 2000))
        log.send(("edited", count + 1, time.time()))
        if saving:
            project.save()
            log.send(("saved", count + 1, time.time()))
        else:
            time.sleep(0.05)


def kill_once(path: Path, saving: bool, delay: float) -> dict:
    reports, log = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=work, args=(path, saving, log))
    process.start()
    events = [reports.recv()]
    time.sleep(delay)
    process.kill()
    killed = time.time()
    process.join()
    while reports.poll():
        events.append(reports.recv())
    mid_write = any(path.parent.glob(".*.partial"))
    kept = [Project.open(path)]
    saved = max((count for what, count, _ in events if what == "saved"), default=0)
    whole = len(kept[0].examples) >= saved
    for leftover in leftovers():
        kept.append(leftover.restore(Project))
        leftover.discard()
    for project in kept:
        values = project.images["a"].read(0, slice(None), slice(None)).values
        whole &= np.array_equal(values, PIXELS.transpose(2, 0, 1))
    best = max(len(project.examples) for project in kept)
    lost = max((killed - when for _, count, when in events if count > best), default=0)
    return {"whole": whole, "mid_write": mid_write, "lost_s": lost}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--autosave-only", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ[HOME_VARIABLE] = folder
        project = Project()
        project.add_image(PIXELS, name="a")
        project.add_label("sky")
        project.save(path := Path(folder, "study.texproj"))
        delays = np.random.default_rng(0).uniform(
            0, 6 if options.autosave_only else 1.5, options.kills
        )
        runs = [kill_once(path, not options.autosave_only, delay) for delay in delays]
    summary = {
        "kills": len(runs),
        "in_mid_write": sum(run["mid_write"] for run in runs),
        "opened_whole": sum(run["whole"] for run in runs),
        "most_work_lost_s": round(max(run["lost_s"] for run in runs), 2),
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
