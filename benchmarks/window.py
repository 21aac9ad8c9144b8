"""How long a user waits in a real napari window, with real mouse events.

    xvfb-run -a -s "-screen 0 1440x900x24" python benchmarks/window.py [SCENE ...]

Scenes, each in a process of its own and with an empty cache:

    one         a 1024 x 1024 RGB image
    slide       a 50,000 x 50,000 RGB pyramid, as a lazy multiscale layer, all of it in view
    slide-close the same, zoomed in on as many working pixels as `one` has
    many        10,000 image files
    volume      a 256 x 256 x 256 volume in memory
    lazy-volume a Zarr file of 1024 x 1024 x 1024 that repeats it, in chunks 64 planes deep
    convpaint   the first image in Convpaint's dock; --peer names the Python that has it

`stroke_ms` runs from the mouse's release to the result layer holding the new labels around the
stroke, and `whole_view_ms` to its holding them all over the view. A stall is a time in which the
event loop does not turn, and the `cpu` beside it is the most that the Qt thread itself computed in
one, which other programs on the machine do not change. `collections_ms` lists the CPU time of each
garbage collection over 10 ms, which stops every thread. `redraw_ms` is what napari itself takes for
one frame on this screen, and so the least that the longest stall can be.

A volume is then turned to the XZ view and to 3D, for `WATCHED` seconds at most. `turn_ms` is the
click itself, and `labelled` is how much of that view is computed by then. Without a graphics card,
drawing a volume takes the Qt thread far longer than anything of ours.
"""

from __future__ import annotations

import argparse
import gc
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import napari
import numpy as np
from qtpy import QtCore, QtWidgets
from skimage import data

sys.path.append(str(Path(__file__).parents[1] / "tests"))

SIDE, SLIDE_SIDE, FILES = 1024, 50_000, 10_000
STROKES, WATCHED = 15, 20
VGG16 = Path("~/.cache/torch/hub/checkpoints/vgg16-397923af.pth").expanduser()


def tissue() -> np.ndarray:
    return np.pad(data.immunohistochemistry(), [(0, SIDE - 512)] * 2 + [(0, 0)], "reflect")


def stroke_places(count: int) -> list[tuple[np.ndarray, int]]:
    """Return points as shares of the image's side, each with 1 for gland or 2 for the rest."""
    image, points = tissue().astype(int), np.random.default_rng(0).uniform(0.1, 0.9, (400, 2))
    red, _, blue = image[tuple((points * SIDE).astype(int).T)].T
    pairs = zip(points[red - blue > 50], points[red - blue < 0], strict=False)
    return [each for gland, rest in pairs for each in ((gland, 1), (rest, 2))][:count]


def run_loop(done: Callable[[], object]) -> None:
    """Run Qt's event loop, as napari does, until `done()`."""
    loop, poll = QtCore.QEventLoop(), QtCore.QTimer()
    poll.timeout.connect(lambda: done() and loop.quit())
    poll.start(2)
    loop.exec()


def pause(seconds: float) -> None:
    end = time.perf_counter() + seconds
    run_loop(lambda: time.perf_counter() > end)


class Stalls:
    """Times the gaps between the ticks of a quick timer: by the clock and by the thread's CPU."""

    def __enter__(self) -> Stalls:
        self._ticks, self._timer = [], QtCore.QTimer()
        self._timer.timeout.connect(self._tick)
        self._tick()
        self._timer.start(2)
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.stop()
        self._tick()
        self.longest_ms = (1000 * np.diff(self._ticks, axis=0).max(axis=0)).round()

    def _tick(self) -> None:
        self._ticks.append((time.perf_counter(), time.thread_time()))


def clock_and_cpu(*stalls: np.ndarray) -> dict[str, int]:
    return dict(zip(("clock", "cpu"), map(int, np.max(stalls, axis=0)), strict=True))


def long_collections() -> list[int]:
    """Return a list that gains the milliseconds of each long garbage collection from now on."""
    long, started = [], 0.0

    def time_it(phase: str, _: dict) -> None:
        nonlocal started
        if phase == "start":
            started = time.thread_time()
        elif (spent := time.thread_time() - started) > 0.01:
            long.append(round(1000 * spent))

    gc.callbacks.append(time_it)
    return long


def peak_memory_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def give_up(sentence: str) -> None:
    print(sentence, file=sys.stderr, flush=True)
    os._exit(1)  # An exception would not get out of the event loop.


def open_dock(viewer: napari.Viewer, plugin: str, name: str) -> tuple[object, float]:
    """Return the dock, and the time until it has been painted."""
    pause(1)
    start = time.perf_counter()
    _, dock = viewer.window.add_plugin_dock_widget(plugin, name)
    for _ in range(3):
        QtWidgets.QApplication.processEvents()
    return dock, round(time.perf_counter() - start, 2)


