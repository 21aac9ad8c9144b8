"""Follow the manual's worked jobs in a real window, with the mouse, and make their pictures.

    xvfb-run -a -s "-screen 0 1440x900x24" python scripts/worked_jobs.py FOLDER [JOB...]

Controls are found by the captions that the manual gives, so a job fails here if one is renamed.
FOLDER gets the samples and all that the jobs save, ready for their command-line steps.
"""

import sys
from contextlib import chdir
from pathlib import Path

from PIL import Image
from qtpy import QtCore, QtWidgets
from qtpy.QtTest import QTest

from napari_texture_annotate.plugin.launch import open_window
from napari_texture_annotate.samples import jobs

ROOT = Path(__file__).resolve().parents[1]
PICTURES = ROOT / "docs" / "pictures"
sys.path.append(str(ROOT / "tests"))

from plugin.scenes import Hand  # noqa: E402

Application, Key, LEFT = QtWidgets.QApplication, QtCore.Qt.Key, QtCore.Qt.MouseButton.LeftButton


class Reader(Hand):
    """Does what the manual says, in a window that was opened on a folder."""

    def __init__(self, folder: str) -> None:
        workspace = open_window()
        super().__init__(workspace)
        self.session.viewer.window.resize(1280, 800)
        self.session.said.connect(lambda sentence, _: print(f"  {sentence}"))
        workspace.loader.add_paths([folder])
        self.pause()

    def pause(self) -> None:
        """Wait for the panels, which fill in once they have been painted."""
        for _ in range(2):
            QTest.qWait(200)
            self.session.jobs.wait()

    def shown(self, kind: type) -> list:
        return [w for w in self.window.findChildren(kind) if not w.visibleRegion().isEmpty()]

    def push(self, caption: str, *, file: str | None = None) -> None:
        """Press a button, and give `file` to the dialog that it opens."""
        [button] = [w for w in self.shown(QtWidgets.QAbstractButton) if w.text() == caption]
        assert button.isEnabled(), caption
        if file:
            QtCore.QTimer.singleShot(300, lambda: self._answer(file))
        QTest.mouseClick(button, LEFT)
        self.pause()

    def _answer(self, file: str) -> None:
        dialog, path = Application.activeModalWidget(), Path(file).resolve()
        dialog.findChild(QtWidgets.QLineEdit, "fileNameEdit").setText(str(path))
        assert [Path(each) for each in dialog.selectedFiles()] == [path]
        QtCore.QMetaObject.invokeMethod(dialog, "accept")

    def name(self, words: str) -> None:
        """Type into the row that is being renamed."""
        views = self.shown(QtWidgets.QAbstractItemView)
        [field] = [w for view in views for w in view.findChildren(QtWidgets.QLineEdit)]
        QTest.keyClicks(field, words)
        QTest.keyClick(field, Key.Key_Return)
        self.pause()

    def row(self, caption: str, *, twice: bool = False) -> None:
        """Click the first row of a table or a tree that starts with this caption."""
        for view in self.shown(QtWidgets.QTableWidget) + self.shown(QtWidgets.QTreeWidget):
            for item in view.findItems(caption, QtCore.Qt.MatchFlag.MatchExactly)[:1]:
                place = view.visualItemRect(item).center()
                QTest.mouseClick(view.viewport(), LEFT, pos=place)
                if twice:
                    QTest.mouseDClick(view.viewport(), LEFT, pos=place)
                return self.pause()
        raise LookupError(caption)

    def tab(self, caption: str) -> None:
        [(bar, at)] = [
            (bar, at)
            for bar in self.shown(QtWidgets.QTabBar)
            for at in range(bar.count())
            if bar.tabText(at) == caption
        ]
        QTest.mouseClick(bar, LEFT, pos=bar.tabRect(at).center())
        self.pause()

    def choose(self, caption: str) -> None:
        """Choose an entry from whichever menu has it."""
        menus = self.shown(QtWidgets.QComboBox)
        offers = [[menu.itemText(at) for at in range(menu.count())] for menu in menus]
        for menu, offer in zip(menus, offers, strict=True):
            if caption in offer:
                for _ in range(abs(steps := offer.index(caption) - menu.currentIndex())):
                    QTest.keyClick(menu, Key.Key_Down if steps > 0 else Key.Key_Up)
                return self.pause()
        raise LookupError(f"{caption} is not among {offers}")

    def photograph(self, name: str) -> None:
        self.pause()
        keep(Image.fromarray(self.session.viewer.screenshot(canvas_only=False, flash=False)), name)

    def save_figure(self, name: str) -> None:
        self.push("Save as PNG…", file=f"{name}.png")
        figure = Image.open(f"{name}.png")
        keep(figure.reduce(2), name)

    def leave(self, project: str) -> None:
        self.push("Save", file=project)
        self.session.viewer.close()


