"""Make docs/screenshot.png from the demo.

xvfb-run -a -s "-screen 0 1440x900x24" python scripts/screenshot.py
"""

from pathlib import Path

from PIL import Image
from qtpy.QtTest import QTest

from napari_texture_annotate.plugin.launch import open_window
from napari_texture_annotate.samples import demo_project

TARGET = Path(__file__).parents[1] / "docs" / "screenshot.png"


def main() -> None:
    session = open_window().session
    session.viewer.window.resize(1280, 760)
    session.open(demo_project())
    for _ in range(3):  # Panels fill in once they have been painted.
        QTest.qWait(300)
        session.jobs.wait()
        session.viewer.reset_view()
    picture = Image.fromarray(session.viewer.screenshot(canvas_only=False, flash=False))
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(
        TARGET, optimize=True
    )
    session.viewer.close()


if __name__ == "__main__":
    main()