def slide() -> list:
    import dask.array as da

    def level(step: int) -> da.Array:
        # The section, repeated, each of its pixels 16 wide at full resolution.
        side, section = SLIDE_SIDE // step, tissue()

        def block(block_info: dict) -> np.ndarray:
            bounds = block_info[None]["array-location"][:2]
            ys, xs = (np.arange(*axis) * step // 16 % SIDE for axis in bounds)
            return section.take(ys, 0).take(xs, 1)

        chunks = da.core.normalize_chunks((512, 512, 3), (side, side, 3))
        return da.map_blocks(block, chunks=chunks, meta=np.empty((0, 0, 0), np.uint8), dtype="u1")

    return [level(2**n) for n in range(7)]


def balls(side: int) -> np.ndarray:
    """Return grainy balls on a smooth ground, one in the middle of every 64 voxels."""
    z, y, x = (axis % 64 - 32 for axis in np.ogrid[:side, :side, :side])
    noise = np.random.default_rng(0).integers(40, size=(side,) * 3, dtype=np.uint8)
    return np.where(z * z + y * y + x * x < 20**2, 100 + 3 * noise, 60 + noise)


def write_volume(path: Path) -> Path:
    """All chunks are links to the first, so that a gigavoxel is quickly written."""
    import zarr

    block = balls(256)[:64]
    array = zarr.create_array(path, shape=(SIDE,) * 3, chunks=block.shape, dtype=block.dtype)
    array[:64, :256, :256] = block
    for place in list(np.ndindex(array.cdata_shape))[1:]:
        chunk = path.joinpath("c", *map(str, place))
        chunk.parent.mkdir(parents=True, exist_ok=True)
        chunk.hardlink_to(path / "c/0/0/0")
    return path


def turned(workspace: object, button: object) -> dict[str, object]:
    """Click on a view, and watch its labels come."""
    labels, jobs, shown = workspace.results.labels, workspace.session.jobs, []
    labels.filled.connect(note := lambda: shown.append(time.perf_counter()))
    start, cpu = time.perf_counter(), time.thread_time()
    button.native.click()
    click = 1000 * np.array([time.perf_counter() - start, time.thread_time() - cpu])
    pause(0.1)
    with Stalls() as stalls:
        run_loop(
            lambda: all(job.quiet for job in jobs.active) or time.perf_counter() > start + WATCHED
        )
    labels.filled.disconnect(note)
    return {
        "turn_ms": clock_and_cpu(click),
        "first_labels_s": round(shown[0] - start, 2) if shown else None,
        "labelled": round(float(labels.on_screen.any(axis=(1, 2)).mean()), 2),
        "after_s": round(time.perf_counter() - start, 1),
        "stall_ms": clock_and_cpu(stalls.longest_ms),
        "memory_mb": peak_memory_mb(),
    }


def write_files(folder: Path) -> None:
    from PIL import Image

    image, random = tissue(), np.random.default_rng(0)
    Image.fromarray(image).save(folder / "0.png")
    for number, (y, x) in enumerate(random.integers(SIDE - 256, size=(FILES - 1, 2)), 1):
        Image.fromarray(image[y : y + 256, x : x + 256]).save(folder / f"{number}.jpg")


def ours(scene: str, folder: Path) -> dict[str, object]:
    viewer = napari.Viewer()
    viewer.window.resize(1400, 850)
    if scene == "many":
        write_files(folder)
    elif scene == "lazy-volume":
        folder = write_volume(folder / "balls.zarr")
    elif scene == "volume":
        viewer.add_image(balls(256))
    else:
        viewer.add_image(tissue() if scene == "one" else slide(), rgb=True)
    dock, dock_s = open_dock(viewer, "napari-texture-annotate", "Annotate")

    from plugin.scenes import Hand

    from napari_texture_annotate.plugin.workspace import workspace_for

    workspace = workspace_for(viewer)
    session, hand, updates, answers = workspace.session, Hand(workspace), [], []
    session.jobs.failed.connect(give_up)
    session.answered.connect(lambda: answers.append(time.perf_counter()))
    start, collections = time.perf_counter(), long_collections()
    if scene in ("many", "lazy-volume"):
        workspace.loader.add_paths([folder])
    run_loop(lambda: workspace.brush.layer)
    figures = {"open_dock_s": dock_s, "then_to_brush_s": round(time.perf_counter() - start, 2)}
    if "volume" in scene:
        session.slide(0, 96)
    pause(0.1)
    with Stalls() as indexing:
        run_loop(lambda: not session.jobs.active)
        pause(0.5)
    figures["collections_ms"], indexed = {"indexing": collections[:]}, len(collections)
    figures["stall_index_ms"] = clock_and_cpu(indexing.longest_ms)
    layer = workspace.results.labels.layer
    layer.events.set_data.connect(lambda: updates.append(time.perf_counter()))

    def stroke(share: np.ndarray, value: int) -> tuple[float, float, np.ndarray]:
        session.choose(value)
        extent = SIDE * 16 if "slide" in scene else session.image.width
        pixel = share * extent
        if "volume" in scene:  # The middle of the nearest ball, or the ground between four.
            pixel = pixel // 64 * 64 + (32 if value == 1 else 4) + pixel % 8
        hand.press(pixel, pixel + extent / 200)
        pause(0.1)
        updates.clear()
        answers.clear()
        with Stalls() as stalls:
            released = time.perf_counter()
            hand.release(pixel + extent / 200)
            run_loop(lambda: answers)
        pause(0.5)
        return min(updates + answers) - released, answers[0] - released, stalls.longest_ms

    def redraw_ms() -> int:
        session.jobs.cancel()
        session.jobs.wait()
        start = time.perf_counter()
        for _ in range(5):
            hand.canvas.grabFramebuffer()
        return round(200 * (time.perf_counter() - start))

    if scene == "slide-close":
        camera = viewer.scene.camera
        camera.center, camera.zoom = (SIDE * 8, SIDE * 8), min(viewer.canvas.size) / (SIDE * 16)
        pause(0.5)
    first, *others = stroke_places(STROKES + 4)
    _, wait, stall = stroke(*first)
    figures["stall_first_ms"] = clock_and_cpu(stall)
    figures["first_labels_s"] = round(wait, 2)
    waits, wholes, stalls = zip(*[stroke(*each) for each in others][-STROKES:], strict=True)
    figures["stroke_ms"] = round(1000 * np.median(waits))
    figures["whole_view_ms"] = round(1000 * np.median(wholes))
    figures["stall_stroke_ms"] = clock_and_cpu(*stalls)
    with Stalls() as behind:
        pause(5)
    figures["stall_behind_ms"] = clock_and_cpu(behind.longest_ms)
    figures["collections_ms"]["strokes"] = collections[indexed:]
    figures["redraw_ms"], figures["memory_mb"] = redraw_ms(), peak_memory_mb()
    for view in ("XZ", "3D") if "volume" in scene else ():
        figures[view] = turned(workspace, dock.images.stack.views.buttons[view])
        figures[view]["redraw_ms"] = redraw_ms()
    return figures


def convpaint() -> dict[str, float]:
    if not VGG16.exists():
        sys.exit(f"Convpaint's weights must be in {VGG16}, or their download would be timed.")
    sys.modules["triton"] = None  # Torch's GPU compiler crashes beside software OpenGL.
    viewer = napari.Viewer()
    viewer.window.resize(1400, 850)
    viewer.add_image(tissue(), rgb=True)
    dock, dock_s = open_dock(viewer, "napari-convpaint", "ConvPaint")
    pause(1)
    dock.add_layers_btn.click()
    layer, waits = dock.annotations_layer_selection_widget.value, []
    layer.brush_size = 10
    places = stroke_places(STROKES + 4)
    for number, (share, value) in enumerate(places):
        layer.paint(share * SIDE, value)
        if number >= len(places) - 4:
            start = time.perf_counter()
            dock.train_classifier_btn.click()  # It trains and segments, on the Qt thread.
            waits.append(time.perf_counter() - start)
    return {
        "open_dock_s": dock_s,
        "first_labels_s": round(waits[0], 2),
        "stroke_ms": round(1000 * np.median(waits[1:])),
        "memory_mb": peak_memory_mb(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    scenes = ["one", "slide", "slide-close", "many", "volume", "lazy-volume"]
    parser.add_argument("scenes", nargs="*", default=scenes)
    parser.add_argument("--peer", default=sys.executable, help="a Python that has Convpaint")
    parser.add_argument("--here", action="store_true", help="run one scene in this process")
    options = parser.parse_args()
    if not options.here:
        for scene in options.scenes:
            python = options.peer if scene == "convpaint" else sys.executable
            subprocess.run([python, __file__, scene, "--here"], check=True)
        return
    (scene,) = options.scenes
    # A cancelled block may still be writing to the cache.
    cache = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with cache as home, tempfile.TemporaryDirectory() as folder:
        os.environ["TEXTURE_ANNOTATE_HOME"] = home
        figures = convpaint() if scene == "convpaint" else ours(scene, Path(folder))
    print(json.dumps({"scene": scene, **figures}))


if __name__ == "__main__":
    main()
