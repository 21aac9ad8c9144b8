"""The working scale: what it is, and pinning it."""

from __future__ import annotations

from magicgui import widgets
from qtpy import QtCore

from ....features.resolution import Resolution, working_scale
from ....project.wording import scale_in_words
from ...session import Session
from .basic import Policy, WhenSeen, tip

FACTORS = [2**n for n in range(8)]
FOLLOW = 0
ABOUT = (
    "The resolution at which images are labelled. On slides it follows the marks: coarse for those "
    "made zoomed out, fine for those made zoomed in. Choose one to pin it"
)


class ScaleChoice(widgets.ComboBox):
    """The chosen entry states the working scale. Its value is the pinned factor, or `FOLLOW`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        super().__init__(choices=self._entries, tooltip=tip(ABOUT))
        self.native.setFocusPolicy(QtCore.Qt.FocusPolicy.TabFocus)
        self.native.setSizePolicy(Policy.Ignored, Policy.Fixed)
        # Or scrolling past it would pin a scale.
        self.native.wheelEvent = lambda event: event.ignore()
        self._refresh()
        self._seen = WhenSeen(self, session, self._refresh)
        session.edited.connect(self._seen.outdate)
        self.changed.connect(self._pin)

    def _entries(self, _: object) -> list[tuple[str, float]]:
        state = self._session.state
        scale, pinned = working_scale(state), state.settings.downsample or FOLLOW
        entries: dict[float, str] = {FOLLOW: "Follow the marks"}
        entries |= {n: f"Pin at {Resolution(scale.pixel_size, n).sentence}" for n in FACTORS}
        if pinned or state.examples or state.memories:
            entries[pinned] = scale_in_words(scale, state.settings)
        return [(words, factor) for factor, words in sorted(entries.items())]

    def _refresh(self) -> None:
        with self.changed.blocked():
            self.reset_choices()
            self.value = self._session.state.settings.downsample or FOLLOW

    def _pin(self, factor: float) -> None:
        with self._session.edit() as project:
            project.configure(downsample=factor or None)
