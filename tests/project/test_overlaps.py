"""Where examples share pixels, the later one is on top."""

from dataclasses import replace

import numpy as np
import pytest
from skimage import data

from napari_texture_annotate import Project
from napari_texture_annotate.images.pixel_set import PixelSet
from napari_texture_annotate.project.overlaps import settle
from napari_texture_annotate.project.state import Example, Label

SIDE = 300
WHOLE = (slice(0, SIDE), slice(0, SIDE))
LABELS = {name: Label(name, value, "#000000") for value, name in enumerate("abc", 1)}
WITH_OVERLAP = LABELS | {"c": Label("c", 3, "#000000", overlaps=True)}


def random_example(rng, steps):
    step = int(rng.choice(steps))
    mask = rng.random(rng.integers(2, 150 // step, 2)) < 0.9
    pixels = PixelSet.crop(mask, rng.integers(0, 150, 2), step)
    return Example("x", int(rng.integers(2)), int(rng.integers(1, 4)), rng.random() < 0.3, pixels)


def drawn(examples):
    masks = np.zeros((2, 4, 2, SIDE, SIDE), bool)
    for each in examples:
        masks[each.plane, each.value, int(each.negative)] |= each.pixels.within(WHOLE)
    return masks


def by_the_rule(examples, exclusive):
    latest = np.zeros((2, 4, 2, SIDE, SIDE), int)
    for time, each in enumerate(examples, 1):
        latest[each.plane, each.value, int(each.negative)][each.pixels.within(WHOLE)] = time
    latest *= latest == latest.max(axis=2, keepdims=True)
    rivals = latest[:, :, 0][:, exclusive]
    latest[:, :, 0][:, exclusive] = rivals * (rivals == rivals.max(axis=1, keepdims=True))
    return latest > 0


@pytest.mark.parametrize("seed", range(4))
def test_any_edits_are_settled_as_the_rule_says_and_as_from_scratch(seed):
    rng = np.random.default_rng(seed)
    labels, exclusive = (WITH_OVERLAP, [1, 2]) if seed % 2 else (LABELS, [1, 2, 3])
    steps = [1] if seed < 2 else [1, 1, 1, 3, 4]
    examples, settled = [random_example(rng, steps) for _ in range(8)], None
    for edit in [
        "add",
        "add",
        "add",
        "add",
        "remove",
        "insert",
        "shuffle",
        "remove",
        "add",
        "3D",
        "3D",
    ]:
        if edit == "remove":
            del examples[rng.integers(len(examples))]
        elif edit == "3D":
            stroke = random_example(rng, steps)
            examples += [replace(stroke, plane=plane, negative=False) for plane in (0, 1)]
        elif edit == "shuffle":
            rng.shuffle(examples)
        else:
            examples.insert(len(examples) if edit == "add" else 3, random_example(rng, steps))
        settled = settle(tuple(examples), labels, settled)
        assert np.array_equal(drawn(settled.examples), by_the_rule(examples, exclusive))
        assert np.array_equal(drawn(settled.on_top), by_the_rule(examples, [1, 2, 3]))
        assert settled.examples == settle(tuple(examples), labels).examples


def square(value, corner, side, step=1):
    return Example("x", 0, value, False, PixelSet(np.ones((side, side), bool), corner, step))


def test_an_example_stays_one_object_until_its_own_pixels_change():
    shape, dab, far = square(1, (0, 0), 50), square(2, (9, 9), 5), square(3, (80, 80), 5)
    cut, same = settle((shape, dab), LABELS).examples
    assert same is dab
    assert cut.pixels.area == 50**2 - 5**2
    assert settle((shape, dab, far), LABELS).examples == (cut, dab, far)


def test_a_fine_stroke_in_half_a_slide_refines_only_its_surroundings():
    half, dab = square(1, (0, 0), 1000, step=64), square(2, (30001, 30001), 5)
    pieces = [each.pixels for each in settle((half, dab), LABELS).examples[:-1]]
    assert sum(piece.area for piece in pieces) == half.pixels.area - 25
    assert sum(piece.mask.size for piece in pieces) < 1.1 * half.pixels.mask.size


@pytest.mark.parametrize(("outer", "inner"), ["ab", "ba"])
def test_a_stroke_inside_another_labels_shape_counts_and_teaches_as_if_that_had_a_hole(
    outer, inner
):
    picture = data.brick()[:128, :128].copy()
    picture[40:80, 40:80] = data.grass()[:40, :40]
    shape, stroke = np.zeros((2, 128, 128), bool)
    shape[20:100, 20:100] = stroke[45:75, 45:75] = True
    results = []
    for below in shape, shape & ~stroke:
        project = Project()
        project.add_image(picture, name="x")
        values = {name: project.add_label(name).value for name in "ab"}
        project.add_example("x", outer, mask=below)
        project.add_example("x", inner, mask=stroke)
        results.append(project.propagate())
    result, holed = results
    assert (np.asarray(result.labels("x"))[stroke] == values[inner]).all()
    assert not np.asarray(result.mask("x", outer))[stroke].any()
    assert result.why("x", (60, 60)).sentence == f"Marked by you as {inner}."
    assert np.array_equal(result.confidence("x"), holed.confidence("x"))
