"""All that a project holds, to compare it with what it held before it was stored."""

import zlib
from dataclasses import asdict

import numpy as np

SETTINGS = "models spread patch_size downsample pixel_size weights"
OBJECT_CLASS = "name parts oriented place segmentation method classifiers"


def fields(value, names):
    return {name: asdict(value)[name] for name in names.split()}


def checksum(array):
    return zlib.crc32(np.ascontiguousarray(array))


def placed(pixels):
    return [*pixels.origin, pixels.step, *pixels.mask.shape, checksum(pixels.mask)]


def held(project):
    """List a project in values that JSON can hold, with checksums for its arrays."""
    state, lessons = project.state, project.state.objects
    return {
        "settings": fields(project.settings, SETTINGS),
        "images": [
            [name, i.axes, i.shape, i.channel_names, i.pixel_size, i.z_spacing, state.group(name)]
            for name, i in project.images.items()
        ],
        "labels": [fields(each, "name value colour overlaps") for each in project.labels.values()],
        "examples": [
            [
                e.image,
                e.plane,
                e.value,
                e.negative,
                placed(e.pixels),
                e.outline and asdict(e.outline),
            ]
            for e in project.examples
        ],
        "regions": {name: placed(pixels) for name, pixels in state.regions.items()},
        "finished": [[*key, checksum(labels)] for key, labels in state.finished.items()],
        "brought": list(state.memories),
        "categories": {name: sorted(images) for name, images in state.categories.items()},
        "classes": [fields(each, OBJECT_CLASS) for each in lessons.classes.values()],
        "scenes": [asdict(each) for each in lessons.scenes.values()],
        "specimens": [
            [s.image, s.plane, s.kind, s.rejected, {n: placed(p) for n, p in s.areas.items()}]
            for s in lessons.specimens
        ],
        "complete": sorted([m.image, m.plane, m.kind] for m in lessons.complete),
        "shown": sorted([m.image, m.plane, m.kind] for m in lessons.shown),
    }
