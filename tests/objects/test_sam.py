"""Outlines from SAM 2.1. These need the `deep` extra, and its weights from the model hub."""

import sys
from pathlib import Path

import numpy as np
import pytest
from cells import disc, iou

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.features.models import deep
from napari_texture_annotate.objects.proposing import sam

SHAPE = 1200, 1500
LEFT, RIGHT = (700, 1000), (700, 1040)


@pytest.fixture(scope="module")
def weights():
    with deep.without_triton():  # An earlier test may have opened a window.
        pytest.importorskip("torch")
        hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.snapshot_download(sam.NETWORK, allow_patterns=list(sam.FILES))
    except OSError as error:
        pytest.skip(f"The model hub cannot be reached: {error}")


@pytest.fixture(scope="module")
def project():
    """Two cells that touch, on a plane so large that only a window of it is encoded."""
    picture = 900 * disc(LEFT, 22, SHAPE) + 500 * (disc(RIGHT, 22, SHAPE) > disc(LEFT, 22, SHAPE))
    project = Project()
    project.add_image(np.uint16(picture + np.random.default_rng(0).poisson(400, SHAPE)), name="a")
    return project


def test_clicks_and_a_loop_outline_cells_after_one_encoding(project, weights, monkeypatch):
    def outline(*inside, **more):
        return project.propose_outline("a", *inside, outliner="sam", weights=weights, **more).mask

    left, right = disc(LEFT, 22, SHAPE), disc(RIGHT, 22, SHAPE)
    assert iou(outline(LEFT, outside=RIGHT), left) > 0.85
    monkeypatch.delattr(sam, "_encode")
    assert iou(outline([LEFT, RIGHT]), left | right) > 0.85
    assert iou(outline(loop=[(675, 1040), (700, 1066), (725, 1040), (700, 1018)]), right) > 0.8


def test_weights_that_are_damaged_or_of_another_network_are_refused(project, weights, tmp_path):
    import torch
    from safetensors.torch import save_file

    (tmp_path / "config.json").write_bytes((Path(weights) / "config.json").read_bytes())
    (tmp_path / "model.safetensors").write_bytes(b"not weights")
    with pytest.raises(InputError, match="could not be loaded"):
        project.propose_outline("a", LEFT, outliner="sam", weights=tmp_path)
    save_file({"other": torch.zeros(1)}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="not those of SAM"):
        project.propose_outline("a", LEFT, outliner="sam", weights=tmp_path)


def test_a_missing_extra_is_named_and_a_pickle_is_never_read(project, monkeypatch, tmp_path):
    for name in "config.json", "pytorch_model.bin":
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        project.propose_outline("a", LEFT, outliner="sam", weights=tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="'deep' extra"):
        project.propose_outline("a", LEFT, outliner="sam")


@pytest.mark.parametrize("point", [(0, 0), (127, 129), (640, 900), (1199, 1499)])
def test_a_click_has_room_in_its_window(project, point):
    frame = sam._Frame.around(project.images["a"], 0, np.array(point), 1)
    for at, axis, length in zip(point, frame.window, SHAPE, strict=True):
        assert 0 <= axis.start <= max(at - 128, 0)
        assert min(at + 128, length) <= axis.stop <= length
