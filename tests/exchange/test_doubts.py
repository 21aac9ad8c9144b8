"""A batch's spoiled images come first, in the table and in the report."""

import lxml.html
import numpy as np
import pandas as pd
import pytest
import tifffile
from cells import disc
from scipy import ndimage
from yards import BRICK, GRASS, save_yard, yard, yard_project

from napari_texture_annotate import Model, Project, exchange
from napari_texture_annotate.exchange import raster

NOISE = np.random.default_rng(0).integers(0, 256, (128, 192), np.uint8)


@pytest.mark.parametrize("task", ["two labels", "one label", "everything"])
def test_foreign_images_outrank_ordinary_ones(task):
    project = yard_project(yard(), yard(40), yard(90))
    project.add_image(NOISE, "noise")
    project.add_image(ndimage.gaussian_filter(yard(), 4), "blurred")
    if task == "one label":
        project.remove_label(GRASS)
        project.add_example("image", BRICK, point=(60, 150), negative=True)
    elif task == "everything":
        project.configure(spread="everything")

    table = exchange.doubt_table(project.propagate())

    assert set(table["image"][:2]) == {"noise", "blurred"}
    assert table["rank"].tolist() == [1, 2, 3, 4, 5]
    assert table["doubt"][1] > 0.5 > table["doubt"][2]
    assert table.query("marked")["image"].tolist() == ["image"]


def test_unsure_is_one_less_the_mean_confidence_and_the_worst_plane_is_named():
    project = yard_project()
    project.add_image(np.stack([yard(5), yard(6), NOISE, yard(7)]), "film", axes="TYX")
    result = project.propagate()
    [row] = exchange.doubt_table(result, "film").itertuples()
    assert row.unsure == pytest.approx(1 - np.mean(result.confidence("film")), abs=0.02)
    assert (row.plane, row.unlike) == (2, pytest.approx(0.25, abs=0.05))


def test_without_labels_images_are_ranked_by_their_objects():
    project, noise = Project(), np.random.default_rng(0).integers(10, 30, (64, 128))
    discs = [disc((30, x), 10, (64, 128)) for x in (30, 60, 90)]
    for name, count in {"taught": 3, "empty": 0, "usual": 2}.items():
        project.add_image(np.uint8(noise + 150 * sum(discs[:count])), name)
    project.define_object("cell")
    for each in discs:
        project.add_object("taught", "cell", mask=each)

    table = exchange.doubt_table(project.propagate()).set_index("image")

    scores = [each.score for each in project.detect("usual", "cell")]
    assert table["doubt"]["usual"] == pytest.approx(1 - np.mean(scores))
    assert (table.index[0], table["marked"].idxmax()) == ("empty", "taught")


def test_a_batchs_report_shows_the_worst_first_and_points_lead_to_images(model, inputs, out):
    save_yard(inputs / "more" / "a.tif", 50)
    tifffile.imwrite(inputs / "more" / "noise.tif", NOISE)

    exchange.apply_model(model, [inputs], out, report=True)

    assert pd.read_csv(out / "doubts.csv")["image"][0] == "noise.tif"
    page = lxml.html.parse(out / "report.html").getroot()
    assert page.xpath("//*[@class='gallery']//figcaption/text()")[0] == "noise.tif"
    assert page.xpath("//*[@id='ranking']//a/text()")[0] == "noise.tif"
    points = page.xpath("(//*[@class='plot'])[1]/a")
    assert len({point.get("href") for point in points}) == 5
    for point in points:
        [caption] = page.get_element_by_id(point.get("href")[1:]).xpath("figcaption/text()")
        assert point.get("title").startswith(caption)


def test_a_report_does_not_label_a_slide_again(model, inputs, out, tmp_path, monkeypatch):
    def pictures(folder):
        return lxml.html.parse(folder / "report.html").xpath("//*[@class='tinted']/@src")

    exchange.apply_model(model, [inputs], tmp_path / "small", report=True)
    monkeypatch.setattr(raster, "LARGEST_FLAT_PLANE", 100)
    exchange.apply_model(model, [inputs], out)
    apply = Model.apply

    def unable(self, image):
        result = apply(self, image)
        result.labels = None
        return result

    monkeypatch.setattr(Model, "apply", unable)
    exchange.apply_model(model, [inputs], out, report=True)

    assert pictures(out) == pictures(tmp_path / "small")