def keep(picture: Image.Image, name: str) -> None:
    small = picture.convert("RGB").quantize(192, Image.Quantize.MAXCOVERAGE, kmeans=2)
    small.save(PICTURES / f"{name}.png", optimize=True)


def tissue() -> None:
    reader = Reader("samples/tissue")
    reader.stroke((15, 430), (40, 490))
    reader.row("label 1", twice=True)
    reader.name("glass")
    reader.push("Background")
    reader.push("+ Label")
    reader.name("stroma")
    reader.stroke((190, 60), (170, 150), (230, 220))
    reader.push("+ Label")
    reader.name("tumour")
    reader.stroke((40, 150), (70, 230), (150, 300))
    reader.push("Everything")
    reader.row("stroma")
    reader.stroke((262, 165), (275, 178))
    reader.key("3")
    reader.stroke((270, 40), (340, 100))
    reader.key("1")
    reader.stroke((330, 18), (380, 24), (420, 16))
    reader.hover((-50, 250))
    reader.photograph("tissue-marks")
    reader.key("PgDown")
    reader.push("Look here next")
    reader.push("Study")
    reader.tab("Check")
    reader.push("Rank")
    reader.push("Next")
    reader.tab("Measure")
    reader.push("Groups")
    reader.photograph("tissue-groups")
    reader.push("Plot")
    reader.choose("tumour")
    reader.push("Save as SVG…", file="tumour.svg")
    reader.save_figure("tissue-figure")
    reader.tab("Export")
    Path("tissue-results").mkdir(exist_ok=True)
    reader.push("Export to a folder…", file="tissue-results")
    reader.leave("tissue.texproj")


def nuclei() -> None:
    reader = Reader("samples/nuclei")
    reader.push("Objects")
    reader.push("+ Object")
    reader.name("nucleus")
    for place in (61, 100), (105, 283), (203, 169), (231, 64), (378, 280), (352, 418):
        reader.stroke(place)
    reader.photograph("nuclei-found")
    reader.push("Delete")
    reader.stroke((431, 117))
    reader.key("Ctrl+Z")
    reader.tab("Table")
    reader.push("Images")
    reader.tab("Annotate")
    reader.push("Study")
    reader.tab("Measure")
    reader.push("Plot")
    reader.save_figure("nuclei-counts")
    reader.push("Save", file="nuclei.texproj")
    reader.choose("Mean area (µm²)")
    reader.choose("Histogram")
    reader.save_figure("nuclei-areas")
    reader.session.viewer.close()


def volume() -> None:
    reader = Reader("samples/volume")
    plane = reader.session.plane
    for place in (84, 118), (111, 108), (90, 57):
        reader.stroke((plane, *place))
    reader.row("label 1", twice=True)
    reader.name("nucleus")
    reader.push("+ Label")
    reader.name("medium")
    reader.push("Background")
    reader.stroke((plane, 20, 95), (plane, 75, 85), (plane, 90, 92))
    reader.stroke((plane, 125, 20), (plane, 130, 60))
    reader.photograph("volume-plane")
    reader.push("XZ")
    reader.push("3D")
    reader.push("Objects")
    reader.push("nucleus")
    reader.session.viewer.layers["Examples"].visible = False
    reader.photograph("volume-objects")
    reader.tab("Table")
    reader.tab("Annotate")
    reader.push("Study")
    reader.tab("Measure")
    reader.push("Plot")
    reader.push("Save", file="volume.texproj")
    reader.choose("Mean volume (µm³)")
    reader.choose("Histogram")
    reader.save_figure("volume-figure")
    reader.session.viewer.close()


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    jobs.write(Path(folder) / "samples")
    with chdir(folder):
        for job in tissue, nuclei, volume:
            if job.__name__ in names or not names:
                print(job.__name__)
                job()
