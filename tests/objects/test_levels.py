"""Each level of the method on its own, against independent oracles."""

from itertools import combinations

import numpy as np
import pytest
from cells import disc
from hypothesis import given
from hypothesis import strategies as st
from skimage import measure
from sklearn.tree import DecisionTreeClassifier

from napari_texture_annotate.images.pixel_set import PixelSet
from napari_texture_annotate.objects.classifiers import Committee, Network
from napari_texture_annotate.objects.evolution import evolve
from napari_texture_annotate.objects.features import coarseness
from napari_texture_annotate.objects.hierarchy import Segmentation
from napari_texture_annotate.objects.measuring.shape import shape_of
from napari_texture_annotate.objects.neighbours import FuzzyNeighbours, select_features, separation
from napari_texture_annotate.objects.pixels import shared_area, union
from napari_texture_annotate.objects.regions import Regions, groups_of, segment
from napari_texture_annotate.objects.structure import DecisionTree, Structure

seeds = st.integers(0, 2**16)


def squares(side=4, count=12):
    return Regions(np.arange(count**2).reshape(count, count).repeat(side, 0).repeat(side, 1))


def blob(centre, radius=10):
    return PixelSet.crop(disc(centre, radius))


@pytest.mark.parametrize("algorithm", ["slic", "felzenszwalb", "watershed"])
@pytest.mark.parametrize("channels", [1, 2, 3, 5])
def test_regions_are_connected_and_keep_to_an_edge(algorithm, channels):
    inside = disc((30, 40), 17, (60, 80))
    colours = np.float32(inside + np.random.default_rng(0).normal(0, 0.03, (channels, 60, 80)))
    labels = segment(colours, 6, Segmentation(6, algorithm))
    assert measure.label(labels + 1).max() == labels.max() + 1
    assert np.mean((Regions(labels).means([inside])[labels, 0] > 0.5) == inside) > 0.97


@given(seeds)
def test_group_shapes_equal_those_of_their_pixels(seed):
    regions, owners = squares(), np.random.default_rng(seed).integers(4, size=144)
    groups, truth = groups_of(owners), measure.regionprops(owners[squares().labels])
    shapes = regions.shapes(groups)
    assert shapes.area.tolist() == [each.area for each in truth]
    assert np.allclose(shapes.centre, [each.centroid for each in truth])
    assert np.allclose(shapes.major, [each.axis_major_length for each in truth], rtol=1e-3)
    assert np.allclose(shapes.minor, [each.axis_minor_length for each in truth], rtol=1e-3)
    assert regions.box_areas(groups).tolist() == [each.area_bbox for each in truth]
    masks = [np.pad(owners[regions.labels] == n, 1) for n in (1, 2, 3)]
    sides = [np.diff(mask, axis=0).sum() + np.diff(mask, axis=1).sum() for mask in masks]
    assert np.allclose(regions.perimeters(groups) * 4 / np.pi, sides)
    pieces = measure.label(owners.reshape(12, 12), connectivity=1).ravel()
    assert len(set(zip(pieces, regions.connect(owners), strict=True))) == len(set(pieces))
    assert regions.connect(owners).max() == pieces.max()


def test_coarseness_rises_with_the_grain():
    noise = np.random.default_rng(0).random((64, 64), np.float32)
    grains = [coarseness(noise.repeat(n, 0).repeat(n, 1)[:64, :64]).mean() for n in (1, 4, 8)]
    assert grains == sorted(grains)
    assert grains[-1] > grains[0] + 0.7


@given(seeds, st.integers(1, 6))
def test_branch_and_bound_equals_trying_every_subset(seed, count):
    random = np.random.default_rng(seed)
    positives = random.normal(size=(20, 8)) @ random.normal(size=(8, 8))
    negatives = random.normal(size=(30, 8)) @ random.normal(size=(8, 8)) + random.normal(size=8)
    spread, apart = separation(positives, negatives)

    def merit(subset):
        block = np.ix_(subset, subset)
        return np.trace(np.linalg.inv(spread[block]) @ apart[block])

    best = max(combinations(range(8), count), key=merit)
    assert select_features(positives, negatives, count) == list(best)


