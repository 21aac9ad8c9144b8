"""How the studies in this folder's subfolders were made. It runs only at commit 34fffa9.

Each subfolder holds the images, `study.texproj`, `study.texmodel`, what the project held
(`held.json`), and the labels and objects that the model gave (`gave.npz`).
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import tifffile
from scipy import ndimage
from skimage import data, draw
from sklearn.neighbors import KNeighborsClassifier

from napari_texture_annotate import Model, Part, Project, register_classifier
from napari_texture_annotate.project.autosave import Autosave
from napari_texture_annotate.project.state import Outline

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

import cells  # noqa: E402
import recordings  # noqa: E402
from inventory import held  # noqa: E402


def dab(project, image, label, y, x, radius=5, **options):
    disc = np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius
    project.add_example(image, label, mask=disc, origin=(y - radius, x - radius), **options)


def add_png(project, name, pixels):
    iio.imwrite(name, pixels)
    project.add_image(name)


def yard(offset=0):
    rows = slice(offset, offset + 96)
    return np.hstack([data.brick()[rows, :64], data.grass()[rows, :64]])


def taught_yard(**settings):
    project = Project(**settings)
    add_png(project, "a.png", yard())
    add_png(project, "b.png", yard(200)[:, ::-1])
    for label, x in ("brick", 24), ("grass", 100):
        project.add_label(label)
        for y in 20, 70:
            project.add_example("a.png", label, point=(y, x))
    return project


def colour():
    project, tissue = Project(), data.immunohistochemistry()[::2, ::2]
    add_png(project, "a.png", tissue[:128, :160])
    add_png(project, "b.png", tissue[128:, 96:])
    add_png(project, "grey.png", tissue[128:192, :64, 1])
    smooth = ndimage.gaussian_filter(tissue[:128, :160].astype(float), (4, 4, 0))
    brown = (smooth[..., 0] - smooth[..., 2])[8:-8:16, 8:-8:16]
    order = np.argsort(brown, axis=None)
    for label, places in ("stained", order[-4:]), ("pale", order[:4]):
        project.add_label(label)
        for y, x in zip(*np.unravel_index(places, brown.shape), strict=True):
            dab(project, "a.png", label, 8 + 16 * int(y), 8 + 16 * int(x))
    project.set_group("b.png", "treated")
    project.add_category("brown", "a.png")
    project.add_category("blue", "b.png")
    return project


def dark_field():
    """Sparse spots and thin lines in 16 bits, in two of three channels, at a corrected scale."""
    project, truths = Project(), []
    for seed, name in enumerate(["a.ome.tif", "b.ome.tif"]):
        random = np.random.default_rng(seed)
        spots, lines = np.zeros((2, 128, 128))
        for centre in random.integers(10, 118, (7, 2)):
            spots[draw.disk(centre, 4)] = 1
        for start, stop in random.integers(4, 124, (3, 2)):
            lines[draw.line(start, 0, stop, 127)] = 1
        light = ndimage.gaussian_filter(np.stack([900 * spots, 0 * spots, 900 * lines]), (0, 1, 1))
        metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "empty", "actin"]}}
        metadata |= {"PhysicalSizeX": 6.45, "PhysicalSizeY": 6.45}
        pixels = 100 + random.poisson(light + 4).astype(np.uint16)
        tifffile.imwrite(name, pixels, ome=True, metadata=metadata, compression="zlib")
        project.add_image(name, channels=["DAPI", "actin"], pixel_size=0.645)
        truths.append((spots > 0, lines > 0))
    spots, lines = truths[0]
    ground = ndimage.distance_transform_edt(~(spots | lines)) > 6
    y, x = np.ogrid[:128, :128]
    marks = {"spot": spots & (x < 64), "fibre": lines & ~spots & (x > 64)}
    for label, mask in (marks | {"ground": ground & (y % 40 < 2)}).items():
        project.add_label(label)
        project.add_example("a.ome.tif", label, mask=mask)
    return project


def stack():
    project = Project(patch_size=16)
    planes = np.stack([yard(offset)[:64] for offset in (0, 100, 200)])
    metadata = {"axes": "ZYX", "spacing": 2.0, "unit": "um"}
    tifffile.imwrite("a.tif", planes, imagej=True, resolution=(2, 2), metadata=metadata)
    project.add_image("a.tif")
    project.add_image(planes[:2, :, ::-1], name="array", axes="TYX", pixel_size=(0.5, 0.5))
    for label, value, x in ("brick", 7, 24), ("grass", 300, 100):
        project.add_label(label, value)
        for plane, y in (0, 12), (2, 44):
            project.add_example("a.tif", label, point=(y, x), plane=plane)
    project.set_region("array", np.tri(16, 32, 12, bool), step=4)
    project.finish("array", np.repeat([[300, 7]] * 64, 64, axis=1), plane=1)
    return project


def taught_cells(kinds):
    project = Project()
    for seed, name in enumerate(["a.png", "b.png"]):
        add_png(project, name, cells.picture(cells.field(seed), seed) // 8 * 8)
    for kind, options in kinds.items():
        project.define_object(kind, ["body", Part("core", pieces=False)], **options)
        for parts in cells.field(0)[:4]:
            project.add_object("a.png", kind, parts)
    return project


def parts():
    project = taught_cells({"cell": {}})
    project.reject(project.detect("b.png", "cell")[-1])
    project.define_object("untaught")
    project.define_scene("culture", ["cell"])
    project.add_scene("a.png", "culture")
    return project


def paper_objects():
    project = taught_cells({"cell": {"method": "paper"}})
    for each in cells.field(0)[4:]:
        project.add_object("a.png", "cell", each)
    project.mark_complete("a.png", "cell")
    return project


def own_classifier():
    register_classifier("neighbours", lambda: KNeighborsClassifier(1))
    levels = dict.fromkeys(["region", "area", "part", "object"], "neighbours")
    return taught_cells({"cell": {"classifiers": levels}})


def brought():
    project = Project()
    add_png(project, "a.png", np.vstack([data.gravel()[:64, :96], data.brick()[300:364, :96]]))
    project.bring_label(HERE / "covers" / "study.texmodel", "brick")
    project.add_label("gravel")
    project.add_example("a.png", "gravel", point=(20, 40))
    return project


def covers():
    return taught_yard(spread="covers")


def paper():
    return taught_yard(models="paper", spread="everything", patch_size=16, downsample=2)


def overlaps():
    """Examples that disagree, added in another order than that in which they count."""
    project = taught_yard()
    project.add_label("moss", overlaps=True)
    dab(project, "a.png", "brick", 48, 50, negative=True)
    dab(project, "a.png", "brick", 48, 56, 9)
    dab(project, "a.png", "moss", 40, 60, 9)
    outline = Outline("rectangle", ((44, 60), (44, 79), (63, 79), (63, 60)))
    project.add_example("a.png", "grass", mask=np.ones((20, 20)), origin=(44, 60), outline=outline)
    dab(project, "a.png", "grass", 60, 78, negative=True)
    project.add_example("a.png", "grass", mask=np.ones((4, 4)), origin=(86, 118), step=3)
    return project


def sound():
    project = Project()
    truth = recordings.record("a.flac", 0, rate=8000, rounds=1, subtype="PCM_S8")
    project.add_image("a.flac")
    for start, end, name in truth:
        project.add_label(name)
        project.add_example("a.flac", name, point=(0, 50 * (start + end)))
    return project


def gave(project, model):
    arrays = {}
    for name, image in project.images.items():
        result = model.apply(image)
        if project.labels:
            arrays[f"model labels {name}"] = np.asarray(result.labels(name))
            arrays[f"project labels {name}"] = np.asarray(project.propagate().labels(name))
        for kind in model.objects.detectors:
            found = result.detect(name, kind)
            arrays[f"model objects {name}"] = np.array([each.mask for each in found])
    return arrays


def autosave():
    """Work that was never saved, written in two rounds."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["TEXTURE_ANNOTATE_HOME"] = home
        project = Project()
        project.add_image(yard(), name="array")
        project.add_label("brick")
        saver = Autosave(project, interval=3600)
        for y in 20, 70:
            project.add_example("array", "brick", point=(y, 24))
            saver.flush()
        saver.close()
        [document] = Path(home).rglob("document.json")
        shutil.copytree(document.parent, HERE / "autosave")
        (HERE / "autosave" / "held.json").write_text(json.dumps(held(project)))


if __name__ == "__main__":
    studies = [colour, dark_field, stack, parts, paper_objects, own_classifier]
    for study in [*studies, covers, brought, paper, overlaps, sound]:
        folder = HERE / study.__name__.replace("_", "-")
        folder.mkdir()
        os.chdir(folder)
        project = study()
        project.save("study.texproj")
        project.propagate().save_model("study.texmodel")
        Path("held.json").write_text(json.dumps(held(project)))
        np.savez_compressed("gave.npz", **gave(project, Model.load("study.texmodel")))
    autosave()
