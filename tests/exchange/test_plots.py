"""Plots show the tables' numbers, keep text as text, and leave matplotlib as they found it."""

import io
import subprocess
import sys

import lxml.etree
import matplotlib
import numpy as np
import PIL.Image
import pytest
from painted import GRASS, SKY, bands, painted

from napari_texture_annotate import InputError, exchange
from napari_texture_annotate.exchange import Plot

ODD = r"_$\frac{a$ <b>&"
SHARES = {"a": (10, ODD), "b": (30, ODD), "c": (35, ODD), "d": (80, "wt")}


@pytest.fixture
def result():
    labels = {name: bands((SKY, n), (GRASS, 100 - n)) for name, (n, _) in SHARES.items()}
    project = painted(labels, {"$x^2$": SKY, "grass": GRASS})
    for name, (_, group) in SHARES.items():
        project.set_group(name, group)
    return project.propagate()


def films():
    keys = [
        {"image": name, "group": group, "t": t, "time_s": 30.0 * t, "class": "cell"}
        for name, (_, group) in SHARES.items()
        for t in range(3)
    ]
    counts = [key | {"count": SHARES[key["image"]][0] + key["t"]} for key in keys]
    objects = [row | {"pixels": size} for row in counts for size in range(row["count"])]
    return {"counts.csv": counts, "objects.csv": objects}


def words(plot):
    return lxml.etree.fromstring(plot.svg()).xpath("//*[local-name() = 'text']/text()")


def test_each_image_has_a_point_where_its_spot_says(result):
    plot = exchange.plot(result, "share")

    picture = np.asarray(PIL.Image.open(io.BytesIO(plot.png())).convert("RGB"), int)

    assert picture.shape[:2] == pytest.approx((65 / 25.4 * 300, 85 / 25.4 * 300), abs=1)
    assert [spot.words for spot in plot.spots] == [f"{k}: {n}.0%" for k, (n, _) in SHARES.items()]
    heights = [-spot.y for spot in plot.spots]
    assert np.corrcoef(heights, [n for n, _ in SHARES.values()])[0, 1] == pytest.approx(1)
    for spot in plot.spots:
        y, x = round(spot.y * picture.shape[0]), round(spot.x * picture.shape[1])
        assert np.ptp(picture[y - 6, x - 4]) > 100  # It is coloured.
    [bar] = plot.figure.axes[0].containers
    mean, std = 25, np.std([10, 30, 35], ddof=1)
    assert bar.lines[2][0].get_segments()[0][:, 1] == pytest.approx([mean - std, mean + std])


def test_names_stay_text_and_the_same_plot_is_the_same_file(result, tmp_path):
    for name in "a.svg", "b.SVG":
        exchange.plot(result, "share").save(tmp_path / name)
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.SVG").read_bytes()
    assert {"$x^2$", ODD, "n = 3", "Share (%)"} <= set(words(exchange.plot(result, "share")))


def test_a_curve_is_each_groups_mean_over_seconds():
    plot = Plot.of(films(), "count", kind="time")
    bold = [line for line in plot.figure.axes[0].lines if line.get_marker() == "None"]
    assert bold[0].get_xydata().tolist() == [[0, 25], [30, 26], [60, 27]]
    assert {(spot.image, spot.frame) for spot in plot.spots} >= {("a", 0), ("d", 2)}
    assert {f"{ODD} (n = 3)", "Time (s)"} <= set(words(plot))


def test_a_histogram_holds_each_object_of_one_frame_once():
    plot = Plot.of(films(), "pixels", kind="histogram", frame=1)
    percent, edges, _ = plot.figure.axes[0].patches[-1].get_data()
    assert percent == pytest.approx(100 * np.histogram(range(81), edges)[0] / 81)
    assert percent.sum() == pytest.approx(100)
    assert {"wt (81 objects)", "cell, frame 1"} <= set(words(plot))


def test_a_plot_neither_follows_nor_changes_the_shared_settings(result):
    plain, before = exchange.plot(result, "share").png(), matplotlib.rcParams.copy()
    theirs = {"text.usetex": True, "font.size": 30, "axes.grid": True, "text.color": "white"}
    with matplotlib.rc_context(theirs | {"axes.facecolor": "black", "xtick.color": "white"}):
        assert exchange.plot(result, "share").png() == plain
    assert matplotlib.rcParams.copy() == before


def test_tables_need_no_plotting_library_and_plots_no_pyplot():
    code = """
import sys
from napari_texture_annotate.exchange import Plot, apply_model
print("matplotlib" in sys.modules, "pandas" in sys.modules)
counts = [{"image": "a", "group": "", "t": 0, "class": "c", "count": 1}]
Plot.of({"counts.csv": counts}, "count").svg()
print("matplotlib.pyplot" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False"] * 3


@pytest.mark.parametrize(
    ("wish", "sentence"),
    [
        ({"measure": "volume_um3"}, "no measure named 'volume_um3': choose from 'share'"),
        ({"measure": "share", "name": "sea"}, "with a share named 'sea'"),
        ({"measure": "share", "kind": "time"}, "needs images of several frames"),
        ({"measure": "pixels", "kind": "histogram"}, "no object measure named 'pixels'"),
        ({"measure": "share", "frame": 4}, "in frame 4"),
    ],
)
def test_what_cannot_be_plotted_is_named(result, wish, sentence):
    with pytest.raises(InputError, match=sentence):
        exchange.plot(result, **wish)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["groups", "histogram", "time"])
@pytest.mark.parametrize("count", [3, 12])
def test_long_names_stay_whole_and_leave_the_axes_their_room(kind, count):
    tables = films()
    for rows in tables.values():
        rows[:] = [
            row | {"image": f"{row['image']} {n}", "group": f"knock-out {n}, after 24 hours"}
            for n in range(count)
            for row in rows[:20]
        ]
    plot = Plot.of(tables, "pixels", kind=kind)
    assert "knock-out 2, after 24 hours" in " ".join(words(plot))
    assert plot.figure.axes[0].get_position().height * plot.figure.get_figheight() * 25.4 > 35
