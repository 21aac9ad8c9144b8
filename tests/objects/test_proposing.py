"""A click or a rough loop proposes an outline, from the image's edges alone."""

from itertools import product

import numpy as np
import pytest
from cells import disc, iou
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.objects.proposing import contours

SHAPE = 200, 240
Y, X = np.indices(SHAPE) - np.array([100, 120])[:, None, None]
SHAPES = {
    "spot": np.hypot(Y, X) < 5,
    "ball": np.hypot(Y, X) < 60,
    "rod": (abs(Y + X) < 6) & (abs(Y - X) < 30),
    "star": np.hypot(Y, X) < 36 + 18 * np.cos(5 * np.arctan2(Y, X)),
    "cut by the border": np.hypot(Y + 95, X) < 16,
}


def project_of(picture, noise=4, **reading):
    project = Project()
    noisy = picture + np.random.default_rng(0).normal(0, noise, picture.shape)
    project.add_image(np.float32(noisy), name="a", **reading)
    return project


def circle(centre, radius):
    angles = np.linspace(0, 2 * np.pi, 14)[:-1]
    return np.add(centre, radius * np.c_[np.sin(angles), np.cos(angles)])


@pytest.mark.parametrize(("name", "contrast"), list(product(SHAPES, (100, -100))))
def test_a_click_outlines_a_shape_of_any_size_bright_or_dark(name, contrast):
    mask = SHAPES[name]
    click = np.argwhere(mask).mean(axis=0) + 1
    assert iou(project_of(contrast * mask).propose_outline("a", click).mask, mask) > 0.88


@settings(max_examples=10)
@given(st.integers(6, 50), st.floats(1.05, 1.6), st.booleans(), st.sampled_from([1e-6, 1, 1e6]))
def test_a_loose_loop_closes_on_the_object(radius, slack, reverse, gain):
    mask = disc((100, 120), radius, SHAPE)
    loop = circle((101, 120), slack * radius + 1)[:: -1 if reverse else 1]
    project = project_of(gain * 100 * mask, noise=gain * 10)
    assert iou(project.propose_outline("a", loop=loop).mask, mask) > 0.88


def test_a_click_takes_one_of_two_touching_objects_and_further_clicks_add_and_take_away():
    left, right = disc((100, 100), 15, SHAPE), disc((100, 128), 15, SHAPE)
    project = project_of(100 * (left | right))
    assert iou(project.propose_outline("a", (98, 97)).mask, left) > 0.88
    assert iou(project.propose_outline("a", [(98, 97), (102, 130)]).mask, left | right) > 0.88
    both = circle((0, 0), (20, 35)) + np.array([100, 114])
    assert iou(project.propose_outline("a", loop=both).mask, left | right) > 0.85
    less = project.propose_outline("a", (100, 100), loop=both, outside=(100, 128))
    assert iou(less.mask, left) > 0.85


def test_examples_tell_a_cell_from_its_nucleus():
    cell, nucleus = disc((100, 120), 36, SHAPE), disc((100, 120), 9, SHAPE)
    project = project_of(60 * cell + 100 * nucleus)
    for kind, radius, expected in ("cell", 30, cell), ("nucleus", 11, nucleus):
        project.define_object(kind)
        project.add_object("a", kind, mask=disc((40, 40), radius, SHAPE))
        assert iou(project.propose_outline("a", (100, 120), kind=kind).mask, expected) > 0.88


def test_a_click_leaves_out_an_example_that_no_edge_parts_from_it():
    whole = (abs(Y) < 10) & (abs(X) < 24)
    project = project_of(100 * whole)
    project.define_object("cell")
    project.add_object("a", "cell", mask=whole & (X < 0))
    assert iou(project.propose_outline("a", (100, 132), kind="cell").mask, whole & (X >= 0)) > 0.75


def test_the_channel_and_plane_that_show_the_object_are_used_and_gaps_are_passed_over():
    stack, mask = np.zeros((2, 3, *SHAPE)), disc((100, 120), 14, SHAPE)
    stack[1, 2], stack[..., :100] = 40 * mask, np.nan
    stack[:, 0] += np.random.default_rng(1).normal(0, 5000, SHAPE)
    project = project_of(stack, axes="TCYX")
    for prompt in {"inside": (100, 120)}, {"loop": circle((100, 120), 18)}:
        proposal = project.propose_outline("a", plane=1, **prompt)
        assert iou(proposal.mask, mask) > 0.88
    project.define_object("cell")
    taught = project.add_object("a", "cell", **proposal.where)
    assert (taught.plane, taught.pixels.area) == (1, proposal.mask.sum())


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ({}, "needs a point"),
        ({"inside": (100, 240)}, r"\(100, 240\) is outside"),
        ({"inside": (1, 2, 3)}, "`inside` takes points"),
        ({"inside": (1, 2), "outside": "here"}, "`outside` takes points"),
        ({"loop": [(1, 2), (3, np.nan), (5, 5)]}, "`loop` takes points"),
        ({"loop": [(1, 2), (3, 4)]}, "three or more"),
        ({"loop": [(1, 2), (3, 4), (5, 6)]}, "No outline"),
        ({"loop": circle((1e9, 0), 30)}, "No outline"),
        ({"inside": (50, 50)}, "No outline"),
        ({"inside": (50, 50), "outliner": "wand"}, "outliner"),
        ({"inside": (50, 50), "kind": "cat"}, "cat"),
    ],
)
def test_a_bad_prompt_is_named(prompt, cause):
    with pytest.raises(InputError, match=cause):
        project_of(np.ones(SHAPE), noise=0).propose_outline("a", **prompt)


@pytest.mark.parametrize("seed", range(5))
def test_the_best_round_is_that_of_a_full_search(seed):
    gains, costs = np.random.default_rng(seed).random((6, 3)), 0.1 * (1 - np.eye(3))
    gains[0, 1] = 9  # With one point fixed, the overlap of the ends cannot mislead.

    def worth(path):
        return gains[range(6), path].sum() - costs[path, np.roll(path, 1)].sum()

    assert tuple(contours._best_round(gains, costs)) == max(product(range(3), repeat=6), key=worth)
