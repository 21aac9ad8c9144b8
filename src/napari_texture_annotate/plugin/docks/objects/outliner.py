"""The choice of what proposes outlines."""

from __future__ import annotations

from magicgui import widgets

from ... import dialogs
from ...layers.objects.proposals import Proposals
from ..widgets.basic import tip

GESTURE = (
    "Click an object, or draw a loose loop around it. "
    "Then Shift-click adds to its outline, and Ctrl-click takes away"
)
EDGES, HUB, FOLDER = CHOICES = (
    "Outline by: the image's edges",
    "Outline by: SAM 2.1, from the model hub",
    "Outline by: SAM 2.1, from a folder…",
)


class OutlinerChoice:
    def __init__(self, proposals: Proposals) -> None:
        self._proposals = proposals
        self.widget = widgets.ComboBox(
            choices=CHOICES,
            tooltip=tip("SAM needs the deep extra. From the hub, it is a 156 MB download"),
        )
        self.widget.native.setSizeAdjustPolicy(
            self.widget.native.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.widget.native.activated.connect(self._on_choice)
        proposals.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        proposals = self._proposals
        shown = EDGES if proposals.outliner == "edges" else FOLDER if proposals.weights else HUB
        self.widget.native.setCurrentIndex(CHOICES.index(shown))

    def _on_choice(self, index: int) -> None:
        if CHOICES[index] != FOLDER:
            self._proposals.use("edges" if CHOICES[index] == EDGES else "sam")
        elif folder := dialogs.folder("SAM 2.1's weights"):
            self._proposals.use("sam", str(folder))
        self._refresh()
