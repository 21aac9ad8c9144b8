"""The files of the worked jobs."""

import numpy as np
import pytest
import tifffile

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.images import find_images
from napari_texture_annotate.samples import jobs


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return jobs.write(tmp_path_factory.mktemp("samples"))[0].parent


def truth(folder, job, image):
    return tifffile.imread(folder / "truth" / job / image.name)


def images_of(folder, job):
    return Project().add_images(find_images([folder / job]))


def test_sections_have_groups_and_the_treated_have_less_tumour(folder):
    shares = {"control": [], "treated": []}
    for image in images_of(folder, "tissue"):
        assert (image.rgb, image.pixel_size) == (True, (1, 1))
        _, glass, stroma, tumour = np.bincount(truth(folder, "tissue", image).ravel())
        assert glass > 0.1 * (stroma + tumour)
        shares[image.group].append(tumour / (stroma + tumour))
    np.testing.assert_allclose(np.mean([*shares.values()], axis=1), [0.54, 0.30], atol=0.005)


def test_the_truth_numbers_every_nucleus(folder):
    fields, [stack] = images_of(folder, "nuclei"), images_of(folder, "volume")
    counts = [len(np.unique(truth(folder, "nuclei", image))) - 1 for image in fields]
    assert counts == [74, 68, 81, 71, 42, 37, 48, 35]
    assert (stack.axes, stack.z_spacing, stack.pixel_size) == ("ZYX", 1, (0.5, 0.5))
    volumes = np.bincount(truth(folder, "volume", stack).ravel())[1:] * 0.25
    assert len(volumes) == 40
    assert volumes.mean() == pytest.approx(4 / 3 * np.pi * 4.5**3, rel=0.1)


def test_writing_again_is_harmless_but_no_other_file_is_replaced(folder):
    jobs.write(folder)
    (folder / "README.txt").write_text("my notes")
    with pytest.raises(InputError, match="use a new folder"):
        jobs.write(folder)
    assert (folder / "README.txt").read_text() == "my notes"
