"""Make the manual's pictures of the window from the samples.

xvfb-run -a -s "-screen 0 1440x900x24" python scripts/screenshot.py
"""

from pathlib import Path

import numpy as np
from PIL import Image
from qtpy.QtTest import QTest

from napari_texture_annotate import Project
from napari_texture_annotate.plugin.docks.opening import open_dock
from napari_texture_annotate.plugin.launch import open_window
from napari_texture_annotate.samples import demo_project, simulated

DOCS = Path(__file__).parents[1] / "docs"


def volume_project() -> Project:
    """Return simulated nuclei, with a few lines of examples on one side view."""
    spacing, project = (1.0, 0.5, 0.5), Project()
    pixels, numbers = simulated.nuclei(0, 40, 4.5, (48, 160, 160), spacing)
    project.add_image(pixels, "nuclei", axes="ZYX", pixel_size=spacing)
    lines = np.zeros(pixels.shape, bool)
    lines[::6, 80] = True
    project.add_label("medium", background=True)
    project.add_label("nucleus")
    project.add_example("nuclei", "medium", mask=lines & (numbers == 0))
    project.add_example("nuclei", "nucleus", mask=lines & (numbers > 0))
    return project


def photograph(project: Project, name: str, view: str | None = None) -> None:
    session = open_window().session
    viewer = session.viewer
    viewer.window.resize(1280, 760)
    session.open(project)
    for turn in range(3):  # Panels fill in once they have been painted.
        QTest.qWait(300)
        session.jobs.wait()
        if view is None:
            viewer.reset_view()
        elif turn == 0:
            open_dock(viewer, "Annotate").images.stack.views.buttons[view].native.click()
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False))
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(
        DOCS / name, optimize=True
    )
    viewer.close()


if __name__ == "__main__":
    photograph(demo_project(), "screenshot.png")
    photograph(volume_project(), "volume.png", "3D")
