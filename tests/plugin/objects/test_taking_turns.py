"""A stroke goes to whatever the user chose last: an object's part, or a texture label."""

from plugin.scenes import LEFT, RIGHT, Hand, add_image

from napari_texture_annotate.plugin.docks.opening import open_dock


def test_strokes_follow_the_last_choice(window):
    add_image(window)
    hand = Hand(window)
    dock = open_dock(hand.session.viewer, "Objects")
    dock.hierarchy._add_object()
    hand.settle()
    hand.stroke(LEFT)
    assert dock.object_tools.draft.layer.data[LEFT] == 1
    assert not hand.session.project.examples
    hand.click(hand.dock.label_list.add)
    hand.stroke(RIGHT)
    assert len(hand.session.project.examples) == 1
