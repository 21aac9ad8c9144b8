import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.exchange.reading import (
    import_examples,
    import_label_array,
    label_files,
)

OTHER = "试样 [1].tif"


def labels(values=(0, 2, 3), shape=(64, 96), dtype=np.uint8):
    return np.random.default_rng(0).choice(values, shape).astype(dtype)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_the_indices_of_a_palette_are_the_values(project, painted, tmp_path, suffix):
    picture = Pillow.fromarray(labels())
    picture.putpalette(bytes(range(100, 112)))
    picture.save(path := tmp_path / f"a_mask{suffix}")
    imported = import_examples(project, path)
    assert (imported.images, imported.labels) == (("a.png",), ("2", "3"))
    np.testing.assert_array_equal(painted(project, "a.png"), labels())
    project.undo()
    assert (project.labels, project.examples) == ({}, ())


def test_values_go_to_the_labels_that_have_them(project, painted):
    project.add_label("sky", 300)
    array = labels((0, 7, 9, 300), dtype=np.float32)
    import_label_array(project, OTHER, array, names={7: "Gefäß"})
    assert {n: label.value for n, label in project.labels.items()} == {
        "sky": 300,
        "Gefäß": 7,
        "9": 9,
    }
    np.testing.assert_array_equal(painted(project, OTHER), array)


def test_colours_become_labels(project, painted, tmp_path):
    project.add_label("sky", 5, colour="#0000ff")
    colours = np.array([(0, 0, 0), (128, 0, 0), (0, 0, 255)], np.uint8)
    Pillow.fromarray(colours[labels((0, 1, 2))]).save(tmp_path / "a.png")
    assert set(import_examples(project, tmp_path / "a.png").labels) == {"sky", "#800000"}
    np.testing.assert_array_equal(painted(project, "a.png"), labels((0, 1, 5)))


def test_a_folder_is_matched_by_name(project, painted, tmp_path):
    tifffile.imwrite(tmp_path / "A.TIF", labels())
    tifffile.imwrite(tmp_path / "试样 [1]-labels.tif", labels((0, 4)))
    tifffile.imwrite(tmp_path / "b.tif", labels())
    assert "1 named after no image (b.tif)" in import_examples(project, tmp_path).summary
    np.testing.assert_array_equal(painted(project, "a.png"), labels())
    np.testing.assert_array_equal(painted(project, OTHER), labels((0, 4)))
    tifffile.imwrite(tmp_path / "a_seg.tif", labels())
    with pytest.raises(InputError, match=r"Both .* match image 'a\.png'"):
        import_examples(project, tmp_path)


def test_folders_tell_images_of_one_name_apart_and_images_are_no_labels(painted, tmp_path):
    project = Project()
    for value, group in enumerate(["control", "treated"], 1):
        (tmp_path / group).mkdir()
        tifffile.imwrite(tmp_path / group / "01.tif", labels(range(99)))
        tifffile.imwrite(tmp_path / group / "01_labels.tif", labels((0, value)))
    images = project.add_images(sorted(tmp_path.glob("*/01.tif")))
    import_examples(project, tmp_path)
    assert [painted(project, image.name).max() for image in images] == [1, 2]


def test_three_planes_tagged_as_rgb_fit_a_stack(painted, tmp_path):
    project, array = Project(), labels(shape=(3, 64, 64))
    project.add_image(array, name="s")
    tifffile.imwrite(tmp_path / "any.tif", array, photometric="rgb", planarconfig="separate")
    import_examples(project, tmp_path / "any.tif")
    np.testing.assert_array_equal(painted(project, "s"), array)


def test_planes_are_found_by_their_axes_or_their_file_names(stack, painted, tmp_path):
    array = labels(shape=(2, 3, 32, 40))
    path = tmp_path / "s.ome.tif"
    tifffile.imwrite(
        path, array.swapaxes(0, 1), metadata={"axes": "ZTYX"}, photometric="minisblack"
    )
    import_examples(stack, path)
    np.testing.assert_array_equal(painted(stack, "s"), array)
    stack.undo()
    Pillow.fromarray(array[1, 2]).save(tmp_path / "s.labels.t1.z2.png")
    import_examples(stack, tmp_path / "s.labels.t1.z2.png")
    assert {example.plane for example in stack.examples} == {5}
    with pytest.raises(InputError, match="does not say which"):
        import_label_array(stack, "s", array[0, 0])


def test_large_labels_are_read_in_tiles_and_then_coarsely(project, painted, monkeypatch):
    array = labels(shape=(16, 24)).repeat(4, 0).repeat(4, 1)
    monkeypatch.setattr(label_files, "_TILE", 20)
    monkeypatch.setattr(label_files, "_EXACT_PIXELS", 500)
    for source in array, [array, array[::4, ::4]]:
        project.clear_examples()
        import_label_array(project, "a.png", source)
        assert {example.pixels.step for example in project.examples} == {4}
        np.testing.assert_array_equal(painted(project, "a.png"), array)


def test_thin_marks_in_large_labels_are_kept_exactly(project, painted, monkeypatch):
    array = np.zeros((64, 96), np.uint8)
    array[8:40, 8:48], array[50, 3:90], array[21, 22] = 1, 2, 3
    monkeypatch.setattr(label_files, "_EXACT_PIXELS", 500)
    import_label_array(project, "a.png", array)
    found = painted(project, "a.png")
    np.testing.assert_array_equal(found * (found > 1), array * (array > 1))
    assert np.mean(found[array == 1] == 1) > 0.98


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("a.tif", labels(shape=(96, 64)), r"a\.tif has shape \(96, 64\).*\(64, 96\)"),
        ("a.tif", labels(range(300), dtype=np.uint16), "over 255 different values"),
        ("a.tif", labels((0, 0.5), dtype=np.float32), "value 0.5"),
        ("a.tif", labels((0, -1), dtype=np.int32), "value -1"),
        ("a.tif", labels((0,)), "no examples"),
        ("a.jpg", labels(), "JPEG blurs"),
        ("c.tif", labels(), "say which"),
    ],
)
def test_bad_label_images_change_nothing(project, tmp_path, name, array, cause):
    Pillow.fromarray(array).save(tmp_path / name)
    state = project.state
    with pytest.raises(InputError, match=cause):
        import_examples(project, tmp_path / name)
    assert project.state is state
