"""Objects of a volume in the dock: face on, from the side and in 3D."""

import numpy as np
import pytest
from balls import BALLS, VOXEL, ball, numbered, overlaps, painted, stained
from plugin.scenes import Hand

from napari_texture_annotate import Project
from napari_texture_annotate.plugin.docks.objects.dock import ObjectsDock
from napari_texture_annotate.plugin.docks.opening import open_dock
from napari_texture_annotate.plugin.layers import crop
from napari_texture_annotate.plugin.layers.objects.draft import Draft
from napari_texture_annotate.plugin.layers.objects.selection import ObjectSelection

MIDDLES = [tuple(np.divide(centre, VOXEL).round().astype(int)) for centre, _ in BALLS]
XZ = 1, 0, 2


def count(dock):
    return int(dock.summary.value.split()[1])


@pytest.mark.parametrize("whole", [True, False])
def test_an_object_keeps_its_number_and_its_row_in_every_view(session, monkeypatch, whole):
    if not whole:
        monkeypatch.setattr(crop, "VOLUME", 1000)
    session.open(painted(numbered() > 0))
    dock = ObjectsDock(session.viewer)
    found, dims = dock.object_tools.found, session.viewer.dims

    def value_at(voxel):
        world = session.placement.to_world(voxel)
        dims.point = world
        session.jobs.wait()
        return found.objects.layer.get_value(world, world=True), found.number_at(world)

    session.jobs.wait()
    z, y, x = MIDDLES[4]
    number, _ = value_at((z, y, x))
    found.pick_at(dims.point)
    assert value_at((z + 2, y, x)) == (number, number)
    dims.order = XZ
    assert value_at((z - 2, y + 3, x)) == (number, number)
    assert found.picked.voxels.area == ball(*BALLS[4]).sum()
    assert dock.summary.value == "ball: 7 in this volume, 0 of them taught."
    features = found.objects.layer.features.set_index("index")
    assert features.loc[number, "volume_um3"] == pytest.approx(4 / 3 * np.pi * 7**3, rel=0.05)
    dims.ndisplay = 3
    session.jobs.wait()
    assert np.array_equal(found.objects.layer.data == number, ball(*BALLS[4]))
    dims.ndisplay, dims.order = 2, (0, 1, 2)
    value_at((z, y, x))
    dock.limits.planar.native.click()
    session.jobs.wait()
    assert dock.summary.value.startswith("ball: 1 here")


def test_a_volume_is_corrected_with_the_mouse_from_the_side_and_in_3d(window):
    session = window.session
    session.open(painted(numbered() > 0))
    session.jobs.wait()
    hand, dock = Hand(window), open_dock(session.viewer, "Objects")
    dims = session.viewer.dims
    hand.click(dock.tools.buttons["merge"])
    dims.order = XZ
    session.slide(1, MIDDLES[2][1])
    hand.settle()
    hand.stroke(MIDDLES[2], MIDDLES[3])
    assert count(dock) == 6
    hand.click(dock.tools.buttons["split"])
    z, y, x = np.mean(MIDDLES[2:4], axis=0)
    hand.stroke((z, y, x - 8), (z, y, x + 8))
    assert overlaps(session.project.detect("v", "ball"), numbered()).min() > 0.8
    dims.order, dims.ndisplay = (0, 1, 2), 3
    hand.click(dock.tools.buttons["delete"])
    hand.stroke(MIDDLES[5])
    assert count(dock) == 6
    assert not dock.object_tools.found.objects.layer.data[MIDDLES[5]]
    hand.click(dock.finish)
    assert dock.summary.value == "ball: 6 in this volume, 6 of them taught."


@pytest.mark.parametrize(("axes", "parts"), [("ZYX", []), ("ZTYX", []), ("ZYX", ["rim", "core"])])
def test_a_draft_holds_whole_objects_and_outlines_on_other_planes(session, axes, parts):
    project, volume = Project(), stained(numbered() > 0)
    data = np.stack([volume] * 2, axis=1) if "T" in axes else volume
    project.add_image(data, "v", axes=axes, pixel_size=VOXEL)
    project.define_object("ball", parts)
    session.open(project)
    session.jobs.wait()
    draft = Draft(session, ObjectSelection(session))
    draft.take("paint")
    marks = np.int8(ball(*BALLS[4]))
    marks[6] = ball(*BALLS[0])[6]
    if parts:
        marks[ball(BALLS[4][0], 3) | (ball(BALLS[0][0], 3) & (marks > 0))] = 2
    for z in np.flatnonzero(marks.any(axis=(1, 2))):
        session.slide(0, z)
        for number in np.unique(marks[z])[1:]:
            draft.layer.selected_label = number
            draft.toggle(marks[z] == number)
    draft.add()
    outline, whole = sorted(project.specimens, key=lambda each: each.extent.area)
    assert (outline.solid, outline.pixels.area) == (None, ball(*BALLS[0])[6].sum())
    assert np.array_equal(
        whole.voxels.within(tuple(map(slice, (0, 0, 0), marks.shape))), ball(*BALLS[4])
    )
    assert not draft.layer.data.any()
