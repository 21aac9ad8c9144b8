import numpy as np
import pytest

from napari_texture_annotate import Project
from napari_texture_annotate.exchange.outputs import FORMATS, example_raster, write_raster
from napari_texture_annotate.exchange.reading import import_examples

NAMES = ["Gefäß", 'a,b/"c"', "<b>x</b>"]


@pytest.mark.parametrize("values", [(2, 3, 7), (2, 7, 300)])
@pytest.mark.parametrize("endings", [*([ending] for ending in FORMATS.values()), FORMATS.values()])
def test_exported_examples_come_back_with_names_and_colours(
    stack, painted, tmp_path, endings, values
):
    array = np.random.default_rng(0).choice([0, *values], (2, 3, 8, 10)).repeat(4, 2).repeat(4, 3)
    for name, value in zip(NAMES, values, strict=True):
        stack.add_label(name, value)
        stack.add_example("s", name, mask=array == value)
    stack.add_example("s", NAMES[0], point=(9, 9), plane=4, negative=True)
    for ending in endings:
        for kind, negative in ("examples", False), ("negatives", True), ("labels", True):
            raster = example_raster(stack.state, "s", negative=negative)
            write_raster(tmp_path / f"s.{kind}{ending}", raster)
    fresh = Project()
    fresh.add_image(stack.images["s"])
    assert not import_examples(fresh, tmp_path).notes
    assert fresh.labels == stack.labels
    np.testing.assert_array_equal(painted(fresh, "s"), array)
    negatives = [(e.plane, e.pixels.origin, e.pixels.area) for e in fresh.examples if e.negative]
    assert negatives == [(4, (8, 8), 64)]
