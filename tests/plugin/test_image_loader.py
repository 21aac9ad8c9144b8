"""How layers and files become the images of the collection."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from image_writers import noise, write_slices
from napari.layers import Layer
from npe2 import PluginManager
from PIL import Image
from plugin.scenes import LEFT, add_image, dab, halves, teach_halves
from yards import save_yard

from napari_texture_annotate import Project
from napari_texture_annotate.images import open_image
from napari_texture_annotate.plugin.layers import image_loader
from napari_texture_annotate.plugin.layers.display import read_display
from napari_texture_annotate.plugin.layers.image_loader import FIRST_FILES
from napari_texture_annotate.plugin.readers import layer_data


def add_paths(workspace, *paths):
    workspace.loader.add_paths(paths)
    workspace.session.jobs.wait()


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "试样 ü"
    folder.mkdir()
    for number, shape in (2, (128, 192)), (10, (70, 50)), (1, (128, 192)):
        Image.fromarray(halves(number, shape)).save(folder / f"B - 08(x) [{number}].v2.png")
    return folder


def test_a_folder_of_mixed_sizes_is_gone_through_in_order(workspace, session, folder):
    add_paths(workspace, folder)
    teach_halves(workspace)
    layers, seen = list(session.viewer.layers), []
    for _ in range(3):
        session.turn(1)
        session.jobs.wait()
        seen.append(session.image.name)
        np.testing.assert_array_equal(layers[0].data, Image.open(session.image.path))
        assert {layer.data.shape for layer in layers} == {session.image.shape}
        labels = session.project.propagate().labels(session.image.name)
        np.testing.assert_array_equal(workspace.results.labels.layer.data, labels)
    assert seen == [f"B - 08(x) [{number}].v2.png" for number in (2, 10, 1)]
    assert list(session.viewer.layers) == layers
    assert labels[20, [5, -5]].tolist() == [1, 2]
    assert np.unique(workspace.brush.layer.data).tolist() == [0, 1, 2]


def test_bad_files_are_reported_and_the_rest_added_once(workspace, session, folder, messages):
    (folder / "broken.png").write_bytes(b"no picture")
    tifffile.imwrite(
        folder / "two.tif", np.zeros((2, 9, 9), "u2"), imagej=True, metadata={"axes": "CYX"}
    )
    add_paths(workspace, folder)
    assert all(name in messages[0] for name in ("2 images", "broken.png", "two.tif"))
    add_paths(workspace, folder)
    assert len(session.project.images) == 3


def test_the_first_files_of_a_large_folder_are_listed_before_the_rest(
    workspace, session, tmp_path, monkeypatch
):
    monkeypatch.setattr(image_loader, "BATCH", 3)
    for number in range(FIRST_FILES + 5):
        Image.fromarray(halves(number, (8, 8))).save(tmp_path / f"{number}.png")
    counts = []
    session.listed.connect(lambda: counts.append(len(session.order)))
    add_paths(workspace, tmp_path)
    assert counts == [FIRST_FILES, FIRST_FILES + 3, FIRST_FILES + 5]
    assert session.order == [f"{number}.png" for number in range(FIRST_FILES + 5)]
    assert session.image.name == "0.png"


def test_an_empty_folder_says_so(workspace, tmp_path, messages):
    add_paths(workspace, tmp_path)
    assert messages == [f"There are no images in {tmp_path}."]


def test_only_the_image_being_taught_is_visible(workspace, session):
    first, second = (add_image(workspace, halves(seed), name=str(seed)) for seed in range(2))
    assert (session.image.name, first.visible, second.visible) == ("1", False, True)
    first.visible = True
    assert (session.image.name, first.visible, second.visible) == ("0", True, False)


def test_layers_split_by_channel_are_one_image(workspace, session):
    channels = np.stack([halves(seed) for seed in range(3)])
    add_image(workspace, channels, channel_axis=0, name=["DAPI", "GFP", "Cy5"])
    (image,) = session.project.images.values()
    assert image.channel_names == ("DAPI", "GFP", "Cy5")
    np.testing.assert_array_equal(image.read(0, slice(None), slice(None)).values, channels)


def test_separate_layers_can_be_joined_as_channels(workspace, session):
    layers = [add_image(workspace, halves(seed)) for seed in range(2)]
    workspace.loader.join(layers)
    session.jobs.wait()
    assert [image.channels for image in session.project.images.values()] == [2]
    assert all(layer.visible for layer in layers)
    assert session.image.channels == 2


def test_joining_never_drops_examples(workspace, session, messages):
    layers = [add_image(workspace, halves(seed), name=str(seed)) for seed in range(2)]
    dab(workspace, LEFT)
    workspace.loader.join(layers)
    session.jobs.wait()
    assert "'1' has examples" in messages[0]
    assert (len(session.project.images), len(session.project.examples)) == (2, 1)


def test_a_layer_with_other_channels_is_refused(workspace, session, messages):
    add_image(workspace, name="grey")
    add_image(workspace, np.full((50, 50, 3), (9, 0, 0), np.uint8), name="colour", rgb=True)
    assert "3 channel(s), but the images of the project have 1" in messages[0]
    assert list(session.project.images) == ["grey"]


def test_of_mixed_layers_that_are_open_already_the_topmost_kind_is_taken(workspace, session):
    session.viewer.add_image(halves(), name="grey")
    add_image(workspace, np.full((50, 50, 3), (9, 0, 0), np.uint8), name="colour", rgb=True)
    assert list(session.project.images) == ["colour"]


def test_scale_and_units_are_the_pixel_size(workspace, session):
    layer = add_image(workspace, scale=(500, 250), units=("nm", "nm"))
    assert session.image.pixel_size == (0.5, 0.25)
    layer.scale = (1000, 1000)
    session.jobs.wait()
    assert session.image.pixel_size == (1, 1)


def test_a_file_s_pixel_size_places_its_layers(workspace, session, tmp_path):
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 3}
    pixels = halves(shape=(4, 2, 40, 50))
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, resolution=(2, 4), metadata=metadata)
    add_paths(workspace, tmp_path)
    *channels, result, _ = session.viewer.layers
    np.testing.assert_array_equal(np.stack([layer.data for layer in channels], 1), pixels)
    assert (result.data.shape, result.scale.tolist()) == ((4, 40, 50), [3, 0.25, 0.5])


def test_a_layer_read_by_napari_is_linked_to_its_file_with_its_true_axes(session, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, halves(shape=(4, 2, 40, 50)), imagej=True, metadata={"axes": "ZCYX"})
    PluginManager.instance().discover()
    session.viewer.open(path, plugin="napari")
    session.jobs.wait()
    assert (session.image.path, session.image.shape, session.image.channels) == (
        path,
        (4, 40, 50),
        2,
    )


def test_new_pixels_in_a_layer_are_followed(workspace, session):
    layer = add_image(workspace)
    dab(workspace, LEFT)
    layer.data = halves(flipped=True)
    session.jobs.wait()
    np.testing.assert_array_equal(session.image.overview(side=192).values[0], layer.data)
    assert len(session.project.examples) == 1


def test_deleting_an_image_s_layer_drops_it_only_if_nothing_is_marked(workspace, session):
    marked = add_image(workspace, name="marked")
    dab(workspace, LEFT)
    plain = add_image(workspace, halves(1), name="plain")
    for layer in plain, marked:
        session.viewer.layers.remove(layer)
        session.jobs.wait()
    assert list(session.project.images) == ["marked"]
    session.show("marked")
    session.jobs.wait()
    np.testing.assert_array_equal(session.viewer.layers[0].data, halves())
    assert workspace.brush.layer.data[LEFT] == 1


def test_after_all_layers_are_deleted_another_kind_of_image_can_be_opened(workspace, session):
    add_image(workspace, name="grey")
    session.viewer.layers.clear()
    session.jobs.wait()
    add_image(workspace, np.full((50, 50, 3), (9, 0, 0), np.uint8), name="colour", rgb=True)
    assert list(session.project.images) == ["colour"]


def test_an_opened_project_takes_the_place_of_the_old_one(workspace, session):
    old = add_image(workspace, name="a")
    dab(workspace, (10, 170))
    project = Project()
    project.add_image(halves(1, (90, 90)), "a")
    project.add_label("dark", 5)
    project.add_example("a", "dark", point=(40, 10))
    session.open(project)
    session.jobs.wait()
    assert (old.visible, session.value) == (False, 5)
    assert np.unique(workspace.brush.layer.data).tolist() == [0, 5]
    assert workspace.results.labels.layer.data[80, 10] == 5


def test_the_list_can_be_narrowed_and_ordered(workspace, session):
    for name in "abc":
        add_image(workspace, name=name)
    session.narrow(["c", "gone", "a"])
    session.turn(1)
    assert (session.order, session.image.name) == (["c", "a"], "a")
    session.narrow(None)
    assert session.order == list("abc")


@pytest.mark.parametrize("colours", [(), (3,)])
def test_a_giant_without_a_pyramid_is_given_one(colours):
    giant = da.full((40_000, 40_000, *colours), 7, np.uint8, chunks=(1000, 1000, *colours))
    ((levels, attributes),) = read_display(open_image(giant))
    assert attributes["multiscale"]
    assert max(levels[-1].shape) <= 1024
    for level in levels:
        np.testing.assert_array_equal(level[5:9, 5:8], np.full((4, 3, *colours), 7))


def test_each_position_of_a_file_becomes_an_image(workspace, messages, tmp_path):
    with tifffile.TiffWriter(tmp_path / "wells.ome.tif") as file:
        for seed in range(3):
            file.write(halves(seed))
    workspace.loader.add_paths([tmp_path])
    workspace.session.jobs.wait()
    assert (len(workspace.session.order), messages) == (3, [])


@pytest.mark.parametrize(
    ("answer", "planes"), [("Read as one volume", [4]), ("Keep separate images", [1] * 4)]
)
def test_numbered_slices_are_offered_as_one_volume(workspace, tmp_path, answer, planes):
    add_paths(workspace, write_slices(tmp_path / "stack", noise(4, 40, 50)))
    workspace.loader.question.answers[answer].click()
    workspace.session.jobs.wait()
    assert [image.planes for image in workspace.session.state.images.values()] == planes
    assert workspace.session.image.planes == planes[0]


def test_a_dropped_file_gets_the_projects_corrected_pixel_size(workspace, tmp_path):
    for name in "ab":
        metadata = {"PhysicalSizeX": 6.45, "PhysicalSizeY": 6.45}
        tifffile.imwrite(tmp_path / f"{name}.ome.tif", halves(), metadata=metadata)
    with workspace.session.edit() as project:
        project.add_image(tmp_path / "a.ome.tif", pixel_size=0.645)
    [(data, about, _)] = layer_data(str(tmp_path / "b.ome.tif"))
    workspace.session.viewer.add_image(data, **about)
    workspace.session.jobs.wait()
    assert workspace.session.image.name == "b.ome.tif"
    assert workspace.session.image.pixel_size == (0.645, 0.645)


def test_a_file_s_layer_takes_the_pixel_size_that_the_project_corrects(session, tmp_path):
    first, second = (save_yard(tmp_path / f"{seed}.tif", seed) for seed in range(2))
    with session.edit() as project:
        project.add_image(first, pixel_size=0.05)
    [data] = layer_data(str(second))
    layer = session.viewer.add_layer(Layer.create(*data))
    assert tuple(layer.scale) == (0.5, 0.5)
    session.jobs.wait()
    assert tuple(layer.scale) == session.state.images["1.tif"].pixel_size == (0.05, 0.05)