def test_fuzzy_neighbours_have_strong_weak_and_no_members_and_ignore_noise():
    random = np.random.default_rng(0)
    positives, negatives = random.normal(size=(2, 200, 14))
    negatives[:, :8] += 6
    classifier = FuzzyNeighbours.fit(positives, negatives, np.ones(14))
    assert np.flatnonzero(classifier.weights).tolist() == list(range(8))
    assert classifier.error < 0.06
    memberships = classifier.membership(np.outer([0, 1.5, 6], np.ones(14)))
    assert memberships[0] > classifier.strong > memberships[1] > memberships[2] == 0


@pytest.mark.parametrize("learner", [Network, Committee])
@pytest.mark.parametrize("classes", [2, 3])
def test_classifiers_learn_rings(learner, classes):
    points = np.random.default_rng(0).uniform(-1, 1, (2, 2000, 2))
    targets = (np.hypot(points[..., 0], points[..., 1]) * classes).astype(int).clip(0, classes - 1)
    chances = learner.fit(points[0], targets[0], classes).chances(points[1])
    assert np.allclose(chances.sum(axis=1), 1)
    assert np.mean(chances.argmax(axis=1) == targets[1]) > 0.9


@given(seeds)
def test_the_stored_tree_decides_as_scikit_learn_does(seed):
    positives, negatives, new = np.random.default_rng(seed).random((3, 20, 4), np.float32)
    theirs = DecisionTreeClassifier(random_state=0)
    theirs.fit(np.vstack([positives, negatives]), np.arange(40) < 20)
    ours = DecisionTree.fit(positives, negatives)
    assert [ours.path(row) is not None for row in new] == theirs.predict(new).tolist()


def test_evolution_repeats_and_cuts_a_bar_into_the_squares_that_are_fit():
    regions, bar = squares(), np.zeros((12, 12), int)
    bar[4:8, 2:10] = 1

    def fitness(groups):
        shapes = regions.shapes(groups)
        return groups @ regions.area * (shapes.minor / shapes.major) ** 2 * (shapes.area > 150)

    runs = [evolve(regions, bar.ravel(), bar.ravel() > 0, fitness, regions.borders) for _ in "ab"]
    assert np.array_equal(*runs)
    assert runs[0].max() == 2
    assert fitness(groups_of(runs[0])).sum() > 2.5 * fitness(groups_of(bar.ravel())).sum()


@pytest.mark.parametrize(
    ("oriented", "examples", "upside_down_passes"),
    [(True, 1, False), (False, 5, True), (None, 5, False), (None, 2, True)],
)
def test_orientation(oriented, examples, upside_down_passes):
    graphs = [[blob((40, 50 + n)), blob((60, 52))] for n in range(examples)]
    structure = Structure.fit(["head", "tail"], graphs, oriented)
    rule = structure.rule([blob((100, 100)), blob((120, 100))])
    assert "head touches tail" in rule
    assert ("head is above tail" in rule) != upside_down_passes
    assert (structure.rule([blob((60, 50)), blob((40, 50))]) is not None) == upside_down_passes
    assert structure.rule([blob((20, 50)), blob((60, 50))]) is None
    assert structure.rule([blob((20, 50)), None]) is not None


@given(seeds)
def test_unions_and_overlaps_equal_those_of_masks(seed):
    random, whole = np.random.default_rng(seed), np.s_[0:40, 0:40]
    sets = [
        PixelSet(random.random((6, 6)) < 0.6, tuple(random.integers(12, size=2)), step)
        for step in random.choice([1, 2, 4], 2).tolist()
    ]
    one, other = (each.within(whole) for each in sets)
    assert np.array_equal(union(sets).within(whole), one | other)
    assert shared_area(*sets) == (one & other).sum()


@pytest.mark.parametrize("pixel_size", [(0.5, 0.5), (0.25, 0.5), (1.0, 0.25)])
def test_a_disc_measures_as_geometry_says_whatever_the_pixels(pixel_size):
    y, x = np.ogrid[-25 : 25 : pixel_size[0], -25 : 25 : pixel_size[1]]
    shape = shape_of(PixelSet.crop(np.hypot(y, x) < 20), pixel_size)
    expected = {
        "area_um2": 400 * np.pi,
        "perimeter_um": 40 * np.pi,
        "length_um": 40,
        "circularity": 1,
    }
    assert {key: shape[key] for key in expected} == pytest.approx(expected, rel=0.03)
