"""Time a study's tables, plots, ranking and exports through the API, the command line and the dock.

python benchmarks/study.py [api] [command] [dock] [tables] [volume] [slide] [cluster] [--side N]

Each figure is wall time, and then the CPU time of this process and its children. `dock` needs a
display. `volume` and `slide` give the cost of an export against that of the labels alone.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import tifffile
from skimage import data

from napari_texture_annotate import Project, exchange
from napari_texture_annotate.exchange.groups import group_rows, image_rows
from napari_texture_annotate.folders import HOME_VARIABLE
from napari_texture_annotate.samples import simulated


@contextmanager
def timed(what: str) -> Iterator[None]:
    peak, ended, process = [0], threading.Event(), psutil.Process()

    def watch() -> None:
        while not ended.wait(0.05):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=watch).start()
    start, cpu = time.perf_counter(), sum(os.times()[:4])
    try:
        yield
    finally:
        ended.set()
    wall, cpu = time.perf_counter() - start, sum(os.times()[:4]) - cpu
    memory = f"{peak[0] / 1e6:6.0f} MB" if peak[0] else ""
    print(f"{what:58} {wall:6.2f} s {cpu:6.2f} s CPU {memory}", flush=True)


def nuclei(folder: Path, count: int = 12) -> Project:
    """Return fields of 512 x 512 pixels in two groups, with a class made of a painted label."""
    project = Project()
    for seed in range(count):
        pixels, truth = simulated.nuclei(seed, 90, 7, (512, 512), (0.65, 0.65))
        (group := folder / "in" / "ab"[seed % 2]).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(group / f"{seed}.tif", pixels)
        project.add_image(group / f"{seed}.tif")
        if seed == 0:
            rows = np.arange(512)[:, None] % 128 < 3
            for name, mask in ("ground", truth == 0), ("nucleus", truth > 0):
                project.add_label(name, background=name == "ground")
                project.add_example("0.tif", name, mask=mask & rows)
    project.define_object("nucleus", label="nucleus")
    project.save(folder / "study.texproj")
    return project


def api(folder: Path, _: int) -> None:
    project = nuclei(folder)
    result = project.propagate()
    with timed("API: labels and objects of 12 images"):
        exchange.area_table(result), exchange.count_table(result)
    with timed("API: group_table"):
        exchange.group_table(result)
    with timed("API: doubt_table"):
        exchange.doubt_table(result)
    for turn in "first", "second":
        with timed(f"API: plot to SVG, the {turn} time"):
            exchange.plot(result, "count").svg()
    with timed("API: export"):
        exchange.export(result, folder / "out")
    with timed("API: write_report"):
        exchange.write_report(folder / "report.html", result)


def command(folder: Path, _: int) -> None:
    nuclei(folder).propagate().save_model(folder / "model")
    for line in (
        "apply model in -o plain",
        "apply model in -o out --report",
        "check out",
        "plot out count -o a.svg",
        "check study.texproj",
    ):
        with timed(f"command: {line}"):
            words = [sys.executable, "-m", "napari_texture_annotate.cli", *line.split()]
            subprocess.run(words, cwd=folder, check=True, capture_output=True)


def dock(folder: Path, _: int) -> None:
    from qtpy import QtCore, QtTest

    from napari_texture_annotate.plugin.docks.opening import open_dock
    from napari_texture_annotate.plugin.launch import open_window

    session = open_window().session
    session.open(nuclei(folder))
    study = open_dock(session.viewer, "Study")
    study.tabs.setCurrentIndex(1)
    QtTest.QTest.qWait(500)
    session.jobs.wait()
    ticks: list[float] = []
    timer = QtCore.QTimer(interval=1, timeout=lambda: ticks.append(time.thread_time()))
    timer.start()
    tab, views = study.measure, study.measure.views.buttons
    steps: dict[str, Callable[[], object]] = {
        "counts of 12 images": views["image"].native.click,
        "their groups": views["group"].native.click,
        "an object measure": lambda: tab.measures.choose("mean_pixels"),
        "the first plot": views["plot"].native.click,
        "a histogram": lambda: tab.kinds.choose("histogram"),
        "another measure's": lambda: tab.measures.choose("mean_circularity"),
        "Rank": study.check.rank.native.click,
    }
    study.check.refresh()
    for what, step in steps.items():
        ticks[:] = [time.thread_time()]
        with timed(f"dock: {what}"):
            step()
            session.jobs.wait()
        print(f"    the Qt thread's longest turn: {1000 * max(np.diff(ticks), default=0):.0f} ms")
    session.viewer.close()


def tables(_: Path, __: int) -> None:
    for images, each in (100, 100), (1000, 100), (10_000, 10):
        keys = [{"image": str(n), "group": n % 4, "t": 0, "class": "c"} for n in range(images)]
        sizes = np.random.default_rng(0).random((each, 20)).tolist()
        rows = [{f"size {at}": size for at, size in enumerate(own)} for own in sizes]
        study = {
            "counts.csv": [key | {"count": each} for key in keys],
            "objects.csv": [key | row for key in keys for row in rows],
        }
        with timed(f"{images:,} images of {each} objects: groups"):
            group_rows(summed := image_rows(study))
        for kind in "groups", "histogram":
            with timed(f"    {kind} as PNG"):
                exchange.Plot.of(study, "size 0", kind=kind, images=summed).png()


def textures(folder: Path, shape: tuple[int, ...]) -> tuple[Path, Path]:
    """Write brick beside grass, which drift along Z in a volume, and a model of them."""
    *planes, height, width = shape
    both = np.tile(np.hstack([data.brick()[:, :64], data.grass()[:, :64]]), (64, 256))
    pixels = np.squeeze([both[z // 2 :][:height, :width] for z in range(*planes or [1])])
    metadata = {"axes": "ZYX"[-len(shape) :]} | {f"PhysicalSize{axis}": 1 for axis in "ZYX"}
    path = folder / "large.ome.tif"
    tifffile.imwrite(path, pixels, ome=True, metadata=metadata, tile=(256, 256))
    project = Project()
    project.add_image(path, "a")
    for name, x in ("brick", 32), ("grass", 96):
        project.add_label(name)
        for y in 40, 140:
            project.add_example("a", name, point=(y, x), plane=shape[0] // 2 if planes else 0)
    project.propagate().save_model(folder / "model")
    return folder / "model", path


def large(folder: Path, shape: tuple[int, ...]) -> None:
    from napari_texture_annotate import Model

    model, path = textures(folder, shape)
    with timed(f"{shape}: the labels alone, tile by tile"):
        result = Model.load(model).apply(path)
        for _ in exchange.label_raster(result, path.name).tiles():
            pass
    del result
    for what, outputs in {
        "OME-TIFF": exchange.Outputs(),
        "OME-Zarr with confidence": exchange.Outputs(("ome-zarr",), confidence=True),
    }.items():
        with timed(f"    apply, to {what} and tables"):
            assert not exchange.apply_model(model, [path], folder / what, outputs).failed


def volume(folder: Path, side: int) -> None:
    large(folder, (side or 256,) * 3)


def slide(folder: Path, side: int) -> None:
    large(folder, (side or 6144,) * 2)


def cluster(folder: Path, side: int) -> None:
    from distributed import LocalCluster

    model, path = textures(folder, (side or 6144,) * 2)
    starts: dict[str, float] = {}

    def note(activity: str, *_: int) -> None:
        starts.setdefault(activity.partition(":")[0], time.perf_counter())

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as own, timed("apply on two workers"):
        outputs, address = exchange.Outputs(("ome-zarr",)), own.scheduler_address
        before = sum(own.get_client().run(time.process_time).values())
        exchange.apply_model(model, [path], folder, outputs, scheduler=address, progress=note)
        spans = np.diff([*starts.values(), time.perf_counter()])
        print(
            *(f"{what}: {span:.1f} s" for what, span in zip(starts, spans, strict=True)), sep="\n"
        )
        workers = sum(own.get_client().run(time.process_time).values()) - before
        print(f"The workers' CPU time, with their imports: {workers:.1f} s")


def main() -> None:
    parts = {each.__name__: each for each in (api, command, dock, tables, volume, slide, cluster)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--side", type=int, default=0, help="of the volume or the slide")
    args = parser.parse_args()
    for name in args.parts or ("api", "command", "tables"):
        with tempfile.TemporaryDirectory() as folder:
            os.environ[HOME_VARIABLE] = str(Path(folder, "home"))
            parts[name](Path(folder), args.side)


if __name__ == "__main__":
    main()
