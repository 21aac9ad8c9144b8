"""A stored file with any one field damaged opens whole and works, or is refused."""

import math
import os
import random
import shutil
import time
import tracemalloc
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from inventory import held
from sklearn.neighbors import KNeighborsClassifier
from tampering import Stored

from napari_texture_annotate import InputError, Model, Project, register_classifier

FIRST = Path(__file__).parents[1] / "stored" / "version-1"
TRIALS = int(os.environ.get("DAMAGE_TRIALS", "15"))
MOST_BYTES, MOST_SECONDS = 64 * 2**20, 30
JUNK = [None, True, -1, 0, 2**31, 10**30, 0.5, 1e300, math.nan, "", "other", [], {}, [[0]]]
KEYED_BY_NAME = {"groups", "regions", "categories", "rules", "labels", "areas", "lacking"}
KEYED_BY_NAME |= {"classes", "scenes", "classifiers"}
"""Mappings of which an entry can go without a trace, as an item of a list can."""


def damage_array(stored, place, rng):
    array = stored.array(place)
    spoiled = array.copy()
    if array.size:
        junk = [np.nan, np.inf, 1e17, -1, 0] if array.dtype.kind == "f" else [-7, -1, 0, 10**9]
        spoiled.flat[rng.randrange(array.size)] = np.array(rng.choice(junk)).astype(array.dtype)
    others = [array[:-1], array[..., :-1], array[:0], array[None], array.T, array.ravel()[:1].sum()]
    others += [np.concatenate([array, array]), np.zeros_like(array), array.astype("f8")]
    new = spoiled if rng.random() < 0.5 else np.asarray(rng.choice([*others, array.astype("i1")]))
    stored.put_array(place, new)
    return f"an array of {new.dtype} {new.shape}"


def damage(stored, rng):
    """Damage one field. Returns its place, and what was done."""
    # By kind of place, so that long lists do not take all the trials.
    kinds = {}
    for place in stored.places():
        kinds.setdefault(tuple(key for key in place if isinstance(key, str))[-2:], []).append(place)
    place = rng.choice(rng.choice(list(kinds.values())))
    parent, key = stored.at(place[:-1]), place[-1]
    if key == "$array" and rng.random() < 0.9:
        return place, damage_array(stored, place[:-1], rng)
    action = rng.choice(["removed", "renamed", "junk", "junk", "nudged"])
    if action == "renamed" and isinstance(key, str):
        parent[key + "_"] = parent.pop(key)
    elif action in ("removed", "renamed"):
        del parent[key]
    else:
        number = action == "nudged" and type(parent[key]) in (int, float)
        parent[key] = parent[key] + rng.choice([-1, 1, 1000]) if number else rng.choice(JUNK)
        action = f"set to {parent[key]!r}"
    return place, action


def use_project(project):
    for name, image in project.images.items():
        if not image.missing and project.labels:
            project.propagate().areas(name)
            break
    project.save(project.path.with_name("again"), overwrite=True)


def use_model(model, image):
    result = model.apply(image, name="a")
    assert np.asarray(result.labels("a")).shape == image.shape
    for kind in [*model.objects.detectors, *model.objects.scenes]:
        result.objects.classify(kind)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "file",
    [
        *(f"{study}/study.texproj" for study in ("stack", "parts", "brought")),
        *(f"{study}/study.texmodel" for study in ("paper", "parts", "paper-objects")),
        "own-classifier/study.texmodel",
    ],
)
def test_any_one_field_damaged(file, version, tmp_path):
    register_classifier("neighbours", lambda: KNeighborsClassifier(1))
    path = shutil.copytree((FIRST / file).parent, tmp_path / "study") / Path(file).name
    project = Project.open(path.with_suffix(".texproj"))
    image, whole = next(iter(project.images.values())), held(project)
    is_model = path.suffix == ".texmodel"
    load = Model.load if is_model else Project.open
    use = (lambda model: use_model(model, image)) if is_model else use_project
    use(load(path))  # Compiles the kernels, which is no part of any trial's time.
    if version == 2:
        load(path).save(path)
    rng, refused = random.Random(f"{file} {version}"), 0
    for _ in range(TRIALS):
        place, action = damage(stored := Stored(path), rng)
        damaged, opened = stored.write(path.with_name("damaged")), None
        start = time.process_time()
        tracemalloc.start()
        try:
            with warnings.catch_warnings(action="ignore"), suppress(InputError):
                try:
                    opened = load(damaged)
                finally:
                    peak = tracemalloc.get_traced_memory()[1]
                    tracemalloc.stop()
                use(opened)
            assert peak < MOST_BYTES
            assert time.process_time() - start < MOST_SECONDS
            lost_field = action in ("removed", "renamed") and isinstance(place[-1], str)
            if opened and lost_field and not is_model and place[-2] not in KEYED_BY_NAME:
                assert held(opened) == whole
        except Exception as error:
            error.add_note(f"with {'.'.join(map(str, place))}: {action}")
            raise
        refused += opened is None
    assert refused > TRIALS / 2
