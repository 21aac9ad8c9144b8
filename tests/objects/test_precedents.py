"""Edits to some objects of a painted label teach the others."""

import balls
import numpy as np
import pytest
from balls import at, ball
from cells import disc

from napari_texture_annotate import Model, Project

SHAPE = (200, 300)
COLUMNS = (40, 110, 180, 250)


def row(y, radius, *offsets):
    return np.any([disc((y, x + d), radius, SHAPE) for x in COLUMNS for d in offsets], axis=0)


def painted(mask, brightness=150):
    project = Project()
    noise = np.random.default_rng(0).normal(0, 3, SHAPE)
    project.add_image(np.uint8(30 + brightness * mask + noise), name="a")
    for label, own in ("dye", mask), ("ground", ~mask):
        project.add_label(label)
        project.add_example("a", label, mask=own)
    project.define_object("cell", label="dye")
    return project


def by_row(finder):
    found = finder.detect("a", "cell")
    return [sum(each.mask[y].any() for each in found) for y in (35, 100, 165)]


def test_a_merge_joins_like_clumps_but_no_larger_or_looser_ones(tmp_path):
    project = painted(row(35, 11, -8, 8) | row(100, 11, -11, 11) | row(165, 18, -14, 14))
    assert by_row(project) == [8, 8, 8]
    found = project.detect("a", "cell")
    project.merge_objects([at(found, (35, 30)), at(found, (35, 50))])
    assert by_row(project) == [4, 8, 8]
    project.propagate().save_model(tmp_path / "m.texmodel")
    assert by_row(Model.load(tmp_path / "m.texmodel").apply(project.images["a"])) == [4, 8, 8]
    project.undo()
    assert by_row(project) == [8, 8, 8]


def test_a_split_cuts_like_clumps_but_no_smaller_or_neckless_ones():
    rods = row(165, 16, *range(-8, 9))
    project = painted(row(35, 16, -8, 8) | row(100, 10, -5, 5) | rods)
    assert by_row(project) == [4, 4, 4]
    project.split_object(at(project.detect("a", "cell"), (35, 40)), [(0, 40), (70, 40)])
    assert by_row(project) == [8, 4, 4]
    project.split_object(at(project.detect("a", "cell"), (165, 40)), [(130, 40), (199, 40)])
    assert by_row(project) == [8, 4, 5]


@pytest.mark.parametrize("odd", ["small", "bright"])
def test_deleting_an_odd_object_deletes_its_like_and_an_ordinary_one_only_itself(odd):
    strangers = row(35, 7 if odd == "small" else 16, 0)
    mask = strangers | row(100, 16, 0) | row(165, 15, 0)
    project = painted(mask, 50 + 160 * strangers * (odd == "bright"))
    assert by_row(project) == [4, 4, 4]
    project.reject(at(project.detect("a", "cell"), (100, 40)))
    assert by_row(project) == [4, 3, 4]
    project.reject(at(project.detect("a", "cell"), (35, 40)))
    assert by_row(project) == [0, 3, 4]
    project.add_object("a", "cell", mask=strangers & (np.arange(300) > 220))
    assert by_row(project)[0] < 4


def test_an_added_small_object_brings_back_others_of_its_size():
    project = painted(row(35, 4, 0) | row(100, 16, 0) | row(165, 2, 0))
    assert by_row(project) == [0, 4, 0]
    project.add_object("a", "cell", mask=disc((35, 40), 4, SHAPE))
    assert by_row(project) == [4, 4, 0]


def test_what_a_redrawing_trims_off_is_no_deleted_object():
    project = painted(row(35, 8, 0) | row(100, 16, 0) | row(165, 16, 0))
    whole = disc((100, 40), 16, SHAPE)
    project.redraw_object(
        at(project.detect("a", "cell"), (100, 40)), mask=whole & (np.arange(300) < 47)
    )
    assert by_row(project) == [4, 4, 4]


def test_edits_teach_in_a_volume():
    pairs = [ball((12, y, x), 5) for y in (10, 34) for x in (12, 20)]
    debris = [ball((30, y, 50), 2.5) for y in (10, 24, 38)]
    project = balls.painted(np.any([*pairs, *debris], axis=0))
    found = project.detect("v", "ball")
    assert len(found) == 7
    project.merge_objects([at(found, (8, 20, 24)), at(found, (8, 20, 40))])
    project.reject(at(found, (20, 20, 100)))
    assert len(project.detect("v", "ball")) == 2
