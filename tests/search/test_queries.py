import contextlib
import operator
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from painted import GRASS, NAMES, ROAD, SKY, bands, painted
from PIL import Image

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.exchange import area_table
from napari_texture_annotate.project.saving import ImageWarning
from napari_texture_annotate.search.scanner import QueryError, quoted

SCENES = {
    "meadow": bands((SKY, 30), (GRASS, 70)),
    "plain": bands((SKY, 50), (GRASS, 50)),
    "lake": bands((GRASS, 60), (SKY, 40)),
    "street": bands((SKY, 20), (0, 30), (ROAD, 50)),
    "verge": bands((GRASS, 29), (ROAD, 69), (SKY, 2)).T,
}


@pytest.fixture(scope="module")
def result():
    return painted(SCENES).propagate()


@pytest.mark.parametrize(
    ("queries", "expected"),
    [
        (
            [
                "sky > 20% and grass > 30%",
                "SKY>20%&&Grass>30%",
                "sky > 0.2, grass > .3",
                "sky > 20 AND grass > 30",
                "more than 20% sky and over 30 percent of grass",
                "images with sky above 20 %, and grass is greater than 30,0%",
                "20% < sky grass>30%",
                "\u201csky\u201d > 20% & 'grass' > 30%",
                "not (sky <= 20% or grass at most 30%)",
            ],
            "meadow plain lake",
        ),
        (["sky >= 20%", "at least 20% sky", "sky", "20% sky"], "meadow plain lake street"),
        (["sky > 0", "sky != 0%", "sky > 1%", "sky > 1"], "meadow plain lake street verge"),
        (["no sky", "!sky", "-sky", "without sky", "sky < 5%", "[not not not sky]"], "verge"),
        (["sky in top", "sky at the top", "sky in top left corner"], "meadow plain street"),
        (["sky in top > 80%", "sky > 80% in top", "over 80% sky in top"], "meadow plain"),
        (["sky in bottom", "grass above sky", "sky below grass"], "lake"),
        (["grass left of wet road", "wet road to the right of grass"], "verge"),
        (["wet road", '"wet road" > 40%', "Wet Roads", "no grass or no sky"], "street verge"),
        (["wet road but not grass", "wet road without grass", "unlabelled", "sky=20%"], "street"),
        (["sky between 30% and 40%", "30% <= sky <= 40%", "mostly grass"], "meadow lake"),
        (["grass > sky", "sky less than grass"], "meadow lake verge"),
        (["sky + grass = 100%", "grass in center"], "meadow plain lake"),
        (["unlabelled or sky and grass > 65%"], "street meadow"),
        (["(unlabelled or sky) and grass > 65%", "grass = 0.7"], "meadow"),
        (["sky > 90%"], ""),
    ],
)
def test_each_way_of_asking_finds_the_same_images(result, queries, expected):
    for query in queries:
        assert sorted(result.find(query)) == sorted(expected.split()), query


def test_answers_are_ranked(result):
    assert result.find("sky > 10%") == ["plain", "lake", "meadow", "street"]
    assert result.find("sky < 45%") == ["verge", "street", "meadow", "lake"]
    assert result.find("not sky > 45%") == ["verge", "street", "meadow", "lake"]
    assert result.find("sky > 45% or wet road > 10%") == ["verge", "street", "plain"]


@pytest.mark.parametrize(
    ("query", "mistake", "words"),
    [
        ("sky > 20% and gras", "gras", "did you mean 'grass'"),
        ('sky or "wet raod"', '"wet raod"', "did you mean 'wet road'"),
        ("zebra", "zebra", "choose from 'sky', 'grass'"),
        ("sky > and grass", "and", "expected a number"),
        ("sky >", "", "At the end"),
        ("sky and", "", "expected the name"),
        ("", "", "expected the name"),
        ("sky and or grass", "or", "expected the name"),
        ("sky 20%", "20", "expected a comparison"),
        ("sky > 120%", "120%", "100% at most"),
        ("sky > -5%", "-", "expected a number"),
        ("(sky or grass", "", "close the bracket at character 1"),
        ("sky) or grass", ")", "never opened"),
        ('"sky > 20%', '"', "never closed"),
        ("sky in front", "front", "top, middle, bottom"),
        ("count(sky) > 2", "sky", "no taught object class"),
        ("(" * 33 + "sky" + ")" * 33, "(", "32 deep"),
        ("not " * 400 + "sky", "not", "32 deep"),
    ],
)
def test_a_mistake_is_pointed_at(result, query, mistake, words):
    with pytest.raises(QueryError) as caught:
        result.find(query)
    error = caught.value
    assert query[error.start : error.stop] == mistake
    assert words in str(error)
    shown, carets = error.pointer.split("\n")
    assert shown[carets.index("^") :].startswith(mistake)


def test_text_is_never_run_and_is_limited(result, tmp_path):
    with pytest.raises(QueryError):
        result.find(f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()")
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="limit is 2,000"):
        result.find("sky or " * 300 + "sky")
    with pytest.raises(InputError, match="text"):
        result.find(None)
    assert len(result.find("(" * 32 + "sky or " * 200 + "sky" + ")" * 32)) == 4


