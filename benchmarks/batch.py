"""Measure the command line: `--help`, `apply`, `index`, and exporting a slide. For Linux.

python benchmarks/batch.py [help] [speed] [memory] [cores] [slide] [--side 50000] [--peer PYTHON]

`--peer` is an interpreter with napari-convpaint and timm, to time `segment` on the same files.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from files import write_slide
from skimage import data

from napari_texture_annotate import Project
from napari_texture_annotate.folders import HOME_VARIABLE

MEGAPIXELS = 1024 * 1024 / 1e6
CLICKS = {"gland": [(90, 110), (150, 210), (300, 70)], "stroma": [(275, 230), (200, 240)]}
COMMAND = """
import atexit, re
status = lambda: open("/proc/self/status").read()
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status())[1]))
from napari_texture_annotate.cli import app
app()
"""
# Convpaint with its defaults. Its VGG16 weights come from timm's copy of the same file.
PEER = """
import sys, time, numpy as np, tifffile, timm, torch, torchvision
from napari_convpaint import ConvpaintModel
from napari_convpaint.feature_extractors import nnlayers

theirs = timm.create_model("vgg16.tv_in1k", pretrained=True).state_dict()
features = {key: value for key, value in theirs.items() if key.startswith("features.")}
torch.save(torchvision.models.vgg16().state_dict() | features, "vgg16.pth")
nnlayers.guided_model_download = lambda *_: "vgg16.pth"
read = lambda path: np.moveaxis(tifffile.imread(path), -1, 0)
model, marks = ConvpaintModel(), np.zeros((1024, 1024), np.uint8)
model.set_params(channel_mode="rgb")
marks[80:100, 100:120], marks[265:285, 220:240] = 1, 2
model.train(read(sys.argv[1]), marks)
start = time.perf_counter()
for path in sys.argv[1:]:
    tifffile.imwrite("peer.tif", model.segment(read(path)), compression="zlib")
print(time.perf_counter() - start)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(*arguments: object, cores: int | None = None) -> Cost:
    """Run a command in a process of its own, with an empty cache and an empty folder `out`."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        output = subprocess.check_output(
            [sys.executable, "-c", COMMAND, *map(str, arguments)],
            cwd=scratch,
            env=os.environ | {HOME_VARIABLE: scratch},
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        return Cost(time.perf_counter() - start, int(output.split()[-1]) / 1024)


def make_images(folder: Path, count: int) -> list[Path]:
    """Write 1024 x 1024 RGB files, each unlike the others."""
    tissue = np.pad(data.immunohistochemistry(), [(0, 1024), (0, 1024), (0, 0)], "reflect")
    paths = [folder / f"{number}.tif" for number in range(count)]
    for number, path in enumerate(paths):
        if not path.exists():
            tifffile.imwrite(path, tissue[number:, 2 * number :][:1024, :1024])
    return paths


def taught(paths: list[Path], scale: int = 1) -> Project:
    project = Project()
    name = project.add_images(paths)[0].name
    for label, points in CLICKS.items():
        project.add_label(label)
        for y, x in points:
            project.add_example(name, label, point=(y * scale, x * scale))
    return project


def apply(folder: Path, count: int, cores: int | None = None) -> Cost:
    paths, model = make_images(folder, count), folder / "model"
    if not model.exists():
        taught(paths[:1]).propagate().save_model(model)
        run("apply", model, paths[0], "--out", "out")  # Compiles the kernels.
    return run("apply", model, *paths, "--out", "out", cores=cores)


def index(folder: Path, count: int, cores: int) -> Cost:
    taught(make_images(folder, count)).save(folder / "project", overwrite=True)
    return run("index", folder / "project", cores=cores)


def measure_help(folder: Path, options: argparse.Namespace) -> None:
    def median(*command: str) -> float:
        seconds = []
        for _ in range(21):
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds.append(time.perf_counter() - start)
        return float(np.median(seconds))

    ours = median(str(Path(sys.executable).with_name("texture-annotate")), "--help")
    floor = median(sys.executable, "-c", "import typer")
    print(f"--help: {1000 * ours:.0f} ms, {ours / floor:.2f}x Python and typer")


def measure_speed(folder: Path, options: argparse.Namespace) -> None:
    rate = 100 * MEGAPIXELS / apply(folder, 100).seconds
    print(f"apply, 100 files, with start-up: {rate:.2f} megapixels a second")
    if options.peer:
        command = [options.peer, "-c", PEER, *make_images(folder, 5)]
        theirs = 5 * MEGAPIXELS / float(subprocess.check_output(command, cwd=folder).split()[-1])
        print(f"Convpaint's segment, 5 files, without start-up: {theirs:.2f}; {rate / theirs:.1f}x")


def measure_memory(folder: Path, options: argparse.Namespace) -> None:
    for count in 5, 200:
        print(f"apply, {count} files: peak {apply(folder, count).megabytes:.0f} MB")


def measure_cores(folder: Path, options: argparse.Namespace) -> None:
    for command in apply, index:
        one, two = (command(folder, 200, cores).seconds for cores in (1, 2))
        print(f"{command.__name__}: {one:.1f} s on one core, {two:.1f} s on two; {one / two:.2f}x")


def measure_slide(folder: Path, options: argparse.Namespace) -> None:
    write_slide(slide := folder / "slide.tif", options.side)
    taught([slide], options.side // 512).save(folder / "slide.texproj")
    for name in "ome-tiff", "ome-zarr":
        cost = run("export", folder / "slide.texproj", "--out", "out", "--format", name)
        print(f"{options.side:,} px slide to {name}: {cost.seconds:.0f} s, {cost.megabytes:.0f} MB")


MEASURES = {
    "help": measure_help,
    "speed": measure_speed,
    "memory": measure_memory,
    "cores": measure_cores,
    "slide": measure_slide,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(MEASURES)}; all by default")
    parser.add_argument("--side", type=int, default=50_000)
    parser.add_argument("--peer")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ[HOME_VARIABLE] = folder
        for measure in options.measures or MEASURES:
            MEASURES[measure](Path(folder), options)
