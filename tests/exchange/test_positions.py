"""Files that hold several images."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from typer.testing import CliRunner
from yards import yard

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.cli import app
from napari_texture_annotate.exchange import import_examples
from napari_texture_annotate.images import open_image, open_images
from napari_texture_annotate.images.formats import tiff_file

FIELDS = [yard(), yard()[:, ::-1], yard()[:96]]
SIZES = [0.5, 0.5, 0.25]
NAMES = [f"well position {number}.ome.tif" for number in range(3)]


def pixels(image):
    return image.read(0, slice(None), slice(None)).values[0]


@pytest.fixture
def well(tmp_path):
    (tmp_path / "in").mkdir()
    with tifffile.TiffWriter(path := tmp_path / "in" / "well.ome.tif") as tiff:
        tiff.write(yard()[:40, :40], metadata={"Name": "label image"})
        for field, size in zip(FIELDS, SIZES, strict=True):
            tiff.write(field, metadata={"PhysicalSizeX": size, "PhysicalSizeY": size})
    return path


def test_each_position_is_an_image_with_its_own_pixels_and_size(well):
    images = open_images(well)
    assert [image.name for image in images] == NAMES
    assert [image.pixel_size[0] for image in images] == SIZES
    assert len({i.fingerprint for i in images}) == len({i.version for i in images}) == 3
    for image, field in zip(images, FIELDS, strict=True):
        np.testing.assert_array_equal(pixels(image), field)


def test_many_positions_are_parsed_once_and_read_from_any_thread(tmp_path, monkeypatch):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as tiff:
        for value in range(60):
            tiff.write(np.full((5, 8, 8), value, np.uint8), compression="zlib")
    monkeypatch.setattr(tiff_file, "TiffFile", parsing := Mock(wraps=tifffile.TiffFile))
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda image: image.overview(image.planes - 1), open_images(path))
    assert [each.values.max() for each in found] == list(range(60))
    assert parsing.call_count == 1


def test_where_one_image_is_needed_the_position_must_be_given(well):
    np.testing.assert_array_equal(pixels(open_image(well, position=1)), FIELDS[1])
    with pytest.raises(InputError, match="holds 3 positions"):
        open_image(well)
    with pytest.raises(InputError, match="positions 0 to 2, not 3"):
        open_image(well, position=3)


def test_positions_survive_saving_moving_and_relinking(well, tmp_path):
    project = Project()
    project.add_images(open_images(well))
    project.save(tmp_path / "p")
    well.parent.rename(tmp_path / "elsewhere")
    with pytest.warns(UserWarning, match="relinking"):
        project = Project.open(tmp_path / "p")
    assert list(project.relink(tmp_path / "elsewhere")) == NAMES
    for name, field in zip(NAMES, FIELDS, strict=True):
        np.testing.assert_array_equal(pixels(project.images[name]), field)


def test_a_table_must_name_the_position(well, tmp_path):
    project = Project()
    project.add_images(open_images(well))
    (table := tmp_path / "points.csv").write_text("image,y,x,label\nwell.ome.tif,9,9,brick\n")
    with pytest.raises(InputError, match="several positions"):
        import_examples(project, table)


def test_label_and_apply_write_every_position(well, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    points = {"image": "well position 0", "y": 60, "x": [40, 150], "label": ["brick", "grass"]}
    pd.DataFrame(points).to_csv("points.csv", index=False)
    for line in "label in -e points.csv -o one --save-model m", "apply m in -o two":
        assert "3 images written" in CliRunner().invoke(app, line.split()).stdout
    assert "3 already done" in CliRunner().invoke(app, line.split()).stdout
    for folder in "one", "two":
        assert pd.read_csv(f"{folder}/areas.csv")["image"].unique().tolist() == NAMES
        mirrored = tifffile.imread(f"{folder}/well position 1.labels.ome.tif")
        assert np.mean(mirrored[:, :96] == 2) > 0.7 > 0.3 > np.mean(mirrored[:, 96:] == 2)


def test_a_set_with_a_file_a_position_gives_each_file_its_own(tmp_path):
    image = (
        '<Image ID="Image:{0}" Name="Pos{0}"><Pixels ID="Pixels:{0}" DimensionOrder="XYZCT" '
        'Type="uint8" SizeX="192" SizeY="128" SizeZ="1" SizeC="1" SizeT="1" PhysicalSizeX="1.{0}">'
        '<Channel ID="Channel:{0}" SamplesPerPixel="1"/><TiffData IFD="0" PlaneCount="1">'
        '<UUID FileName="{0}.ome.tif">urn:uuid:{0}</UUID></TiffData></Pixels></Image>'
    )
    images = image.format(0) + image.format(1)
    for at in 0, 1:
        xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:{at}">{images}</OME>'
        tifffile.imwrite(tmp_path / f"{at}.ome.tif", FIELDS[at], description=xml, metadata=None)
    for at in 0, 1:
        opened = open_image(tmp_path / f"{at}.ome.tif")
        assert opened.pixel_size == (1 + at / 10,) * 2
        np.testing.assert_array_equal(pixels(opened), FIELDS[at])
    (tmp_path / "0.ome.tif").unlink()
    assert open_image(tmp_path / "1.ome.tif").pixel_size == (1.1, 1.1)


def test_pages_of_different_sizes_are_positions_but_a_thumbnail_is_none(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        for page in yard()[::9, ::7], FIELDS[0], FIELDS[2]:
            tiff.write(page, metadata=None)
    assert [image.shape for image in open_images(path)] == [(128, 192), (96, 192)]


def test_the_series_of_a_converted_zarr_are_positions(tmp_path):
    root = zarr.create_group(tmp_path / "a.zarr", attributes={"ome": {"bioformats2raw.layout": 3}})
    for number, name in enumerate(["Pos0", "Pos1", "macro image"]):
        scales = [{"name": name, "axes": ["y", "x"], "datasets": [{"path": "0"}]}]
        series = root.create_group(str(number), attributes={"ome": {"multiscales": scales}})
        series.create_array("0", data=FIELDS[number])
    images = open_images(tmp_path / "a.zarr")
    np.testing.assert_array_equal(list(map(pixels, images)), FIELDS[:2])


def test_a_slides_thumbnail_is_no_position_however_large(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.svs") as tiff:
        for field, tile in (FIELDS[0], (64, 64)), (FIELDS[1], None):
            tiff.write(field, tile=tile, description="Aperio Image|MPP = 0.5", metadata=None)
    np.testing.assert_array_equal(pixels(open_image(path)), FIELDS[0])
