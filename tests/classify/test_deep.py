"""DINOv2 in the society. The network's own tests need the `deep` extra, but no download."""

import sys

import numpy as np
import pytest
from textures import labels_of, strip, taught

from napari_texture_annotate import InputError, Model
from napari_texture_annotate.features.models import deep
from napari_texture_annotate.features.models.base import Piece


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    """A folder with an untrained network, whose tokens still tell textures apart."""
    with deep.without_triton():  # An earlier test may have opened a window.
        timm = pytest.importorskip("timm")
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("weights")
    network = timm.create_model(deep.NETWORK, num_classes=0)
    save_file(network.state_dict(), folder / deep.WEIGHTS_FILE)
    return str(folder)


def test_a_missing_extra_or_folder_is_named(monkeypatch, tmp_path):
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        taught(models="deep", weights=str(tmp_path)).propagate()
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(InputError, match="'deep' extra"):
        taught(models="deep").propagate()


def test_tokens_land_on_their_own_pixels_across_blocks(weights):
    pixels = np.zeros((1, 64, 1024), np.float32)
    pixels[:, 16:32, 800:816] = 1
    core = (slice(0, 64), slice(0, 1024))
    piece = Piece(pixels, core, 32, (np.arange(1),) * 2, np.zeros(1), np.eye(1), weights)
    tokens = deep.tokens(piece)
    oddness = np.linalg.norm(tokens - np.median(tokens, axis=(1, 2), keepdims=True), axis=0)
    assert np.unravel_index(oddness.argmax(), oddness.shape) == (1, 50)


def test_it_votes_is_cached_and_is_saved(weights, monkeypatch, tmp_path):
    result = taught(models="deep", weights=weights).propagate()
    assert np.mean(result.labels("a") == strip()[1]) > 0.8
    assert result.why("a", (80, 80)).terms["DINOv2"]
    result.save_model(tmp_path / "model")
    assert weights.encode() not in (tmp_path / "model").read_bytes()
    model = Model.load(tmp_path / "model", weights=weights)
    np.testing.assert_array_equal(model.labels(strip(300)[0]), result.labels("b"))
    monkeypatch.delattr(deep, "load")
    np.testing.assert_array_equal(
        labels_of(taught(models="deep", weights=weights)), result.labels("a")
    )
