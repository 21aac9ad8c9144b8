import base64
import io

import lxml.html
import numpy as np
import PIL.Image
import pytest
from yards import BRICK, GRASS, teach, yard, yard_project

from napari_texture_annotate import Project, exchange
from napari_texture_annotate.exchange import report
from napari_texture_annotate.exchange.pictures import plane_picture, to_picture
from napari_texture_annotate.images import Pixels, open_image


def page_of(result, folder):
    exchange.write_report(folder / "report.html", result)
    return lxml.html.parse(folder / "report.html").getroot()


def test_the_report_stands_alone_and_keeps_text_as_text(tmp_path):
    project = yard_project(open_image(yard(), name='"><script>1</script>', pixel_size=0.5), yard(9))
    project.set_group("image", "<u>g</u>")
    result = project.propagate()

    page = page_of(result, tmp_path)

    words = " ".join(page.text_content().split())
    for expected in (BRICK, GRASS, "<script>1</script>", "<u>g</u>", "numpy " + np.__version__):
        assert expected in words
    assert all(model in words for model in result.models)
    assert result.explain(BRICK).sentence in words
    framed = page.xpath("//details//*[@class='named']")
    assert len(framed) == sum(len(result.explain(name).models) for name in (BRICK, GRASS))
    assert "A cover is" not in words
    assert "full resolution, 0.5 µm a pixel (follows the marks)" in words
    assert f"Estimated accuracy: {result.accuracy():.0%}" in words
    share = np.mean([np.asarray(result.labels(name)) == 7 for name in project.images])
    assert f"{share:.1%}" in words
    assert not page.xpath("//script | //u | //link")
    assert all(link.startswith(("#", "data:")) for link in page.xpath("//@href | //@src"))
    pictures = [each.partition(",")[2] for each in page.xpath("//*[@class='gallery']//@src")]
    sizes = [PIL.Image.open(io.BytesIO(base64.b64decode(each))).size for each in pictures]
    assert sizes[:4] == [(192, 128)] * 4


def test_the_report_of_the_papers_search_shows_covers_at_a_pinned_scale(tmp_path):
    project = yard_project(yard())
    project.configure(spread="covers", downsample=2, patch_size=8)
    result = project.propagate()
    page = page_of(result, tmp_path)
    assert result.explain(BRICK).sentence in page.text_content()
    assert "1/2 resolution (pinned)" in page.text_content()
    assert page.xpath("//*[@class='covers']//img")
    assert not page.xpath("//details")


def test_the_report_is_bounded_and_shows_an_image_with_examples(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_OVERLAYS", 2)
    monkeypatch.setattr(report, "MOST_ROWS", 3)
    page = page_of(yard_project(*map(yard, range(5))).propagate(), tmp_path)
    assert page.xpath("//*[@class='gallery']//figcaption/text()") == ["image", "image (2)"]
    assert "The first 3 of 5." in page.text_content()


@pytest.mark.parametrize("channels", [1, 2, 3, 40])
@pytest.mark.parametrize("dtype", [np.uint16, np.int8, np.float32])
def test_pictures_show_any_pixels(channels, dtype):
    ramp = np.broadcast_to(np.arange(-50, 50) % 100, (channels, 4, 100)).astype(dtype)
    if ramp.dtype.kind == "f":
        ramp[0, 0, 0] = np.nan
    picture = to_picture(Pixels.checked(ramp), rgb=False)
    assert (picture[1, 50].max(), picture[1, 49].max()) == (0, 255)


def test_the_empty_end_of_a_stack_is_not_stretched_into_noise():
    planes = np.random.default_rng(0).poisson(20, (5, 32, 32)).astype(np.uint16)
    planes[1:4, 8:24, 8:24] += 500
    stack = open_image(planes, axes="ZYX")
    assert plane_picture(stack, 0).max() < 30 < 240 < plane_picture(stack, 1).max()


def test_a_lone_stack_is_shown_by_its_middle_and_its_objects_are_described_truly(tmp_path):
    project = Project()
    project.add_image(np.stack([yard(seed) for seed in range(3)]), "stack", axes="TYX")
    teach(project, "stack", plane=0)
    project.define_object("wall", label=BRICK)
    words = " ".join(page_of(project.propagate(), tmp_path).text_content().split())
    assert ", plane 1" in words
    assert f"“wall” are the regions of the label “{BRICK}”" in words
    assert "Jaimes" not in words
