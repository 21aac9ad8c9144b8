"""A stroke goes to whatever the user chose last: an object, or a texture label."""

import numpy as np
from cells import disc
from plugin.scenes import LEFT, RIGHT, Hand, add_image

from napari_texture_annotate.plugin.docks.opening import open_dock


def test_strokes_follow_the_last_choice(window):
    add_image(window, np.uint8(200 * disc(LEFT, 12)))
    hand = Hand(window)
    dock = open_dock(hand.session.viewer, "Objects")
    dock.hierarchy._add_object()
    hand.settle()
    hand.stroke(LEFT)
    assert (len(hand.session.project.specimens), hand.session.project.examples) == (1, ())
    hand.click(hand.dock.label_list.add)
    hand.stroke(RIGHT)
    assert len(hand.session.project.examples) == 1
