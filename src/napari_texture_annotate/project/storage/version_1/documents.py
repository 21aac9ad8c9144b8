"""Rewriting a document of format version 1 as one of version 2, which is then checked as such.

Version 1 was a dump of the release's dataclasses. Fields that are not named here pass through, so
that an unknown one is still refused.
"""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from ..archive import Arrays
from ..encoding import Encoder
from ..records import FieldError, require, stored_fields
from ..schema.images import layout_checksum

_HEADER = {
    "alpha_guessed": False,
    "companions": 0,
    "z_aspect": None,
    "time_step": None,
    "translation": None,
    "group": None,
    "orientation": 1,
    "no_data": None,
    "data_bar": 0,
    "converted_to": None,
    "gain": 1.0,
    "greyed": False,
}
_DETECTOR_CONSTANTS = {
    "features_revision": 1,
    "region_side": 6,
    "tile_core": 768,
    "strong": 0.6,
    "weak": 0.4,
    "edge_reach": 10,
    "neighbours": 3,
}
_TYPES = {
    "network": "committee",
    "targets": "custom",
    "soft": "neighbours",
    "accepts": "tree",
    "verdict": "joint",
}
"""Version 1 told the classes of a union apart by their fields."""
_PLANAR = {"planar": True}
"""Version 1 searched each plane of a stack alone, and its counts stay as they were."""


def migrated(value: dict, kind: str, arrays: Arrays) -> dict:
    """Return the value of a project, a model or an autosave in version 2."""
    migrations = {"project": _project, "model": _model, "autosave": _autosave}
    try:
        return migrations[kind](_unwrapped(value, arrays), arrays)
    except KeyError as error:
        raise FieldError("is missing", error.args) from None


def _unwrapped(data: Any, arrays: Arrays) -> Any:
    """Make plain mappings of lists of items, and state each array's shape and type."""
    if isinstance(data, list):
        return [_unwrapped(item, arrays) for item in data]
    if not isinstance(data, dict):
        return data
    if "$items" in data:
        return {_key(key): _unwrapped(item, arrays) for key, item in data["$items"]}
    if "$array" in data:
        shape, dtype = arrays.layout(data["$array"])
        return data | {"shape": shape, "dtype": dtype.str}
    return {key: _unwrapped(item, arrays) for key, item in data.items()}


def _key(key: Any) -> Any:
    return tuple(key) if isinstance(key, list) else key


def _autosave(snapshot: dict, arrays: Arrays) -> dict:
    return snapshot | {"project": _project(snapshot["project"], arrays)}


def _project(stored: dict, arrays: Arrays) -> dict:
    state = stored.pop("state")
    objects = state["objects"]
    require(state.pop("images") == {}, "must be empty", "state", "images")
    require(not any(objects.pop("learned").values()), "must be empty", "objects", "learned")
    for name in "classes", "scenes":
        objects[name] = _listed(objects[name])
    objects["classes"] = [each | _PLANAR for each in objects["classes"]]
    memories = state.pop("memories").items()
    return (
        stored
        | state
        | {
            "images": [_image(image) for image in stored["images"]],
            "labels": _listed(state["labels"]),
            # A negative beat its own label, and the lower value the higher. Now the later wins.
            "examples": sorted(
                state["examples"], key=lambda each: (each["negative"], -each["value"])
            ),
            "finished": [
                {"image": image, "plane": plane, "labels": labels}
                for (image, plane), labels in state["finished"].items()
            ],
            "brought": [
                {"value": value, "memory": _learned("memory", memory, arrays)}
                for value, memory in memories
            ],
            "brought_input": None,
        }
    )


def _image(image: dict) -> dict:
    return image | {
        "header": _HEADER | image["header"],
        "layout": layout_checksum(image["header"]),
        "override": image["override"] and _HEADER | image["override"],
        "parts": [_image(part) for part in image["parts"]],
    }


def _model(model: dict, arrays: Arrays) -> dict:
    model["labels"] = _listed(model.pop("label_table"))
    model["input"] = _description(model)
    model["resolution"]["volumetric"] = False
    labeller = model.pop("labeller")
    model["classifier"] = labeller and _learned("classifier", labeller, arrays)
    memories = model["memories"].items()
    model["memories"] = {name: _learned("memory", each, arrays) for name, each in memories}
    objects = model["objects"]
    objects["detectors"] = {name: _detector(each) for name, each in objects["detectors"].items()}
    for scene in objects["scenes"].values():
        _structure(scene["structure"])
    return model


def _description(model: dict) -> dict:
    """Say what is certain of a model's images. Their channels' names and axes were not kept."""
    labeller, values = model["labeller"], None
    # Only three channels of bytes were ever scaled by a span that is no power of two.
    if labeller and labeller["society"]["recipe"]["scaling"]["span"] == [255] * 3:
        values = {"dtype": "uint8", "low": 0, "dimmest": 128, "high": 255, "bits": 8, "step": 1}
    overrides = dict.fromkeys(["axes", "pixel_sizes", "z_spacings", "channels"], ())
    return {
        **{name: model.pop(name) for name in ("channels", "rgb", "sound")},
        "channel_names": [],
        "dyes": False,
        "plane_axes": "",
        "pixel_size": model["resolution"]["pixel_size"],
        "z_spacing": None,
        "values": values,
        "overrides": overrides | {"tags_wrong": False},
    }


def _learned(kind: str, old: dict, arrays: Arrays) -> dict:
    """Work a "memory" or a "classifier" out anew, which takes its arrays' values."""
    from ..schema import classifier  # noqa: F401  (it declares the records, and loads numba)
    from . import learned

    encoded = Encoder(stored_fields).encode(getattr(learned, kind)(_loaded(old, arrays)))
    arrays.add(encoded.arrays)
    return json.loads(encoded.text)


def _loaded(data: Any, arrays: Arrays) -> Any:
    if isinstance(data, list):
        return tuple(_loaded(item, arrays) for item in data)
    if not isinstance(data, dict):
        return data
    if "$array" in data:
        return arrays(data["$array"], data["shape"], np.dtype(data["dtype"]))
    return {key: _loaded(item, arrays) for key, item in data.items()}


def _detector(detector: dict) -> dict:
    detector["definition"] |= _PLANAR
    detector["region_settings"] = detector.pop("optics")
    search = _typed(detector["search"], "paper")
    if search["type"] == "joint":
        regions = _typed(search["regions"])
        committee = [regions["vote"], regions["network"]] if "network" in regions else []
        standardised, fuzzy = [*committee, search["verdict"], *search["edges"]], []
    else:
        standardised, fuzzy = [], [search["parts"], search["areas"]]
    for each in filter(None, [*standardised, detector["setting"]]):
        each["standardiser"] = each.pop("scaling")
    for classifiers in *fuzzy, detector["areas"]:
        for each in classifiers.values():
            _typed(each)
    for structure in *detector["parts"].values(), detector["whole"]:
        _structure(structure)
    return detector | {"constants": _DETECTOR_CONSTANTS}


def _structure(structure: dict) -> None:
    if structure["classifier"]:
        _typed(structure["classifier"])


def _typed(record: dict, otherwise: str | None = None) -> dict:
    record["type"] = next((name for field, name in _TYPES.items() if field in record), otherwise)
    return record


def _listed(mapping: dict) -> list:
    """Version 1 kept what has a name under that name."""
    for name, each in mapping.items():
        require(each["name"] == name, "holds another name", name)
    return list(mapping.values())