_PIECES = [*NAMES, *"()[]<>=!%\"',+-\\ ", "and", "or", "not", "in", "top", "20", "0.5", "above"]


@given(st.lists(st.lists(st.sampled_from(_PIECES) | st.text(max_size=2), max_size=8), max_size=20))
def test_any_text_is_answered_or_refused(result, texts):
    for pieces in texts:
        with contextlib.suppress(QueryError):
            assert set(result.find(" ".join(pieces))) <= set(SCENES)


_SIGNS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def _comparison(name, sign, percent):
    pixels = {image: np.sum(labels == NAMES[name]) for image, labels in SCENES.items()}
    holds = {image for image, count in pixels.items() if _SIGNS[sign](count, 100 * percent)}
    return f"{name} {sign} {percent}%", holds


_QUERIES = st.recursive(
    st.builds(
        _comparison, *map(st.sampled_from, (list(NAMES), list(_SIGNS), (0, 2, 29, 30, 50, 69)))
    ),
    lambda inner: (
        st.builds(lambda a: (f"not ({a[0]})", SCENES.keys() - a[1]), inner)
        | st.builds(lambda a, b: (f"({a[0]}) and ({b[0]})", a[1] & b[1]), inner, inner)
        | st.builds(lambda a, b: (f"({a[0]}) or ({b[0]})", a[1] | b[1]), inner, inner)
    ),
    max_leaves=8,
)


@given(_QUERIES)
def test_logic_agrees_with_sets(result, case):
    assert set(result.find(case[0])) == case[1]


@pytest.mark.parametrize(
    "name", ["Gefäß", 'a,b/"c"', "=1+1", "<b>x</b>", "试样", "not", "no signal", "top", "1", "a\\"]
)
def test_any_name_works_bare_and_quoted(name):
    scenes = {"a": bands((1, 50), (2, 50)), "b": bands((2, 100))}
    result = painted(scenes, {name: 1, "signal": 2}).propagate()
    assert result.find(f"{quoted(name)} > 20%") == result.find(f"{name} in top > 20%") == ["a"]


def test_names_that_differ_in_case_or_length_stay_apart():
    names = {"cell": 1, "Cell": 2, "cells": 3, "cell wall": 4}
    result = painted({name: bands((value, 9)) for name, value in names.items()}, names).propagate()
    assert [result.find(name) for name in names] == [[name] for name in names]


def test_shares_are_the_tables_over_stacks_and_regions():
    stack = np.stack([SCENES["plain"], SCENES["street"]])
    project = painted({"stack": stack, "part": SCENES["plain"]})
    project.set_region("part", bands((1, 60), (0, 40)))
    result = project.propagate()
    assert result.find("sky = 35.00%") == ["stack"]
    assert result.find("sky = 83.33% and not grass in bottom") == ["part"]
    assert area_table(result, ["part"])["share"][0] == 50 / 60


def test_images_are_measured_once_with_progress():
    result, steps = painted(SCENES).propagate(), []
    result.measurements.record("lake", 0)
    result.find("sky", lambda *step: steps.append(step))
    assert steps[-1] == ("Measuring images", 4, 4)
    result.find("grass in top", lambda *step: steps.append(step))
    assert len(steps) == 5


def test_an_unreadable_image_is_left_out_with_a_warning(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (130, 32, 32), np.uint8)
    for number, pixels in enumerate(noise):
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
    project = Project("HIST-D", "everything")
    images = project.add_images(tmp_path.iterdir())
    # The collection is fitted on those whose fingerprints come first.
    first, *_, last = sorted(images, key=lambda image: image.fingerprint)
    project.add_label("noise")
    project.add_example(first.name, "noise", point=(5, 5))
    result = project.propagate()
    os.truncate(last.path, 60)
    with pytest.warns(ImageWarning, match=last.name):
        found = result.find("noise or not noise")
    assert set(found) == set(project.images) - {last.name}


def test_an_empty_project_finds_nothing():
    project = Project()
    project.add_label("sky")
    assert project.propagate().find("not sky") == []


@pytest.mark.parametrize(
    "words",
    [
        "nucleus/nuclei",
        "Mitochondrion/mitochondria",
        "red colony/Red Colonies",
        "hypha/hyphae",
        "stoma/stomata",
        "lumen/lumina",
        "mitosis/mitoses",
        "leaf/leaves",
        "mouse/mice",
        "virus/viruses",
    ],
)
def test_a_name_may_be_typed_in_the_plural_unless_that_is_another_name(words):
    one, many = words.split("/")
    scenes = {"a": bands((1, 100)), "b": bands((2, 100))}
    assert painted(scenes, {one: 1, "x": 2}).propagate().find(f"{many} > 50%") == ["a"]
    assert painted(scenes, {one: 1, many: 2}).propagate().find(f"{many} > 50%") == ["b"]
