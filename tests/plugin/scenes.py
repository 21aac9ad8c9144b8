"""Images whose right labels are known, and a hand that works the mouse."""

import numpy as np
from qtpy import QtCore, QtGui, QtTest, QtWidgets

LEFT, RIGHT = (64, 30), (64, 160)
"""A point in each half of `halves`."""


def halves(seed=0, shape=(128, 192), flipped=False):
    """Dark and smooth on the left, bright and noisy on the right."""
    random = np.random.default_rng(seed)
    image = random.normal(60, 3, shape)
    right = image[..., shape[-1] // 2 :]
    right[...] = random.normal(170, 30, right.shape)
    image = image.clip(0, 255).astype(np.uint8)
    return image[..., ::-1].copy() if flipped else image


def add_image(workspace, data=None, **options):
    layer = workspace.session.viewer.add_image(halves() if data is None else data, **options)
    workspace.session.jobs.wait()
    return layer


def dab(workspace, point, value=None, *, wait=True):
    """Paint at an element of the examples layer. On a stack, (y, x) is on the plane in view."""
    here = workspace.brush.layer.world_to_data(workspace.session.viewer.dims.point)
    point = (*here[: len(here) - len(point)], *point)
    if value is not None:
        workspace.brush.layer.selected_label = value
    workspace.brush.layer.paint(point, workspace.brush.layer.selected_label)
    if wait:
        workspace.session.jobs.wait()


def teach_halves(workspace):
    dab(workspace, LEFT, 1)
    dab(workspace, RIGHT, 2)


def examples_picture(project, name, plane=0):
    """The project's examples as the examples layer should show them, pixel by pixel."""
    image = project.images[name]
    picture = np.zeros((image.height, image.width), int)
    for example in project.examples:
        if (example.image, example.plane, example.outline) == (name, plane, None):
            ys, xs = np.nonzero(example.pixels.mask)
            top, left = example.pixels.origin
            picture[ys + top, xs + left] = -example.value if example.negative else example.value
    return picture


class Hand:
    """Sends Qt's own mouse and key events to the canvas of a real window."""

    def __init__(self, workspace):
        self.session = workspace.session
        self.dock = next(iter(self.session.viewer.window.dock_widgets.values()))
        self.window = self.dock.native.window()
        widgets = self.window.findChildren(QtWidgets.QWidget)
        self.canvas = next(each for each in widgets if each.inherits("QOpenGLWidget"))

    def _send(self, kind, pixel, buttons):
        camera = self.session.viewer.scene.camera
        placement = self.session.placement.flat if len(pixel) == 2 else self.session.placement
        world = placement.to_world(pixel)[placement.displayed(self.session.viewer.dims)]
        offset = (world - camera.center[-len(world) :]) * camera.zoom
        if len(world) == 3:
            up, ahead = np.array(camera.up_direction), np.array(camera.view_direction)
            offset = -offset @ up, offset @ np.cross(ahead, up)
        y, x = offset
        place = QtCore.QPointF(self.canvas.width() / 2 + x, self.canvas.height() / 2 + y)
        moving = kind == QtCore.QEvent.Type.MouseMove
        button = QtCore.Qt.MouseButton.NoButton if moving else QtCore.Qt.MouseButton.LeftButton
        plain = QtCore.Qt.KeyboardModifier.NoModifier
        event = QtGui.QMouseEvent(
            kind, place, self.canvas.mapToGlobal(place), button, buttons, plain
        )
        QtWidgets.QApplication.sendEvent(self.canvas, event)

    def hover(self, pixel):
        QtTest.QTest.qWait(25)  # The canvas drops moves that follow each other too closely.
        self._send(QtCore.QEvent.Type.MouseMove, pixel, QtCore.Qt.MouseButton.NoButton)
        QtTest.QTest.qWait(25)

    def press(self, first, *others):
        """Put the button down on a pixel (y, x) of the image, and drag it through the others."""
        self._send(QtCore.QEvent.Type.MouseButtonPress, first, QtCore.Qt.MouseButton.LeftButton)
        for pixel in others:
            QtTest.QTest.qWait(25)
            self._send(QtCore.QEvent.Type.MouseMove, pixel, QtCore.Qt.MouseButton.LeftButton)
        QtTest.QTest.qWait(25)

    def release(self, pixel):
        self._send(QtCore.QEvent.Type.MouseButtonRelease, pixel, QtCore.Qt.MouseButton.NoButton)

    def stroke(self, *pixels):
        self.press(*pixels)
        self.release(pixels[-1])
        self.session.jobs.wait()

    def key(self, keys):
        """Type a key, such as "Ctrl+Z"."""
        combination = QtGui.QKeySequence(keys)[0]
        QtTest.QTest.keyClick(self.canvas, combination.key(), combination.keyboardModifiers())
        self.session.jobs.wait()

    def drop(self, path):
        """Drag a file or a folder onto the middle of the canvas."""
        mime, middle = QtCore.QMimeData(), self.canvas.rect().center()
        mime.setUrls([QtCore.QUrl.fromLocalFile(str(path))])
        place = self.canvas.mapTo(self.window, middle)
        how = (
            *(QtCore.Qt.DropAction.CopyAction, mime),
            *(QtCore.Qt.MouseButton.LeftButton, QtCore.Qt.KeyboardModifier.NoModifier),
        )
        for event in QtGui.QDragEnterEvent(place, *how), QtGui.QDropEvent(place.toPointF(), *how):
            QtWidgets.QApplication.sendEvent(self.window.windowHandle(), event)
        self.settle()

    def click(self, button):
        QtTest.QTest.mouseClick(button.native, QtCore.Qt.MouseButton.LeftButton)
        self.settle()

    def settle(self):
        """Wait for the panels too, which refresh once they have been painted."""
        for _ in range(2):
            QtTest.QTest.qWait(30)
            self.session.jobs.wait()
